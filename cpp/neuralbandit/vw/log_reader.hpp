// Reads a Vowpal Wabbit log, as text or as dsjson: its first line that is not blank says which.
#pragma once

#include "neuralbandit/base/json_parser.hpp"
#include "neuralbandit/vw/text_reader.hpp"

namespace neuralbandit::vw {

class LogReader {
public:
    // Valid UTF-8, in whole lines but for the end of the file.
    void read(std::string_view lines);
    LogArrays& finish();

    bool is_json() const { return is_json_.value_or(false); }
    // Of the line that was read last, or refused.
    std::int64_t line_number() const { return text_.line_number() + n_json_lines_; }

private:
    void read_line(std::string_view line, bool is_ended);

    std::optional<bool> is_json_;
    std::int64_t n_json_lines_ = 0;
    LogBuilder builder_;
    TextReader text_{builder_};
    JsonParser json_;
};

}  // namespace neuralbandit::vw
