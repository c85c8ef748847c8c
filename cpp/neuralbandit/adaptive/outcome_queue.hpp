// Puts outcomes back into the order of their decisions. A day's clicks, reported before its misses,
// would otherwise look like a wave of bots and then an outage.
//
// An outcome waits for the earlier decisions to be reported, but only until the next decision, and
// in bounded memory. The queue also reckons how many decisions are pending.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "neuralbandit/adaptive/forecast.hpp"

namespace neuralbandit::adaptive {

class OutcomeQueue {
public:
    // Decisions take turns from 1.
    std::int64_t next_turn() {
        passed_ = 0;
        return ++turns_;
    }

    // Calls teach(outcome) for this outcome and for those that waited, as far as their turn has
    // come.
    template <typename Teach>
    void add(std::int64_t turn, const Outcome& outcome, const Teach& teach) {
        if (must_wait(turn)) {
            hold(turn, outcome);
        } else {
            teach(outcome);
        }
        while (holds_any() && (held_.begin()->first <= awaited_ || is_full())) teach_first(teach);
    }

    bool holds_any() const { return !held_.empty(); }
    template <typename Teach>
    void release(const Teach& teach) {
        while (holds_any()) teach_first(teach);
    }

    // Those since the latest that has taught, or as many as outcomes have lately come behind
    // (Little's law). So a decision that is never reported does not count for long.
    double pending() const { return std::max(static_cast<double>(turns_ + 1 - awaited_), lag_); }
    // Another caller has taken over, so the outcomes that have not come never will.
    void give_up() {
        if (!holds_any()) awaited_ = turns_ + 1;
        lag_ = 0;
    }

    void forget_arm(int arm);
    void transfer(Archive& archive, std::uint32_t version, int n_features, int n_arms);

private:
    struct Features {
        std::vector<int> indices;
        std::vector<double> values;

        Context view() const {
            return {static_cast<int>(indices.size()), indices.data(), nullptr, values.data()};
        }
        void transfer(Archive& archive, int n_features);
    };
    struct Held {
        Outcome rest;
        Features context;
        Features description;

        Outcome outcome() const;
        std::int64_t size() const {
            return static_cast<std::int64_t>(context.values.size() + description.values.size());
        }
    };

    bool must_wait(std::int64_t turn);
    void hold(std::int64_t turn, const Outcome& outcome);
    bool is_full() const;
    template <typename Teach>
    void teach_first(const Teach& teach) {
        const auto& [turn, first] = *held_.begin();
        teach(first.outcome());
        awaited_ = std::max(awaited_, turn + 1);
        held_values_ -= first.size();
        held_.erase(held_.begin());
    }

    std::int64_t turns_ = 0;
    std::int64_t awaited_ = 1;  // the first turn that has been neither taught nor passed over
    std::int64_t passed_ = 0;   // turns passed over without waiting, since the last decision
    double lag_ = 0;            // in decisions
    std::multimap<std::int64_t, Held> held_;  // by turn
    std::int64_t held_values_ = 0;
};

}  // namespace neuralbandit::adaptive
