// How much each slot of a ranking is looked at, as a shift in the log odds from the first slot's.
#pragma once

#include <vector>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/policies/policy.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class Attention {
public:
    // A slot that has not been taught is like the last that has.
    double shift(int position) const {
        return slots_[std::min<std::size_t>(position, slots_.size() - 1)].mean;
    }

    void learn(int position, double reward, double expected, double weight) {
        if (position == 0) return;
        if (position >= static_cast<int>(slots_.size()))
            slots_.resize(position + 1, {slots_.back().mean, kFirstVariance});
        Belief& slot = slots_[position];
        slot.variance = std::min(slot.variance + kDrift, kFirstVariance);
        slot.learn(reward, expected, weight);
    }

    void transfer(Archive& archive) {
        slots_.resize(1 + archive.length(slots_.size() - 1, kMaxSlots, sizeof(Belief)));
        for (Belief& slot : slots_) slot.transfer(archive);
    }

private:
    // Far wider than a candidate's, so that a slot's clicks are first put down to the slot.
    static constexpr double kFirstVariance = 1;
    // A round: what it learnt beside the first, wrong beliefs about the candidates must fade.
    static constexpr double kDrift = 3e-6;

    std::vector<Belief> slots_{1};
};

}  // namespace adaptive
NEURALBANDIT_END
