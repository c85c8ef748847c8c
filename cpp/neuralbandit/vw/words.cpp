#include "neuralbandit/vw/words.hpp"

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cstdlib>
#if __has_include(<xlocale.h>)
#include <xlocale.h>  // where macOS declares strtod_l
#endif

NEURALBANDIT_BEGIN
namespace vw {

std::optional<double> number_in(std::string_view word) {
    double value = 0;
#ifdef __cpp_lib_to_chars  // several times as fast, but it takes no plus sign
    const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error == std::errc() && stop == word.data() + word.size()) return value;
#endif
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", locale_t{});
    const std::string text(word);
    char* end = nullptr;
    value = strtod_l(text.c_str(), &end, plain);
    if (text.empty() || end != text.c_str() + text.size()) return std::nullopt;
    return value;
}

std::string excerpt(std::string_view text) {
    std::size_t size = std::min<std::size_t>(text.size(), 60);
    // Not in the middle of a UTF-8 character.
    while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
    std::string shown(text.substr(0, size));
    for (char& letter : shown) {
        if (static_cast<unsigned char>(letter) < ' ') letter = '?';
    }
    return "'" + shown + (size < text.size() ? "...'" : "'");
}

}  // namespace vw
NEURALBANDIT_END
