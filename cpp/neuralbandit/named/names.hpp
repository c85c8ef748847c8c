// An arm's name is a string or an integer, and 7 is not "7".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "neuralbandit/base/text.hpp"

namespace neuralbandit {

// A tag, then UTF-8 or decimal digits. A nameless candidate's is empty.
using Name = std::string;

inline Name text_name(std::string_view text) { return Name("s").append(text); }
inline Name integer_name(std::int64_t number) { return "i" + std::to_string(number); }
inline bool is_integer(const Name& name) { return name.front() == 'i'; }
inline std::string_view text_of(const Name& name) { return std::string_view(name).substr(1); }
inline std::int64_t integer_of(const Name& name) {
    return integer_in<std::int64_t>(text_of(name)).value_or(0);
}

inline std::string shown(const Name& name) {
    return is_integer(name) ? std::string(text_of(name)) : in_quotes(text_of(name));
}

}  // namespace neuralbandit
