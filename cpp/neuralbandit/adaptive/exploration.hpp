// From optimistic scores to probabilities. Arms that nearly tie with the leader share its traffic,
// by inverse gap weighting (Foster and Krishnamurthy, 2021); every arm keeps a floor; and a
// newcomer gets a trial.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "neuralbandit/adaptive/maths.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

constexpr double kGreed = 100;
constexpr double kFloorShare = 0.016;

class Exploration {
public:
    // `variance` is that of the leader's reward. It is small where the leader nearly always pays,
    // so that no arm can beat it by much, and where rewards are rare, so that gaps are small too.
    Exploration(int n_available, double variance, std::int64_t age)
        : n_available_(n_available),
          variance_(std::max(variance, kMinVariance)),
          greed_(kGreed *
                 std::sqrt(n_available_ * static_cast<double>(1 + std::min(age, kMaxAge)))) {}

    // For any arm but the leader, which gets the rest. Never above an equal share. `trial` falls
    // from 1 to 0 as a newcomer is played.
    double probability(double gap, double trial) const {
        const double least = std::max(kFloorShare * variance_, trial) / n_available_;
        return std::max(variance_ / (n_available_ * variance_ + greed_ * gap), least);
    }

private:
    static constexpr double kMinVariance = 1e-3;
    static constexpr std::int64_t kMaxAge = 100000;  // greed stops growing: the world may change

    double n_available_;
    double variance_;
    double greed_;
};

}  // namespace adaptive
NEURALBANDIT_END
