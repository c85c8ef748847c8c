// Users' text: UTF-8, which may hold half of a surrogate pair.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace neuralbandit {

// The number that the whole word writes, whatever the process's locale.
std::optional<double> number_in(std::string_view word);

// The same for an integer that fits T.
template <typename T>
std::optional<T> integer_in(std::string_view word, int base = 10) {
    T number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number, base);
    if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
    return number;
}

// Unix seconds of an ISO 8601 date, with or without a time of day. With no zone, that is in UTC.
std::optional<double> time_in(std::string_view text);

// For a message: at most a short line of the text, cut between characters.
std::string in_quotes(std::string_view text);

}  // namespace neuralbandit
