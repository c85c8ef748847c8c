// One line of VW's text format: `[label] [tag]|namespace[:scale] name[:value] ... |namespace ...`
#pragma once

#include "neuralbandit/vw/log_builder.hpp"

namespace neuralbandit::vw {

// What stands before the first bar, and a view of the rest.
struct TextLine {
    bool is_blank = false;
    bool is_shared = false;
    bool is_labelled = false;
    int action = 0;
    Outcome outcome;
    std::vector<std::int32_t> listed;  // every action that the label names, the played one too
    std::string_view tag;
    std::string_view namespaces;
};

// `line` is overwritten, so that its memory serves again.
void parse_line(std::string_view text, TextLine& line);

// Adds the features of `namespaces`, under the keys that the same features have in a dict.
void parse_features(std::string_view namespaces, FeatureTable& table, Features& features);

}  // namespace neuralbandit::vw
