#include "neuralbandit/vw/dsjson.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/vw/words.hpp"

namespace neuralbandit::vw {

namespace {

using Kind = JsonValue::Kind;

void refuse_other_formats(std::string_view key) {
    constexpr std::pair<std::string_view, const char*> others[] = {
        {"_slots", "conditional contextual bandits or slates"},
        {"_outcomes", "conditional contextual bandits or slates"},
        {"_label_ca", "continuous actions"},
        {"_graph", "graph feedback"},
        {"__aid", "deduplicated actions"},
        {"_label", "plain JSON (--json)"},
        {"_multi", "plain JSON (--json), unless it is directly under \"c\""}};
    for (const auto& [keyword, format] : others) {
        if (key == keyword) {
            reject("\"", key, "\" belongs to VW's format for ", format, ", and is not read");
        }
    }
}

void expect(const JsonValue& value, Kind kind, const char* what) {
    if (value.kind != kind) reject(in_quotes(value.key), " must be ", what);
}

double number_of(const JsonValue& value) {
    expect(value, Kind::kNumber, "a number");
    return value.number;
}

std::string_view text_of(const JsonValue& value) {
    expect(value, Kind::kText, "text");
    return value.text;
}

std::size_t index_of(const JsonValue& value, double first, double last) {
    const double number = number_of(value);
    if (!(number >= first && number <= last && number == std::floor(number))) {
        reject(in_quotes(value.key), " must be a whole number from ", first, " to ", last, ", got ",
               number);
    }
    return static_cast<std::size_t>(number);
}

// Gives a value's features the keys that they have in a nested dict.
class Flattener {
public:
    Flattener(FeatureTable& table, Features& features) : table_(table), features_(features) {}

    void add_member(const JsonValue& member) {
        const std::size_t outer = key_.size();
        if (member.key.substr(0, 1) != "_") {
            check_key(key_.append(member.key));
            add_value(member);
            key_.resize(outer);
        } else if (member.key == "_text") {
            add_words(text_of(member));
        } else {
            refuse_other_formats(member.key);
            if (member.key.substr(0, 6) == "_label")
                reject(in_quotes(member.key), " must be outside \"c\"");
        }
    }

private:
    void add_words(std::string_view text) {
        const std::string key = key_ + "words";
        for (auto word = take_word(text); !word.empty(); word = take_word(text)) {
            table_.note_category(key, word, features_);
        }
    }

    void add_value(const JsonValue& value) {
        if (value.kind == Kind::kNumber) table_.note_number(key_, value.number, features_);
        if (value.kind == Kind::kText) table_.note_category(key_, value.text, features_);
        if (value.kind == Kind::kArray) add_array(value);
        if (value.kind == Kind::kObject) {
            key_.push_back('.');
            for (const JsonValue& member : value) add_member(member);
            key_.pop_back();
        }
    }

    void add_array(const JsonValue& array) {
        const std::size_t outer = key_.size();
        std::size_t at = 0;
        for (const JsonValue& item : array) {
            if (item.kind == Kind::kArray)
                reject(in_quotes(key_), " holds an array within an array");
            if (item.kind == Kind::kNumber) key_.append("[").append(std::to_string(at)).append("]");
            add_value(item);
            key_.resize(outer);
            ++at;
        }
    }

    FeatureTable& table_;
    Features& features_;
    std::string key_;
};

std::vector<Action> actions_of(const JsonValue& multi, FeatureTable& descriptions) {
    std::vector<Action> actions;
    expect(multi, Kind::kArray, "an array of objects");
    for (const JsonValue& item : multi) {
        if (item.kind != Kind::kObject) reject("'_multi' must be an array of objects");
        Action& action = actions.emplace_back();
        action.features.reserve(item.extent);
        Flattener flattener(descriptions, action.features);
        for (const JsonValue& member : item) {
            if (member.key == "_tag") action.tag = text_of(member);
            flattener.add_member(member);
        }
    }
    return actions;
}

// The members of an event that matter, or null.
struct Event {
    const JsonValue *cost = nullptr, *probability = nullptr, *action = nullptr, *index = nullptr;
    const JsonValue *context = nullptr, *pdrop = nullptr, *timestamp = nullptr, *skip = nullptr;
    const JsonValue* original_cost = nullptr;

