// Collects the examples of a Vowpal Wabbit log, in whichever format, as arrays.
#pragma once

#include <limits>
#include <optional>

#include "neuralbandit/named/feature_table.hpp"

namespace neuralbandit::vw {

using Features = FeatureTable::Row;

// A name comes with those of its namespaces, so a long one would be copied for each feature.
void check_key(std::string_view key);

constexpr int max_action = 10'000;

struct Outcome {
    double cost = 0;
    double probability = 0;
    double weight = 1;  // how many decisions the example stands for
    double time = std::numeric_limits<double>::quiet_NaN();
    std::int64_t line = 0;  // of the label
};

struct Action {
    std::string tag;
    Features features;
};

// Whether this labels an example. For VW, a probability of 0 does not. Throws if it is unsound.
bool is_label(const Outcome& outcome);

struct LogArrays {
    std::optional<bool> are_numbered;  // the actions; otherwise they are described
    std::int64_t n_unlabelled = 0;
    std::int64_t n_checkpoints = 0;  // lines of dsjson that say how far an export had got
    bool is_cut = false;             // in the middle of its last line

    FeatureTable contexts;
    std::vector<std::int64_t> offered;
    std::vector<std::int64_t> played;  // an action's number, or else a place in the offer
    std::vector<std::int64_t> lines;
    std::vector<double> costs, probabilities, weights, times;

    // Offers hold actions' numbers, where none means all, or else rows of `descriptions`.
    std::vector<std::int64_t> offer_starts{0};
    std::vector<std::int32_t> offer_members;

    FeatureTable descriptions;
    std::vector<std::int64_t> name_of_description;  // -1 for none
    Numbering names;
};

class LogBuilder {
public:
    LogArrays log;

    void add_numbered(const Features& context, int action, const std::vector<std::int32_t>& offer,
                      const Outcome& outcome) {
        add(true, context, offer, action, outcome);
    }
    // Tags name the actions if each has one of its own.
    void add_described(const Features& context, const std::vector<Action>& actions,
                       std::size_t played, const Outcome& outcome);

private:
    void add(bool are_numbered, const Features& context, const std::vector<std::int32_t>& offer,
             std::size_t played, const Outcome& outcome);
    std::int32_t description_of(const Action& action, bool is_named);
    bool are_named(const std::vector<Action>& actions);

    Numbering offers_, descriptions_;
    std::vector<std::int32_t> offer_;
    std::vector<std::string_view> tags_;
    std::string bytes_;
};

}  // namespace neuralbandit::vw
