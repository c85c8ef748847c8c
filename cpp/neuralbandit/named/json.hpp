// Appends values to JSON text, so that Python reads back the very same ones.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "neuralbandit/base/json_parser.hpp"
#include "neuralbandit/named/names.hpp"

namespace neuralbandit {

inline void append_json(std::string& json, std::int64_t number) {
    std::array<char, 24> digits{};
    json.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

inline void append_json(std::string& json, double number) {
    std::array<char, 32> digits{};
    char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
    json.append(digits.data(), end);
    if (std::none_of(digits.data(), end, [](char c) { return c == '.' || c == 'e'; })) json += ".0";
}

// `text` is UTF-8, but may hold half of a surrogate pair, which only an escape can write.
inline void append_json(std::string& json, std::string_view text) {
    const auto byte = [&](std::size_t i) -> unsigned { return static_cast<std::uint8_t>(text[i]); };
    json += '"';
    std::size_t copied = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        unsigned code = byte(i);
        const bool is_surrogate = code == 0xED && byte(i + 1) >= 0xA0;
        if (code >= ' ' && code != '"' && code != '\\' && !is_surrogate) continue;
        json.append(text, copied, i - copied);
        if (is_surrogate) {
            code = 0xD000U | (byte(i + 1) & 0x3FU) << 6U | (byte(i + 2) & 0x3FU);
            i += 2;
        }
        json += '\\';
        if (code == '"' || code == '\\') {
            json += static_cast<char>(code);
        } else {
            json += 'u';
            for (int shift = 12; shift >= 0; shift -= 4)
                json += "0123456789abcdef"[code >> shift & 15U];
        }
        copied = i + 1;
    }
    json.append(text, copied) += '"';
}

inline void append_json(std::string& json, const JsonValue& value) {
    if (value.kind == JsonValue::Kind::kText) {
        if (value.form != JsonValue::Form::kBase64) return append_json(json, value.text);
        json.append(1, '"').append(value.text) += '"';
    } else if (value.kind == JsonValue::Kind::kNull) {
        json += "null";
    } else if (value.kind == JsonValue::Kind::kNumber) {
        if (value.form == JsonValue::Form::kReal) return append_json(json, value.number);
        if (value.form == JsonValue::Form::kInteger) return append_json(json, value.integer);
        json += value.integer != 0 ? "true" : "false";
    } else {
        const bool is_object = value.kind == JsonValue::Kind::kObject;
        json += is_object ? '{' : '[';
        for (const JsonValue& member : value) {
            if (&member != &value + 1) json += ',';
            if (is_object) {
                append_json(json, member.key);
                json += ':';
            }
            append_json(json, member);
        }
        json += is_object ? '}' : ']';
    }
}

inline void append_json_name(std::string& json, const Name& name) {
    if (is_integer(name)) {
        json += text_of(name);
    } else {
        append_json(json, text_of(name));
    }
}

}  // namespace neuralbandit