    explicit Event(const JsonValue& event) {
        if (event.kind != Kind::kObject) reject("a dsjson event must be a JSON object");
        const std::pair<std::string_view, const JsonValue**> wanted[] = {
            {"_label_cost", &cost},
            {"_label_probability", &probability},
            {"_label_Action", &action},
            {"_labelIndex", &index},
            {"_original_label_cost", &original_cost},
            {"c", &context},
            {"pdrop", &pdrop},
            {"Timestamp", &timestamp},
            {"_skipLearn", &skip}};
        for (const JsonValue& member : event) {
            refuse_other_formats(member.key);
            for (const auto& [key, found] : wanted) {
                if (member.kind != Kind::kNull && is_key(member.key, key)) *found = &member;
            }
        }
    }

    // VW reads the parts of a label in either case.
    static bool is_key(std::string_view written, std::string_view key) {
        if (key.substr(0, 6) != "_label" || written.size() != key.size()) return written == key;
        const auto small = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
        return std::equal(key.begin(), key.end(), written.begin(),
                          [&](char one, char other) { return small(one) == small(other); });
    }

    std::optional<Outcome> outcome() const {
        if (!cost && !probability) return std::nullopt;
        if (!cost || !probability || !(action || index)) {
            reject(
                "a label needs _label_cost, _label_probability and _labelIndex or _label_Action");
        }
        Outcome outcome{number_of(*cost), number_of(*probability)};
        if (!is_label(outcome) || (skip && number_of(*skip) != 0)) return std::nullopt;
        if (original_cost && number_of(*original_cost) != outcome.cost) {
            reject(
                "_label_cost is not _original_label_cost, as in Personalizer's apprentice mode, "
                "where the label only says whether the baseline action was matched; keep only the "
                "events from online mode");
        }
        const double dropped = pdrop ? number_of(*pdrop) : 0;
        if (!(dropped >= 0 && dropped < 1))
            reject("'pdrop' must be from 0 to under 1, got ", dropped);
        outcome.weight = 1 / (1 - dropped);
        // VW takes any text for a timestamp, so another form is no error.
        if (timestamp) outcome.time = time_in(timestamp->text).value_or(NAN);
        return outcome;
    }
};

}  // namespace

void read_event(const JsonValue& json, std::int64_t line, LogBuilder& builder) {
    const Event event(json);
    auto outcome = event.outcome();
    if (!outcome) {
        ++builder.log.n_unlabelled;
        return;
    }
    outcome->line = line;
    if (!event.context) reject("a dsjson event keeps its features under \"c\", which is missing");
    Features context;
    Flattener flattener(builder.log.contexts, context);
    const JsonValue* multi = nullptr;
    expect(*event.context, Kind::kObject, "an object");
    for (const JsonValue& member : *event.context) {
        if (member.key == "_multi" && !multi) {
            multi = &member;
        } else {
            flattener.add_member(member);
        }
    }
    if (!multi) {
        if (!event.action) reject("an event without \"_multi\" needs _label_Action");
        const auto action = static_cast<int>(index_of(*event.action, 0, max_action));
        return builder.add_numbered(context, action, {}, *outcome);
    }
    const std::vector<Action> actions = actions_of(*multi, builder.log.descriptions);
    if (actions.empty()) reject("'_multi' has no actions");
    const auto count = static_cast<double>(actions.size());
    const std::size_t played =
        event.index ? index_of(*event.index, 0, count - 1) : index_of(*event.action, 1, count) - 1;
    builder.add_described(context, actions, played, *outcome);
}

}  // namespace neuralbandit::vw
