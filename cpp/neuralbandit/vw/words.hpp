// Pieces of text, as both of VW's formats need them.
#pragma once

#include <string_view>

#include "neuralbandit/base/text.hpp"

namespace neuralbandit::vw {

inline bool is_space(char letter) { return letter == ' ' || letter == '\t'; }

// Takes the next word off `text`; it is empty at the end.
inline std::string_view take_word(std::string_view& text) {
    std::size_t start = 0;
    while (start < text.size() && is_space(text[start])) ++start;
    std::size_t stop = start;
    while (stop < text.size() && !is_space(text[stop])) ++stop;
    const std::string_view word(text.data() + start, stop - start);
    text.remove_prefix(stop);
    return word;
}

}  // namespace neuralbandit::vw
