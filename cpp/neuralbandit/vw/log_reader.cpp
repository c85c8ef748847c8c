#include "neuralbandit/vw/log_reader.hpp"

#include <algorithm>

#include "neuralbandit/vw/dsjson.hpp"

NEURALBANDIT_BEGIN
namespace vw {

void LogReader::read(std::string_view lines) {
    while (!lines.empty()) {
        const std::string_view line = lines.substr(0, lines.find('\n'));
        lines.remove_prefix(std::min(line.size() + 1, lines.size()));
        read_line(line);
    }
}

LogArrays& LogReader::finish() {
    text_.finish();
    return builder_.log;
}

void LogReader::read_line(std::string_view line) {
    // Files that were joined have a byte order mark on any line.
    if (line.substr(0, 3) == "\xEF\xBB\xBF") line.remove_prefix(3);
    while (!line.empty() && line.back() == '\r') line.remove_suffix(1);
    const std::size_t start = line.find_first_not_of(" \t");
    const bool is_blank = start == std::string_view::npos;
    if (!is_json_ && !is_blank) is_json_ = line[start] == '{';
    if (!is_json()) return text_.read(line);
    ++n_json_lines_;
    if (!is_blank) read_event(json_.parse(line), line_number(), builder_);
}

}  // namespace vw
NEURALBANDIT_END
