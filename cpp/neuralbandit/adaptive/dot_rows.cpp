

#include "neuralbandit/adaptive/kernels.hpp"
#include "neuralbandit/nn/packet.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// Two sums a row, to hide the latency of a multiply-add.
template <int Rows>
void dot_some_rows(const Entry* entries, const float* matrix, int width, const float* vector,
                   float* products) {
    const float* rows[Rows];
    Packet even[Rows];
    Packet odd[Rows];
    for (int r = 0; r < Rows; ++r) {
        rows[r] = row_of(matrix, entries[r].index, width);
        even[r] = odd[r] = broadcast(0);
    }
    for (int j = 0; j < width; j += 2 * kLanes) {
        const Packet left = load(vector + j);
        const Packet right = load(vector + j + kLanes);
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r) {
            even[r] = simd::pmadd(left, load(rows[r] + j), even[r]);
            odd[r] = simd::pmadd(right, load(rows[r] + j + kLanes), odd[r]);
        }
    }
    for (int r = 0; r < Rows; ++r) products[r] = simd::predux(simd::padd(even[r], odd[r]));
}

}  // namespace

void dot_rows(Entries entries, const float* matrix, int width, const float* vector,
              float* products) {
    int i = 0;
    for (; i + 4 <= entries.size(); i += 4) {
        dot_some_rows<4>(&entries[i], matrix, width, vector, products + i);
    }
    for (; i < entries.size(); ++i) {
        dot_some_rows<1>(&entries[i], matrix, width, vector, products + i);
    }
}

}  // namespace adaptive
NEURALBANDIT_END
