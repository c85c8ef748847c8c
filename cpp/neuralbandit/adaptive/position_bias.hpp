// How much each slot of a ranking is looked at, as a shift in the log odds from the first slot's.
//
// A candidate mostly keeps its slot, so if both were fitted from nothing they would split the
// difference, and take very long to sort it out. So a slot's lower rate is put down to the slot at
// once, and corrected as far as candidates that change slots show otherwise.
#pragma once

#include <vector>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/adaptive/tuning.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit::adaptive {

class PositionBias {
public:
    double shift(int position) const {
        if (position == 0 || position >= static_cast<int>(slots_.size())) return 0;
        // Until it has had a reward or two, a slot is like the first.
        const Slot& slot = slots_[position];
        const double first = (slots_[0].rewards + 0.5) / (slots_[0].rounds + 1);
        const double rate = (slot.rewards + 1) / (slot.rounds + 1 / first);
        return bounded(logit(rate) - logit(first) + slot.correction.mean, -kMaxLogOdds,
                       kMaxLogOdds);
    }

    void learn(int position, Response response, double expected) {
        if (position >= static_cast<int>(slots_.size())) slots_.resize(position + 1);
        Slot& slot = slots_[position];
        slot.rounds += response.trials - slot.rounds / kLongestTime;
        slot.rewards = bounded(slot.rewards + response.successes - slot.rewards / kLongestTime, 0,
                               slot.rounds);
        if (position == 0) return;
        slot.correction.learn(response, expected);
    }

    void transfer(Archive& archive) {
        slots_.resize(archive.length(slots_.size(), kMaxSlots, sizeof(Slot)));
        for (Slot& slot : slots_) {
            for (double* sum : {&slot.rounds, &slot.rewards}) archive.value(*sum, 0, kMaxSum);
            slot.correction.transfer(archive);
        }
    }

private:
    static constexpr double kFirstVariance = 0.01;  // of the correction: neighbours differ little

    struct Slot {
        double rounds = 0;
        double rewards = 0;
        Belief correction{0, kFirstVariance};
    };

    std::vector<Slot> slots_;
};

}  // namespace neuralbandit::adaptive
