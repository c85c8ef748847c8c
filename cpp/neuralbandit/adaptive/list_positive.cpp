#include <cstdint>

#include "neuralbandit/adaptive/kernels.hpp"
#include "neuralbandit/nn/packet.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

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
