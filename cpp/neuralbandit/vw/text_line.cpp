#include "neuralbandit/vw/text_line.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/vw/words.hpp"

namespace neuralbandit::vw {

namespace {

constexpr auto nowhere = std::string_view::npos;

// Takes what stands before `mark` off `text`, and the mark too; without one, everything.
std::string_view take_until(char mark, std::string_view& text) {
    const std::string_view taken = text.substr(0, text.find(mark));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
}

bool starts_like_number(std::string_view word) {
    const std::size_t digit = word.find_first_not_of("+-.");
    return digit != nowhere && word[digit] >= '0' && word[digit] <= '9';
}

bool looks_like_label(std::string_view word) {
    if (word == "shared") return true;
    for (int part = 0; part < 2; ++part) {
        if (!number_in(take_until(':', word))) return false;
    }
    const auto probability = number_in(word);
    return probability && *probability > 0 && *probability <= 1;
}

[[noreturn]] void reject_label(std::string_view word) {
    constexpr std::pair<std::string_view, const char*> others[] = {
        {"ccb", "conditional contextual bandits (--ccb_explore_adf)"},
        {"slates", "slates (--slates)"},
        {"ca", "continuous actions (--cats)"},
        {"graph", "graph feedback (--graph_feedback)"}};
    for (const auto& [keyword, format] : others) {
        if (word == keyword) reject("this is VW's format for ", format, ", which is not read");
    }
    reject(in_quotes(word),
           " is not a contextual-bandit label, which is action:cost:probability "
           "with a whole number for the action, or 'shared'");
}

void parse_entry(std::string_view word, TextLine& line) {
    std::string_view rest = word;
    const std::string_view written = take_until(':', rest);
    const int action = integer_in<int>(written).value_or(-1);
    if (action < 0) reject_label(word);
    line.listed.push_back(action);
    if (written.size() == word.size()) return;

    const auto cost = number_in(take_until(':', rest));
    if (cost && rest.empty()) {
        reject(in_quotes(word),
               " has a cost but no probability, as in cost-sensitive data or a "
               "label with several costs, which are not read; a label is action:cost:probability");
    }
    const auto probability = number_in(rest);
    if (!cost || !probability) reject_label(word);
    const Outcome outcome{*cost, *probability};
    if (!is_label(outcome)) return;
    if (line.is_labelled)
        reject("a label with several costs is not read; keep the played action's");
    line.is_labelled = true;
    line.action = action;
    line.outcome = outcome;
}

void parse_head(std::string_view head, TextLine& line) {
    // In two places VW drops a label without a word, which would quietly lose rows here.
    if (head.find('\t') != nowhere) {
        std::string_view dropped = take_until('\t', head);
        if (const auto word = take_word(dropped); looks_like_label(word)) {
            reject("VW ignores ", in_quotes(word), " since a tab follows it; use a space");
        }
    }
    for (auto word = take_word(head); !word.empty(); word = take_word(head)) {
        const bool is_quoted = word[0] == '\'' && head.find_first_not_of(" \t") == nowhere;
        if (is_quoted || head.empty()) {
            line.tag = word.substr(is_quoted ? 1 : 0);
            if (!line.is_labelled && !line.is_shared && looks_like_label(word)) {
                reject("VW takes ", in_quotes(word),
                       " for a tag since it touches the bar; put a "
                       "space between them");
            }
        } else if (word == "shared") {
            line.is_shared = true;
        } else {
            parse_entry(word, line);
        }
    }
    if (line.is_shared && !line.listed.empty()) reject("a shared line cannot have a label");
}

class Namespace {
public:
    Namespace(std::string_view heading, FeatureTable& table, Features& features, std::string& key)
        : table_(table), features_(features), key_(key) {
        std::string_view scale = heading;
        name_ = take_until(':', scale);
        if (name_.size() < heading.size()) {
            scale_ = number_in(scale).value_or(NAN);
            if (name_.empty() || !std::isfinite(scale_)) {
                reject(in_quotes(heading), " is not a namespace, which is a name or name:number");
            }
        }
        check_key(name_);
        key_.assign(name_).push_back('.');
    }

    void add(std::string_view word) {
        std::string_view value = word;
        const std::string_view name = take_until(':', value);
        if (name.size() == word.size()) return add_word(word);
        if (const auto number = number_in(value)) {
            if (name.empty())
                return table_.note_number(next_element(), *number * scale_, features_);
            return table_.note_number(key(name), *number * scale_, features_);
        }
        if (value.empty() || starts_like_number(value)) {
            reject("the value of feature ", in_quotes(word),
                   " is not a number; for a category, "
                   "write name=value with no colon");
        }
        table_.note_category(key(name.empty() ? "words" : name), value, features_);
    }

private:
    void add_word(std::string_view word) {
        if (scale_ != 1) return table_.note_number(key(word), scale_, features_);
        const std::size_t equals = word.find('=');
        if (equals == nowhere || equals == 0) {
            return table_.note_category(key("words"), word, features_);
        }
        table_.note_category(key(word.substr(0, equals)), word.substr(equals + 1), features_);
    }

    std::string_view key(std::string_view name) {
        key_.resize(name_.size() + 1);
        const std::string_view key = name_.empty() ? name : key_.append(name);
        check_key(key);
        return key;
    }

    std::string next_element() {
        std::string key(name_.empty() ? "values" : name_);
        return key.append("[").append(std::to_string(n_elements_++)).append("]");
    }

    FeatureTable& table_;
    Features& features_;
    std::string& key_;  // starts with the name and a dot
    std::string_view name_;
    double scale_ = 1;
    int n_elements_ = 0;
};

}  // namespace

void parse_line(std::string_view text, TextLine& line) {
    line.is_blank = std::all_of(text.begin(), text.end(), is_space);
    line.is_shared = line.is_labelled = false;
    line.listed.clear();
    line.tag = line.namespaces = {};
    if (line.is_blank) return;
    const std::size_t bar = text.find('|');
    if (bar == nowhere) {
        reject(in_quotes(text), " is not a VW example, since it has no '|' before its features");
    }
    line.namespaces = text.substr(bar + 1);
    parse_head(text.substr(0, bar), line);
}

void parse_features(std::string_view namespaces, FeatureTable& table, Features& features) {
    std::string key;
    while (!namespaces.empty()) {
        std::string_view text = take_until('|', namespaces);
        const bool has_name = !text.empty() && !is_space(text[0]);
        Namespace space(has_name ? take_word(text) : std::string_view(), table, features, key);
        for (auto word = take_word(text); !word.empty(); word = take_word(text)) space.add(word);
    }
}

}  // namespace neuralbandit::vw
