// A line of JSON, parsed into views of its text. Python's own parser takes longer than VW needs
// for a whole event, and the libraries for C++ cannot be installed with pip.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "neuralbandit/base/variant.hpp"

NEURALBANDIT_BEGIN
namespace vw {

// True and false are the numbers 1 and 0. Keys may repeat, as VW lets them.
struct Json {
    enum class Kind : std::uint8_t { null, number, text, array, object };

    Kind kind = Kind::null;
    std::uint32_t extent = 1;  // itself and all that it holds, which follow it in memory
    std::string_view key;      // if it is a member of an object
    double number = 0;
    std::string_view text;

    // Over an array's items, or an object's members.
    struct Iterator {
        const Json* at;

        const Json& operator*() const { return *at; }
        void operator++() { at += at->extent; }
        bool operator!=(Iterator other) const { return at != other.at; }
    };
    Iterator begin() const { return {this + 1}; }
    Iterator end() const { return {this + extent}; }
};

class JsonParser {
public:
    // Valid as long as `line` is, and until the next call. NaN is allowed, since Python writes it.
    const Json& parse(std::string_view line);

private:
    void parse_value(std::string_view key, int depth);
    void parse_members(char closer, int depth);
    void parse_literal(Json& value);
    std::string_view parse_text();
    void parse_escape();
    unsigned parse_hex();
    char peek();  // after any spaces; 0 at the end
    bool take(char mark);
    [[noreturn]] void fail(const char* expected) const;

    std::string_view line_;
    std::size_t at_ = 0;
    std::vector<Json> values_;
    std::string unescaped_;
};

}  // namespace vw
NEURALBANDIT_END
