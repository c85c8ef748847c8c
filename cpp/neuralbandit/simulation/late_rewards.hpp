#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <vector>

#include "neuralbandit/base/context_list.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

// Rewards on their way to a policy. Each waits with copies of what it needs, since its block may be
// gone by then. Those that are due together arrive in the order in which they were earned.
class LateRewards {
public:
    bool empty() const { return queue_.empty(); }

    void add(std::int64_t due, const Context& context, const Context& description,
             const Decision& decision, double reward) {
        if (unused_.empty()) {
            unused_.push_back(static_cast<int>(outcomes_.size()));
            outcomes_.emplace_back();
        }
        queue_.push_back({due, added_++, unused_.back()});
        Outcome& outcome = outcomes_[unused_.back()];
        unused_.pop_back();
        outcome.features.clear();
        outcome.features.add(context);
        outcome.features.add(description);
        outcome.decision = decision;
        outcome.reward = reward;
        std::push_heap(queue_.begin(), queue_.end(), is_later);
    }

    // Teaches the next reward, and returns false if none is due by this round.
    bool teach_next(Policy& policy, std::int64_t round) {
        if (empty() || queue_.front().due > round) return false;
        std::pop_heap(queue_.begin(), queue_.end(), is_later);
        unused_.push_back(queue_.back().outcome);
        queue_.pop_back();
        const Outcome& outcome = outcomes_[unused_.back()];
        policy.learn(outcome.features[0], outcome.features[1], outcome.decision, {outcome.reward});
        return true;
    }

private:
    struct Outcome {
        ContextList features;  // the context, then the description
        Decision decision;
        double reward = 0;
    };

    struct Arrival {
        std::int64_t due;
        std::int64_t order;
        int outcome;
    };

    static bool is_later(const Arrival& a, const Arrival& b) {
        return std::tie(a.due, a.order) > std::tie(b.due, b.order);
    }

    std::vector<Arrival> queue_;     // a heap
    std::vector<Outcome> outcomes_;  // reused, so that a round allocates nothing
    std::vector<int> unused_;
    std::int64_t added_ = 0;
};

}  // namespace neuralbandit
