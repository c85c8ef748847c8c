#pragma once

#include <algorithm>
#include <cmath>

#include "neuralbandit/base/archive.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

constexpr double kMaxLogOdds = 15;

// Unlike std::clamp, this turns NaN into `low`.
inline double bounded(double x, double low, double high) {
    if (x > high) return high;
    return x > low ? x : low;
}

inline double square(double x) { return x * x; }
inline double logit(double p) { return std::log(p / (1 - p)); }
// Never 0 or 1.
inline double logistic(double z) {
    return 1 / (1 + std::exp(-bounded(z, -kMaxLogOdds, kMaxLogOdds)));
}

// The chance whose odds are `lift` times as high.
inline double lifted(double chance, double lift) {
    return lift * chance / (1 + (lift - 1) * chance);
}

// How much likelier a reward is under one forecast than under another. Rewards between 0 and 1
// count as that share of a click, and for more the less dispersed they are (quasi-likelihood).
inline double likelihood_ratio(double reward, double one, double other, double dispersion) {
    const double hit = one / other;
    const double miss = (1 - one) / (1 - other);
    if (dispersion == 1 && (reward == 0 || reward == 1)) return reward == 0 ? miss : hit;
    const double evidence = reward * std::log(hit) + (1 - reward) * std::log(miss);
    return std::exp(bounded(evidence / dispersion, -3, 3));  // such rewards may have outliers
}

// A normal belief about some log odds.
struct Belief {
    double mean = 0;
    double variance = 0;

    Belief& operator+=(const Belief& other) {
        mean += other.mean;
        variance += other.variance;
        return *this;
    }

    // One Kalman step, where `forecast` is the expected reward at the mean.
    void learn(double reward, double forecast, double weight, double other_variance = 0) {
        const double information = weight * forecast * (1 - forecast);
        const double gain = variance / (1 + information * (variance + other_variance));
        mean = bounded(mean + bounded(gain * weight * (reward - forecast), -2, 2), -kMaxLogOdds,
                       kMaxLogOdds);
        variance -= gain * information * variance;
    }

    // The belief that is `other` with this chance, and otherwise this one.
    void mix(const Belief& other, double chance) {
        const double gap = other.mean - mean;
        variance += chance * (other.variance - variance + (1 - chance) * gap * gap);
        mean += chance * gap;
    }

    void transfer(Archive& archive) {
        archive.value(mean, -2 * kMaxLogOdds, 2 * kMaxLogOdds);
        archive.value(variance, 0, square(4 * kMaxLogOdds));
    }
};

}  // namespace adaptive
NEURALBANDIT_END
