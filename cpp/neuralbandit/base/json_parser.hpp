// JSON, parsed into views of its text. Python's own parser takes longer than a whole decision, and
// the libraries for C++ cannot be installed with pip.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace neuralbandit {

// True and false are the numbers 1 and 0. Keys may repeat, as Vowpal Wabbit lets them.
struct JsonValue {
    enum class Kind : std::uint8_t { kNull, kNumber, kText, kArray, kObject };
    enum class Form : std::uint8_t { kReal, kInteger, kBoolean, kBase64 };  // how it is written

    Kind kind = Kind::kNull;
    Form form = Form::kReal;
    std::uint32_t extent = 1;  // itself and all that it holds, which follow it in memory
    std::string_view key;      // if it is a member of an object
    std::string_view text;
    double number = 0;
    std::int64_t integer = 0;  // the number exactly, unless it is kReal

    void set_integer(std::int64_t value, Form written = Form::kInteger) {
        kind = Kind::kNumber;
        form = written;
        number = static_cast<double>(integer = value);
    }

    // Over an array's items, or an object's members.
    struct Iterator {
        const JsonValue* at;

        const JsonValue& operator*() const { return *at; }
        void operator++() { at += at->extent; }
        bool operator!=(Iterator other) const { return at != other.at; }
    };
    Iterator begin() const { return {this + 1}; }
    Iterator end() const { return {this + extent}; }
};

class JsonParser {
public:
    // Valid as long as `line` is, and until the next call. NaN is allowed, since Python writes it,
    // and so is half of a surrogate pair.
    const JsonValue& parse(std::string_view line);
    // After an error: whether it lay in the last value, as it does in text that was cut short.
    bool has_run_out() const { return line_.find_first_of(",}", at_) == line_.npos; }

private:
    void parse_value(std::string_view key, int depth);
    void parse_members(char closer, int depth);
    void parse_literal(JsonValue& value);
    std::string_view parse_text();
    void parse_escape();
    unsigned parse_hex();
    char peek();  // after any spaces; 0 at the end
    bool take(char mark);
    [[noreturn]] void fail(const char* expected) const;

    std::string_view line_;
    std::size_t at_ = 0;
    std::vector<JsonValue> values_;
    std::string unescaped_;
};

}  // namespace neuralbandit
