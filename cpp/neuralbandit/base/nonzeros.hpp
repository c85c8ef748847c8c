// Finds the features of a dense row that are set. Which ones are is too irregular to predict, so
// nothing here branches on a single value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace neuralbandit {

// NumPy arrays need not be aligned.
template <typename T>
T load_unaligned(const char* address) {
    T value;
    std::memcpy(&value, address, sizeof(T));
    return value;
}

// Bit i is set if byte i of these eight is not zero.
inline std::uint64_t nonzero_bits(const char* bytes) {
    constexpr std::uint64_t kLowBits = 0x7F7F7F7F7F7F7F7FULL;
    constexpr std::uint64_t kGatherTopBits = 0x0002040810204081ULL;
    const auto word = load_unaligned<std::uint64_t>(bytes);
    const std::uint64_t top_bits = (((word & kLowBits) + kLowBits) | word) & ~kLowBits;
    return top_bits * kGatherTopBits >> 56U;
}

// Writes the indices of the non-zero values among `count`, `stride` bytes apart, and returns how
// many there are. `indices` has room for `count`.
template <typename T>
int find_nonzeros(const char* values, std::ptrdiff_t stride, int count, int* indices) {
    std::ptrdiff_t found = 0;
    int next = 0;
    if constexpr (std::is_same_v<T, std::uint8_t>) {
        while (stride == 1 && next + 8 <= count) {
            const int first = next;
            std::uint64_t set = 0;
            for (; next - first < 64 && next + 8 <= count; next += 8) {
                set |= nonzero_bits(values + next) << (next - first);
            }
            for (; set != 0; set &= set - 1) indices[found++] = first + __builtin_ctzll(set);
        }
    }
#pragma GCC unroll 8
    for (; next < count; ++next) {
        indices[found] = next;
        found += load_unaligned<T>(values + next * stride) != 0 ? 1 : 0;
    }
    return static_cast<int>(found);
}

}  // namespace neuralbandit
