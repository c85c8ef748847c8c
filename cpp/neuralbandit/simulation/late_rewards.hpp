#pragma once

#include <cstdint>
#include <map>
#include <utility>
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
        if (unused_.empty()) unused_.push_back(queue_.extract(queue_.emplace(due, Outcome())));
        unused_.back().key() = due;
        Outcome& outcome = queue_.insert(queue_.end(), std::move(unused_.back()))->second;
        unused_.pop_back();
        outcome.features.clear();
        outcome.features.add(context);
        outcome.features.add(description);
        outcome.decision = decision;
        outcome.reward = reward;
    }

    // Teaches the next reward, and returns false if none is due by this round.
    bool teach_next(Policy& policy, std::int64_t round) {
        if (empty() || queue_.begin()->first > round) return false;
        const Outcome& outcome = unused_.emplace_back(queue_.extract(queue_.begin())).mapped();
        policy.learn(outcome.features[0], outcome.features[1], outcome.decision, {outcome.reward});
        return true;
    }

private:
    struct Outcome {
        ContextList features;  // the context, then the description
        Decision decision;
        double reward = 0;
    };

    using Queue = std::multimap<std::int64_t, Outcome>;  // by the round in which it is due

    Queue queue_;
    std::vector<Queue::node_type> unused_;  // reused, so that a round allocates nothing
};

}  // namespace neuralbandit
