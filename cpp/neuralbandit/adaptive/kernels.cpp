#include "neuralbandit/adaptive/kernels.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "neuralbandit/nn/packet.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// Eight running sums hide the latency of a multiply-add on two ports.
constexpr int kStripPackets = std::min(8, kWidthStep / kLanes);

const float* row_of(const float* matrix, int row, int width) {
    return matrix + static_cast<std::ptrdiff_t>(row) * width;
}

// Two sums a row, for the same reason.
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

// Bit i says whether values[i] > 0, for 64 values.
std::uint64_t positive_bits(const float* values) {
    std::uint64_t bits = 0;
#if defined(__AVX__)
    for (unsigned i = 0; i < kWidthStep; i += 8) {
        const __m256 above =
            _mm256_cmp_ps(_mm256_loadu_ps(values + i), _mm256_setzero_ps(), _CMP_GT_OQ);
        bits |= static_cast<std::uint64_t>(_mm256_movemask_ps(above)) << i;
    }
#else
    for (unsigned i = 0; i < kWidthStep; ++i)
        bits |= static_cast<std::uint64_t>(values[i] > 0) << i;
#endif
    return bits;
}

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

Entry* list_positive(const float* values, int width, Entry* list) {
    for (int first = 0; first < width; first += kWidthStep) {
        for (std::uint64_t bits = positive_bits(values + first); bits != 0; bits &= bits - 1) {
            const int index = first + __builtin_ctzll(bits);
            *list++ = {index, values[index]};
        }
    }
    return list;
}

}  // namespace adaptive
NEURALBANDIT_END
