// Groups lines of VW's text format into examples. The file does not say which layout it has.
#pragma once

#include "neuralbandit/vw/text_line.hpp"

namespace neuralbandit::vw {

class TextReader {
public:
    explicit TextReader(LogBuilder& builder) : builder_(builder) {}

    void read(std::string_view text);
    void finish();

    // Of the line in hand, from 1. It goes back when held lines are read.
    std::int64_t line_number() const { return line_number_; }

private:
    enum class Layout : std::uint8_t { unknown, single_line, multi_line };

    void weigh_evidence();
    bool block_is_like_example() const { return block_labels_ == 1 && block_lines_ > 1; }
    Layout likelier_layout() const;
    void settle(Layout layout);
    void read_single_line();
    void read_multi_line();
    void end_example();

    LogBuilder& builder_;
    Layout layout_ = Layout::unknown;
    std::int64_t line_number_ = 0;
    TextLine line_;

    // Until the layout is known. A block is the lines between blank ones.
    std::vector<std::string> held_;
    std::int64_t block_lines_ = 0, block_labels_ = 0, n_labels_ = 0, n_blocks_like_examples_ = 0;
    bool has_action_zero_ = false;

    // The example in hand.
    bool is_open_ = false;
    Features context_;
    std::vector<Action> actions_;
    std::optional<std::size_t> played_;
    Outcome outcome_;
};

}  // namespace neuralbandit::vw
