#include "neuralbandit/adaptive/network/kernels.hpp"

#include <array>
#include <cstdint>
#include <tuple>

#include "neuralbandit/nn/packet.hpp"

namespace neuralbandit::adaptive {

namespace {

template <int Rows>
[[gnu::always_inline]] inline void dot_some_rows(const int* indices, const float* matrix,
                                                 int stride, int width, const float* vector,
                                                 float* products) {
    const float* rows[Rows];
    Packet even[Rows], odd[Rows];  // two sums a row hide the latency of a multiply-add
    for (int r = 0; r < Rows; ++r) {
        rows[r] = matrix + static_cast<std::ptrdiff_t>(indices[r]) * stride;
        even[r] = odd[r] = broadcast(0);
    }
    for (int j = 0; j < width; j += 2 * kLanes) {
#pragma GCC unroll 4
        for (int r = 0; r < Rows; ++r) {
            even[r] = simd::pmadd(load(vector + j), load(rows[r] + j), even[r]);
            odd[r] = simd::pmadd(load(vector + j + kLanes), load(rows[r] + j + kLanes), odd[r]);
        }
    }
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) products[r] = simd::predux(simd::padd(even[r], odd[r]));
}

}  // namespace

void dot_rows(Span<int> rows, const float* matrix, int stride, int width, const float* vector,
              float* products) {
    int i = 0;
    for (; i + 4 <= rows.size(); i += 4)
        dot_some_rows<4>(&rows[i], matrix, stride, width, vector, products + i);
    for (; i < rows.size(); ++i)
        dot_some_rows<1>(&rows[i], matrix, stride, width, vector, products + i);
}

void sum_and_dot_rows(const SparseRow& rows, const float* matrix, int width, const float* vector,
                      float* sums, float* products, float* scratch) {
    constexpr int kPackets = kLanes == 16 ? 8 : 4;  // of the vector and of the sums, in registers
    const auto [size, indices, values] = std::tuple(rows.size, rows.indices, rows.values);
    for (int column = 0; column < width; column += kPackets * kLanes) {
        Packet factors[kPackets];
        Packet totals[kPackets];
#pragma GCC unroll 8
        for (int p = 0; p < kPackets; ++p) {
            factors[p] = load(vector + column + p * kLanes);
            totals[p] = broadcast(0);
        }
        const bool is_last = column + kPackets * kLanes == width;
        for (int i = 0; i < size; ++i) {
            const float* row = matrix + static_cast<std::ptrdiff_t>(indices[i]) * width + column;
            const Packet value = broadcast(values[i]);
            Packet dots[2] = {column == 0 ? broadcast(0) : load(scratch + i * kLanes),
                              broadcast(0)};
#pragma GCC unroll 8
            for (int p = 0; p < kPackets; ++p) {
                const Packet part = load(row + p * kLanes);
                totals[p] = simd::pmadd(value, part, totals[p]);
                dots[p % 2] = simd::pmadd(factors[p], part, dots[p % 2]);
            }
            if (is_last) {
                products[i] = simd::predux(simd::padd(dots[0], dots[1]));
            } else {
                store(scratch + i * kLanes, simd::padd(dots[0], dots[1]));
            }
        }
#pragma GCC unroll 8
        for (int p = 0; p < kPackets; ++p) store(sums + column + p * kLanes, totals[p]);
    }
}

RowWriter list_positive(const float* values, int width, RowWriter list) {
#if defined(EIGEN_VECTORIZE_AVX512)
    __m512i indices = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    for (int first = 0; first < width; first += kLanes) {
        const Packet packet = load(values + first);
        const __mmask16 positive = _mm512_cmp_ps_mask(packet, broadcast(0), _CMP_GT_OQ);
        store(list.values, _mm512_maskz_compress_ps(positive, packet));
        _mm512_storeu_si512(list.indices, _mm512_maskz_compress_epi32(positive, indices));
        indices = _mm512_add_epi32(indices, _mm512_set1_epi32(kLanes));
        list.values += __builtin_popcount(positive);
        list.indices += __builtin_popcount(positive);
    }
#elif defined(EIGEN_VECTORIZE_AVX2)
    // For each mask, the lanes that it has set, a byte each.
    static constexpr std::array<std::uint64_t, 256> kSetLanes = [] {
        std::array<std::uint64_t, 256> table{};
        for (unsigned mask = 1; mask < table.size(); ++mask)
            table[mask] = table[mask & (mask - 1)] << 8U | __builtin_ctz(mask);
        return table;
    }();
    for (int first = 0; first < width; first += kLanes) {
        const Packet packet = load(values + first);
        const int positive = _mm256_movemask_ps(simd::pcmp_lt(broadcast(0), packet));
        const __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadu_si64(&kSetLanes[positive]));
        store(list.values, _mm256_permutevar8x32_ps(packet, lanes));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(list.indices),
                            _mm256_add_epi32(lanes, _mm256_set1_epi32(first)));
        list.values += __builtin_popcount(positive);
        list.indices += __builtin_popcount(positive);
    }
#else
    for (int first = 0; first < width; first += kWidthStep) {
        std::uint32_t bits = 0;
        for (unsigned i = 0; i < kWidthStep; ++i)
            bits |= static_cast<std::uint32_t>(values[first + i] > 0) << i;
        for (; bits != 0; bits &= bits - 1) {
            const int index = first + __builtin_ctz(bits);
            list.add(index, values[index]);
        }
    }
#endif
    return list;
}

}  // namespace neuralbandit::adaptive
