// How a long vector is written in JSON: {"float32_base64":"..."}, of little-endian floats. Decimal
// digits would take three times the room, and longer to write and read than a whole decision.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "neuralbandit/base/variant.hpp"

NEURALBANDIT_BEGIN

constexpr std::string_view kPackedTag = "float32_base64";
constexpr float kMaxPacked = 1e6;  // a larger number, such as a time, needs all its digits
constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

inline std::string pack_vector(std::vector<float> values) {
    const std::size_t n_bytes = values.size() * sizeof(float);
    values.push_back(0);  // fills the last group of three bytes
    const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
    std::string text((n_bytes + 2) / 3 * 4, '\0');
    char* digits = text.data();
    for (std::size_t i = 0; i < n_bytes; i += 3) {
        const unsigned group = bytes[i] << 16U | bytes[i + 1] << 8U | bytes[i + 2];
        for (const unsigned shift : {18, 12, 6, 0}) *digits++ = kBase64Digits[group >> shift & 63U];
    }
    const std::size_t padding = (3 - n_bytes % 3) % 3;
    return text.replace(text.size() - padding, padding, padding, '=');
}

// Whatever is no digit counts as 0, as the padding does.
inline void unpack_vector(std::string_view text, std::vector<float>& values) {
    static constexpr std::array<std::uint8_t, 256> kValues = [] {
        std::array<std::uint8_t, 256> table{};
        for (std::uint8_t i = 0; i < 64; ++i)
            table[static_cast<std::uint8_t>(kBase64Digits[i])] = i;
        return table;
    }();
    const std::size_t count = text.size() / 4 * 3 / sizeof(float);
    values.resize(count + 1);
    auto* bytes = reinterpret_cast<unsigned char*>(values.data());
    for (std::size_t i = 0; i + 4 <= text.size(); i += 4) {
        const auto digit = [&](int k) { return kValues[static_cast<std::uint8_t>(text[i + k])]; };
        const unsigned group = digit(0) << 18U | digit(1) << 12U | digit(2) << 6U | digit(3);
        for (const unsigned shift : {16, 8, 0})
            *bytes++ = static_cast<unsigned char>(group >> shift);
    }
    values.resize(count);
}

NEURALBANDIT_END
