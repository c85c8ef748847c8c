// Users' text: UTF-8, which may hold half of a surrogate pair.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace neuralbandit {

// The number that the whole word writes, whatever the process's locale.
std::optional<double> number_in(std::string_view word);

// Unix seconds of an ISO 8601 date, with or without a time of day. With no zone, that is in UTC.
std::optional<double> time_in(std::string_view text);

// For a message: at most a short line of the text, cut between characters.
std::string in_quotes(std::string_view text);

}  // namespace neuralbandit
