#include "neuralbandit/base/json_parser.hpp"

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/base/text.hpp"

namespace neuralbandit {

namespace {

constexpr int kMaxJsonDepth = 64;

bool is_blank(char letter) {
    return letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r';
}

bool ends_literal(char letter) {
    return letter == ',' || letter == '}' || letter == ']' || is_blank(letter);
}

void append_utf8(unsigned code, std::string& text) {
    const unsigned n_more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    const unsigned lead = n_more == 0 ? 0 : 0xFF80U >> n_more;
    text += static_cast<char>(lead | code >> (6 * n_more));
    for (unsigned left = n_more; left-- > 0;) {
        text += static_cast<char>(0x80U | (code >> (6 * left) & 0x3FU));
    }
}

}  // namespace

const JsonValue& JsonParser::parse(std::string_view line) {
    line_ = line;
    at_ = 0;
    values_.clear();
    unescaped_.clear();
    unescaped_.reserve(line.size());  // no text grows, so views of this stay valid
    parse_value({}, 0);
    peek();
    if (at_ < line_.size()) fail("the end of the line");
    return values_.front();
}

void JsonParser::parse_value(std::string_view key, int depth) {
    if (depth > kMaxJsonDepth) reject("the JSON is nested over ", kMaxJsonDepth, " deep");
    const std::size_t place = values_.size();
    JsonValue& value = values_.emplace_back();
    value.key = key;
    const char first = peek();
    if (first == '"') {
        value.kind = JsonValue::Kind::kText;
        value.text = parse_text();
    } else if (take('{') || take('[')) {
        value.kind = first == '{' ? JsonValue::Kind::kObject : JsonValue::Kind::kArray;
        parse_members(first == '{' ? '}' : ']', depth + 1);
        values_[place].extent = static_cast<std::uint32_t>(values_.size() - place);
    } else {
        parse_literal(value);
    }
}

void JsonParser::parse_members(char closer, int depth) {
    if (take(closer)) return;
    do {
        std::string_view key;
        if (closer == '}') {
            if (peek() != '"') fail("a name in double quotes");
            key = parse_text();
            if (!take(':')) fail("a colon");
        }
        parse_value(key, depth);
    } while (take(','));
    if (!take(closer)) fail("a comma or a closing bracket");
}

void JsonParser::parse_literal(JsonValue& value) {
    std::size_t stop = at_;
    while (stop < line_.size() && !ends_literal(line_[stop])) ++stop;
    const std::string_view word = line_.substr(at_, stop - at_);
    if (const auto integer = integer_in<std::int64_t>(word)) {
        value.set_integer(*integer);
    } else if (word == "true" || word == "false") {
        value.set_integer(word == "true", JsonValue::Form::kBoolean);
    } else if (word != "null") {
        const auto number = number_in(word);
        if (!number) fail("a value");
        value.kind = JsonValue::Kind::kNumber;
        value.number = *number;
    }
    at_ = stop;
}

std::string_view JsonParser::parse_text() {
    const std::size_t first_unescaped = unescaped_.size();
    for (++at_;;) {
        const std::size_t start = at_;
        while (at_ < line_.size() && line_[at_] != '"' && line_[at_] != '\\') ++at_;
        if (at_ == line_.size()) fail("a closing quote");
        const std::string_view plain = line_.substr(start, at_ - start);
        const bool is_last = line_[at_++] == '"';
        if (is_last && unescaped_.size() == first_unescaped) return plain;
        unescaped_.append(plain);
        if (is_last) return std::string_view(unescaped_).substr(first_unescaped);
        parse_escape();
    }
}

void JsonParser::parse_escape() {
    constexpr std::string_view written = "\"\\/bfnrtu", meant = "\"\\/\b\f\n\r\t";
    const std::size_t which = at_ < line_.size() ? written.find(line_[at_]) : written.size();
    if (which >= written.size()) fail("an escape, such as \\n or \\u00e9");
    ++at_;
    if (which < meant.size()) return unescaped_.push_back(meant[which]);
    unsigned code = parse_hex();
    if (code >= 0xD800 && code < 0xDC00 && line_.substr(at_, 2) == "\\u") {
        at_ += 2;
        const unsigned low = parse_hex();
        if (low >= 0xDC00 && low < 0xE000) {
            code = 0x10000 + ((code - 0xD800) << 10U) + (low - 0xDC00);
        } else {
            at_ -= 6;
        }
    }
    append_utf8(code, unescaped_);
}

unsigned JsonParser::parse_hex() {
    const auto code = integer_in<unsigned>(line_.substr(at_, 4), 16);
    if (!code || at_ + 4 > line_.size()) fail("four hexadecimal digits");
    at_ += 4;
    return *code;
}

char JsonParser::peek() {
    while (at_ < line_.size() && is_blank(line_[at_])) ++at_;
    return at_ < line_.size() ? line_[at_] : '\0';
}

bool JsonParser::take(char mark) {
    const bool is_there = peek() == mark;
    at_ += is_there;
    return is_there;
}

void JsonParser::fail(const char* expected) const {
    reject("this is not one JSON object: expected ", expected, " at byte ", at_ + 1, ", got ",
           at_ < line_.size() ? in_quotes(line_.substr(at_)) : "the end of the line");
}

}  // namespace neuralbandit
