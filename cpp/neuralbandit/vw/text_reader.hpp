// Groups lines of VW's text format into examples. The file does not say which layout it has.
#pragma once

#include <algorithm>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/vw/text_line.hpp"

namespace neuralbandit::vw {

class TextReader {
public:
    explicit TextReader(LogBuilder& builder) : builder_(builder) {}

    void read(std::string_view text) {
        ++line_number_;
        // VW would silently drop the rest of the line.
        if (text.find('\r') != std::string_view::npos)
            reject("lines must end with \\n or \\r\\n, not \\r");
        if (text.find('\0') != std::string_view::npos) reject("this is not UTF-8 text");
        parse_line(text, line_);
        line_.outcome.line = line_number_;
        if (layout_ == Layout::single_line) return read_single_line();
        if (layout_ == Layout::multi_line) return read_multi_line();
        held_.emplace_back(text);
        weigh_evidence();
    }

    void finish() {
        if (layout_ == Layout::unknown) settle(likelier_layout());
        end_example();
    }

    // Of the line in hand, from 1. It goes back when held lines are read.
    std::int64_t line_number() const { return line_number_; }

private:
    static constexpr int labels_that_settle = 1000;
    static constexpr int usual_features = 8;  // of an action, so that most need one allocation

    enum class Layout : std::uint8_t { unknown, single_line, multi_line };

    // Only a multi-line example has a shared line. Without one, it shows as a block of several
    // lines with one label.
    void weigh_evidence() {
        if (line_.is_shared) return settle(Layout::multi_line);
        if (line_.is_blank) {
            n_blocks_like_examples_ += block_is_like_example();
            block_lines_ = block_labels_ = 0;
            return;
        }
        ++block_lines_;
        if (!line_.is_labelled) return;
        ++block_labels_;
        has_action_zero_ |= line_.action == 0;
        if (++n_labels_ == labels_that_settle) settle(likelier_layout());
    }

    bool block_is_like_example() const { return block_labels_ == 1 && block_lines_ > 1; }

    Layout likelier_layout() const {
        // A file need not end with an empty line, but then one block alone proves little.
        const bool last_counts =
            block_is_like_example() && (has_action_zero_ || n_blocks_like_examples_ > 0);
        const bool most_are = 2 * (n_blocks_like_examples_ + last_counts) >= n_labels_;
        return most_are && n_labels_ > 0 ? Layout::multi_line : Layout::single_line;
    }

    void settle(Layout layout) {
        layout_ = layout;
        line_number_ = 0;
        for (const std::string& text : std::exchange(held_, {})) read(text);
    }

    void read_single_line() {
        if (line_.is_blank) return;
        if (line_.is_shared) {
            reject(
                "this shared line follows single-line examples; a multi-line example has one "
                "label, "
                "and ends with an empty line");
        }
        context_.clear();
        parse_features(line_.namespaces, builder_.log.contexts, context_);
        if (!line_.is_labelled) {
            ++builder_.log.n_unlabelled;
            return;
        }
        std::vector<std::int32_t>& offer = line_.listed;
        std::sort(offer.begin(), offer.end());
        if (offer.back() > max_action) reject("action ", offer.back(), " is beyond ", max_action);
        if (std::adjacent_find(offer.begin(), offer.end()) != offer.end()) {
            reject(
                "the label lists an action twice, as in VW's format for --eval, which is not read");
        }
        if (offer.size() == 1) offer.clear();  // a lone action says nothing of the others
        builder_.add_numbered(context_, line_.action, offer, line_.outcome);
    }

    void read_multi_line() {
        if (line_.is_blank) return end_example();
        const bool is_first = !std::exchange(is_open_, true);
        if (line_.is_shared) {
            if (!is_first)
                reject("a shared line must start its example; put an empty line before it");
            return parse_features(line_.namespaces, builder_.log.contexts, context_);
        }
        if (line_.listed.size() > 1) reject("an action's line cannot list several actions");
        if (line_.is_labelled) {
            if (played_)
                reject("this example has a second label; an empty line must end each example");
            played_ = actions_.size();
            outcome_ = line_.outcome;
        }
        Action& action = actions_.emplace_back();
        action.tag = line_.tag;
        action.features.reserve(usual_features);
        parse_features(line_.namespaces, builder_.log.descriptions, action.features);
    }

    void end_example() {
        if (!std::exchange(is_open_, false)) return;
        if (actions_.empty())
            reject("a shared line must be followed by actions, with no empty line between");
        if (played_) {
            builder_.add_described(context_, actions_, *played_, outcome_);
        } else {
            ++builder_.log.n_unlabelled;
        }
        context_.clear();
        actions_.clear();
        played_.reset();
    }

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
