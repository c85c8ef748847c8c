// From optimistic scores to probabilities, by inverse gap weighting (Foster and Krishnamurthy,
// 2021). Optimism sees only what a straight line can; these draws find an arm that pays in a
// corner.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "neuralbandit/adaptive/reward_level.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class Exploration {
public:
    // `best` is the leader's score, and `age` counts rounds since the last change.
    Exploration(int n_available, double best, std::int64_t age, const RewardLevel& level,
                double exclusive_share)
        : n_available_(n_available),
          variance_(std::max(best * (1 - best) * level.dispersion(), kMinVariance)) {
        const double root_age = std::sqrt(static_cast<double>(1 + std::min(age, kMaxAge)));
        // Rare rewards would take too many draws to show a corner, so they get few.
        const double commonness = level.commonness();
        greed_ = kGreed * root_age * (1 + kExclusiveGreed * exclusive_share) /
                 (commonness * square(commonness));
        floor_ =
            std::max(kFloorShare * variance_, kQuietShare * (1 - level.dispersion()) / root_age);
    }

    // For any arm but the leader, which gets the rest. Never above an equal share. `trial` falls
    // from 1 to 0 as a newcomer is played.
    double probability(double gap, double trial) const {
        return std::max({variance_ / (variance_ + greed_ * gap), floor_, trial}) / n_available_;
    }

private:
    static constexpr double kGreed = 0.6;         // costs about the root of the rounds in regret
    static constexpr double kExclusiveGreed = 2;  // any arm then teaches about the others
    static constexpr double kFloorShare = 0.016;  // at most 0.4% of traffic, for ever
    static constexpr double kQuietShare = 0.4;    // rewards without noise still have corners
    static constexpr double kMinVariance = 1e-3;
    static constexpr std::int64_t kMaxAge = 100000;  // greed stops growing: the world may change

    double n_available_;
    // Of the leader's reward. It is small where the leader nearly always pays, so that no arm can
    // beat it by much, and where rewards are rare, so that gaps are small too.
    double variance_;
    double greed_ = 0;
    double floor_ = 0;
};

}  // namespace adaptive
NEURALBANDIT_END
