#include "neuralbandit/vw/log_reader.hpp"

#include <algorithm>
#include <stdexcept>

#include "neuralbandit/vw/dsjson.hpp"

namespace neuralbandit::vw {

void LogReader::read(std::string_view lines) {
    while (!lines.empty()) {
        const std::string_view line = lines.substr(0, lines.find('\n'));
        const bool is_ended = line.size() < lines.size();
        lines.remove_prefix(line.size() + is_ended);
        read_line(line, is_ended);
    }
}

LogArrays& LogReader::finish() {
    text_.finish();
    return builder_.log;
}

void LogReader::read_line(std::string_view line, bool is_ended) {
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

}  // namespace neuralbandit::vw
