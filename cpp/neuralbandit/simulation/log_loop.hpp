// The loop over logged rounds: it asks a policy what it would have played, teaches it, or both.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/named/feature_columns.hpp"
#include "neuralbandit/named/named_policy.hpp"

namespace neuralbandit {

// In place of a candidate's arm: the policy can neither play it nor learn from it.
constexpr int kLeftOut = -2;

// Views a log that has been checked. Row r played place `played[r]` of the offer `offered[r]`.
struct LoggedRounds {
    // By candidate.
    const std::int64_t* arms = nullptr;   // the policy's, kNoArm or kLeftOut
    const std::int64_t* named = nullptr;  // an index into `names`, or -1
    std::vector<Name> names;              // may be empty, if no candidate is to be known by name

    // Offer k is the candidates from members[offer_starts[k]] up to the next offer's.
    const std::int64_t* offer_starts = nullptr;
    const std::int32_t* members = nullptr;

    // By row.
    const std::int64_t* offered = nullptr;
    const std::int64_t* played = nullptr;
    const double* rewards = nullptr;
    const double* probabilities = nullptr;
    const std::int64_t* positions = nullptr;  // null without rankings

    // The places that the earlier slots of row r took: from taken[taken_starts[r]], one a slot.
    // Null if the log does not say.
    const std::int32_t* taken = nullptr;
    const std::int64_t* taken_starts = nullptr;
};

class LogLoop {
public:
    // Rows are learnt as decisions with the number `number`, or not at all if that is 0.
    LogLoop(NamedPolicy& named, LoggedRounds log, FeatureColumns contexts,
            FeatureColumns descriptions, std::int64_t number, std::uint64_t seed);

    std::int64_t n_rows() const { return contexts_.n_rows(); }
    Span<std::int32_t> offer_of(std::int64_t row) const;

    // Stops after a TimeSlice, and returns the next row. Unless `chances` is null, it is first
    // given the policy's chance for each place in the row's offer, and moves on past them.
    std::int64_t play(std::int64_t begin, std::int64_t end, double*& chances);

private:
    struct CachedOption {
        std::int64_t candidate = -1;
        Option option;
    };

    void score(std::int64_t row, double* chances);
    void learn(std::int64_t row);
    void list_options(std::int64_t row);
    void take_out(int option);
    const Option& option_of(std::int64_t candidate);

    NamedPolicy& named_;
    LoggedRounds log_;
    FeatureColumns contexts_;
    FeatureColumns descriptions_;
    std::int64_t number_;
    Random random_;
    std::vector<CachedOption> cache_;

    // Scratch.
    Features context_;
    Features description_;
    std::int64_t listed_offer_ = -1;  // the offer that these two hold whole, if any
    std::vector<Option> options_;
    std::vector<int> places_;
    std::vector<double> option_chances_;
};

}  // namespace neuralbandit
