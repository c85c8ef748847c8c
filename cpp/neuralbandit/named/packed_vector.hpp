// How a long vector is written in JSON: {"float32_base64":"..."}, of little-endian floats. Decimal
// digits would take three times the room, and longer to write and read than a whole decision.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace neuralbandit {

constexpr std::string_view kPackedTag = "float32_base64";
constexpr float kMaxPacked = 1e6;  // a larger number, such as a time, needs all its digits
constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Counts, since a loop that may stop early is not vectorised. NaN cannot be packed.
inline bool can_be_packed(const std::vector<float>& values) {
    int n_small = 0;
    for (const float value : values) n_small += std::abs(value) <= kMaxPacked;
    return n_small == static_cast<int>(values.size());
}

// Both ways, a group of three bytes is moved as a word, whose fourth byte is the next group's.
inline std::string pack_vector(std::vector<float> values) {
    static constexpr auto kPairs = [] {
        std::array<std::array<char, 2>, 4096> pairs{};
        for (std::size_t i = 0; i < pairs.size(); ++i)
            pairs[i] = {kBase64Digits[i / 64], kBase64Digits[i % 64]};
        return pairs;
    }();
    const std::size_t n_bytes = values.size() * sizeof(float);
    values.push_back(0);
    const auto* bytes = reinterpret_cast<const char*>(values.data());
    std::string text((n_bytes + 2) / 3 * 4, '\0');
    char* digits = text.data();
    for (std::size_t i = 0; i < n_bytes; i += 3, digits += 4) {
        std::uint32_t group = 0;
        std::memcpy(&group, bytes + i, sizeof(group));
        group = __builtin_bswap32(group);
        std::memcpy(digits, &kPairs[group >> 20U], 2);
        std::memcpy(digits + 2, &kPairs[group >> 8U & 4095U], 2);
    }
    const std::size_t padding = (3 - n_bytes % 3) % 3;
    text.replace(text.size() - padding, padding, padding, '=');
    return text;
}

// Whatever is no digit counts as 0, as the padding does.
inline void unpack_vector(std::string_view text, std::vector<float>& values) {
    static constexpr auto kBits = [] {  // for each place in a group, by character
        std::array<std::array<std::uint32_t, 256>, 4> bits{};
        for (std::uint32_t i = 0; i < 4 * 64; ++i) {
            const auto digit = static_cast<std::uint8_t>(kBase64Digits[i % 64]);
            bits[i / 64][digit] = __builtin_bswap32(i % 64 << (26 - 6 * (i / 64)));
        }
        return bits;
    }();
    const std::size_t count = text.size() / 4 * 3 / sizeof(float);
    values.resize(count + 2);
    auto* bytes = reinterpret_cast<char*>(values.data());
    const auto* digits = reinterpret_cast<const std::uint8_t*>(text.data());
    for (std::size_t left = text.size() / 4; left > 0; --left, digits += 4, bytes += 3) {
        const std::uint32_t group =
            kBits[0][digits[0]] | kBits[1][digits[1]] | kBits[2][digits[2]] | kBits[3][digits[3]];
        std::memcpy(bytes, &group, sizeof(group));
    }
    values.resize(count);
}

}  // namespace neuralbandit
