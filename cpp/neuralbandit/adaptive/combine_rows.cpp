#include <algorithm>

#include "neuralbandit/adaptive/kernels.hpp"
#include "neuralbandit/nn/packet.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// Several running sums hide the latency of a multiply-add on two ports.
constexpr int kStripPackets = std::min(8, kWidthStep / kLanes);

}  // namespace

void combine_rows(Entries entries, const float* matrix, int width, float* sum) {
    for (int column = 0; column < width; column += kStripPackets * kLanes) {
        Packet totals[kStripPackets];
        for (Packet& total : totals) total = broadcast(0);
        for (const Entry& entry : entries) {
            const float* row = row_of(matrix + column, entry.index, width);
            const Packet value = broadcast(entry.value);
#pragma GCC unroll 8
            for (Packet& total : totals) {
                total = simd::pmadd(value, load(row), total);
                row += kLanes;
            }
        }
#pragma GCC unroll 8
        for (const Packet& total : totals) {
            store(sum, total);
            sum += kLanes;
        }
    }
}

}  // namespace adaptive
NEURALBANDIT_END
