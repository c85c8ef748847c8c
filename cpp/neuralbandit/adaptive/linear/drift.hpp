// How fast the weights wander, found from the data. If a forecast's error tends to go the way that
// the forecast has lately been moving, the weights lag, and the rate rises; if against, it falls.
#pragma once

#include <cstdint>

#include "neuralbandit/adaptive/linear/joint_weights.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

class Drift {
public:
    std::int64_t round() const { return round_; }
    // The share of its prior variance by which a weight has wandered since that round.
    float since(std::int64_t round) const {
        return rate_ * static_cast<float>(std::max<std::int64_t>(round_ - round, 0));
    }
    double rate() const { return rate_; }

    void learn(double trend, const Observation& observation) {
        ++round_;
        if (observation.is_stale) return;
        const double share = 1 / (1 + observation.weight * observation.variance);
        information_ += share * observation.weight * trend * trend - information_ / kLongTime;
        information_ = bounded(information_, 0, kMaxSum);
        const double evidence = share * observation.error * trend / std::sqrt(information_ + 4);
        excess_ = bounded(excess_ + kDriftStep * (evidence - 1 / kLongTime), 0, kMaxExcess);
        if (round_ % 16 == 0) rate_ = static_cast<float>(kLeastDrift * std::exp(excess_));
    }

    // A sudden change has been found, which accounts for what looked like wandering.
    void calm() {
        excess_ = 0;
        rate_ = static_cast<float>(kLeastDrift);
    }

    void transfer(Archive& archive) {
        archive.count(round_);
        archive.value(excess_, 0, kMaxExcess);
        archive.value(information_, 0, kMaxSum);
        archive.value(rate_, 0, 1);
    }

private:
    static constexpr double kMaxExcess = 9;

    std::int64_t round_ = 0;
    double excess_ = 0;  // the logarithm of the rate over the least
    double information_ = 0;
    float rate_ = static_cast<float>(kLeastDrift);
};

}  // namespace neuralbandit::adaptive
