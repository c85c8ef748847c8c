#include "neuralbandit/base/text.hpp"

#include <charconv>
#include <clocale>
#include <cstdlib>
#include <ctime>
#if __has_include(<xlocale.h>)
#include <xlocale.h>  // where macOS declares strtod_l
#endif

namespace neuralbandit {

namespace {

// Each of these takes what it reads off `text`.
bool take_mark(std::string_view& text, std::string_view marks) {
    const bool is_there = !text.empty() && marks.find(text.front()) != std::string_view::npos;
    text.remove_prefix(is_there);
    return is_there;
}

bool take_digits(std::string_view& text, std::size_t count, int most, int& number) {
    const std::optional<unsigned> digits = integer_in<unsigned>(text.substr(0, count));
    if (text.size() < count || !digits) return false;
    number = static_cast<int>(*digits);
    text.remove_prefix(count);
    return number <= most;
}

// Hours, then perhaps minutes, seconds and their fraction, as microseconds.
std::optional<std::int64_t> take_clock(std::string_view& text) {
    int hours = 0, minutes = 0, seconds = 0, digit = 0;
    if (!take_digits(text, 2, 23, hours)) return std::nullopt;
    const bool has_minutes = take_mark(text, ":") || text.size() == 2;  // a zone may be +0100
    if (has_minutes && !take_digits(text, 2, 59, minutes)) return std::nullopt;
    if (take_mark(text, ":") && !take_digits(text, 2, 60, seconds)) return std::nullopt;
    std::int64_t micros = ((hours * 60LL + minutes) * 60 + seconds) * 1000000;
    if (!take_mark(text, ".")) return micros;
    for (std::int64_t unit = 100000; take_digits(text, 1, 9, digit); unit /= 10)
        micros += digit * unit;
    return micros;
}

}  // namespace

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

std::optional<double> time_in(std::string_view text) {
    std::tm day{};
    if (!(take_digits(text, 4, 9999, day.tm_year) && take_mark(text, "-") &&
          take_digits(text, 2, 12, day.tm_mon) && take_mark(text, "-") &&
          take_digits(text, 2, 31, day.tm_mday))) {
        return std::nullopt;
    }
    day.tm_year -= 1900;
    day.tm_mon -= 1;
    std::optional<std::int64_t> clock = 0, zone = 0;
    if (take_mark(text, "T ")) clock = take_clock(text);
    take_mark(text, " ");
    const int sign = text.substr(0, 1) == "-" ? -1 : 1;
    if (!take_mark(text, "Z") && take_mark(text, "+-")) zone = take_clock(text);
    if (!clock || !zone || !text.empty()) return std::nullopt;
    const std::int64_t micros = std::int64_t{timegm(&day)} * 1000000 + *clock - sign * *zone;
    return static_cast<double>(micros) / 1e6;
}

std::string in_quotes(std::string_view text) {
    constexpr std::size_t kShown = 60;
    std::size_t size = 0;
    const auto byte = [&] { return static_cast<unsigned char>(text[size]); };
    const auto is_surrogate = [&] {
        return byte() == 0xED && static_cast<unsigned char>(text[size + 1]) >= 0xA0;
    };
    while (size < text.size() && byte() >= ' ' && !is_surrogate() &&
           (size < kShown || (byte() & 0xC0U) == 0x80)) {
        ++size;
    }
    return "'" + std::string(text.substr(0, size)) + (size < text.size() ? "...'" : "'");
}

}  // namespace neuralbandit
