// Reads a Vowpal Wabbit log, as text or as dsjson: its first line that is not blank says which.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "neuralbandit/base/json_parser.hpp"
#include "neuralbandit/vw/dsjson.hpp"
#include "neuralbandit/vw/text_reader.hpp"

namespace neuralbandit::vw {

class LogReader {
public:
    // Valid UTF-8, in whole lines but for the end of the file.
    void read(std::string_view lines) {
        while (!lines.empty()) {
            const std::string_view line = lines.substr(0, lines.find('\n'));
            const bool is_ended = line.size() < lines.size();
            lines.remove_prefix(line.size() + is_ended);
            read_line(line, is_ended);
        }
    }

    LogArrays& finish() {
        text_.finish();
        return builder_.log;
    }

    bool is_json() const { return is_json_.value_or(false); }
    // Of the line that was read last, or refused.
    std::int64_t line_number() const { return text_.line_number() + n_json_lines_; }

private:
    void read_line(std::string_view line, bool is_ended) {
        // Files that were joined have a byte order mark on any line.
        if (line.substr(0, 3) == "\xEF\xBB\xBF") line.remove_prefix(3);
        while (!line.empty() && line.back() == '\r') line.remove_suffix(1);
        const std::size_t start = line.find_first_not_of(" \t");
        const bool is_blank = start == std::string_view::npos;
        const bool is_checkpoint = !is_blank && line.substr(start, 2) == "[{";
        if (!is_json_ && !is_blank) is_json_ = line[start] == '{' || is_checkpoint;
        if (!is_json()) return text_.read(line);
        ++n_json_lines_;
        if (is_blank) return;
        const JsonValue* event = nullptr;
        try {
            event = &json_.parse(line);
        } catch (const std::invalid_argument&) {
            // A log that is copied while it is being written ends in the middle of an event.
            if (is_ended || !json_.has_run_out() || builder_.log.played.empty()) throw;
            builder_.log.is_cut = true;
            return;
        }
        const auto is_offset = [](const JsonValue& value) { return value.key == "offset"; };
        if (is_checkpoint && std::any_of(event, event + event->extent, is_offset)) {
            ++builder_.log.n_checkpoints;
        } else {
            read_event(*event, line_number(), builder_);
        }
    }

    std::optional<bool> is_json_;
    std::int64_t n_json_lines_ = 0;
    LogBuilder builder_;
    TextReader text_{builder_};
    JsonParser json_;
};

}  // namespace neuralbandit::vw
