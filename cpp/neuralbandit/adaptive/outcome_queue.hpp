// Puts outcomes back into the order of their decisions. A day's clicks, reported before its misses,
// would otherwise look like a wave of bots and then an outage.
//
// An outcome waits for the earlier decisions to be reported, but not for ever: only until choosing
// has gone on for as long as stragglers have lately taken, and in bounded memory. At first that is
// no time at all, so a batch is put in order and is learnt by the next decision.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "neuralbandit/adaptive/forecast.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class OutcomeQueue {
public:
    static constexpr int kMaxOutcomes = 1 << 20;
    static constexpr std::int64_t kMaxValues = 1 << 24;

    // Decisions take turns from 1.
    std::int64_t next_turn();

    // Calls teach(outcome) for this outcome and for those that waited, as far as their turn has
    // come.
    template <typename Teach>
    void add(std::int64_t turn, const Outcome& outcome, const Teach& teach) {
        if (must_wait(turn)) {
            hold(turn, outcome);
        } else {
            teach(outcome);
        }
        release(0, teach);
    }

    // Whether release() would teach anything, `ahead` decisions from now.
    bool has_due(int ahead) const {
        return !held_.empty() && last_due(ahead) >= held_.begin()->first;
    }
    template <typename Teach>
    void release(int ahead, const Teach& teach) {
        while (has_due(ahead)) {
            teach(held_.begin()->second.outcome());
            drop_first();
        }
    }

    // The decisions since the latest that has taught.
    double pending() const {
        return static_cast<double>(std::max<std::int64_t>(turns_ + 1 - awaited_, 0));
    }
    // Another caller has taken over, so the outcomes that have not come never will.
    void give_up() {
        if (held_.empty()) awaited_ = turns_ + 1;
    }

    void forget_arm(int arm);
    void transfer(Archive& archive, int n_features, int n_arms);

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
        std::int64_t arrived = 0;  // the last turn taken by then

        Outcome outcome() const;
        std::int64_t size() const {
            return static_cast<std::int64_t>(context.values.size() + description.values.size());
        }
    };

    bool must_wait(std::int64_t turn);
    void hold(std::int64_t turn, const Outcome& outcome);
    std::int64_t last_due(int ahead) const;
    void drop_first();

    std::int64_t turns_ = 0;
    std::int64_t awaited_ = 1;  // the first turn that has been neither taught nor passed over
    std::int64_t passed_ = 0;   // turns passed over without waiting, since the last decision
    double patience_ = 0;       // in decisions
    std::multimap<std::int64_t, Held> held_;  // by turn
    std::int64_t held_values_ = 0;
};

}  // namespace adaptive
NEURALBANDIT_END
