#pragma once

#include <algorithm>
#include <cmath>

#include "neuralbandit/base/archive.hpp"

namespace neuralbandit::adaptive {

constexpr double kMaxLogOdds = 15;
// Guards for floats, whose squares must neither vanish nor overflow.
constexpr float kTiny = 1e-12F;
constexpr float kHuge = 1e12F;
// Of a reward or of a scale's factor, so that sums and squares of them stay finite.
constexpr double kLargest = 1e100;

// The version of the saved state that the second release wrote.
constexpr std::uint32_t kUnitRewardVersion = 1;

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

inline double within_reach(double chance) {
    return bounded(chance, logistic(-kMaxLogOdds), logistic(kMaxLogOdds));
}

// The chance whose odds are `lift` times as high.
inline double lifted(double chance, double lift) {
    return lift * chance / (1 + (lift - 1) * chance);
}

// So many successes in so many trials, which need not be whole. A late success has no trial of its
// own. Dividing both by the dispersion gives the quasi-likelihood of a reward between 0 and 1.
struct Response {
    double successes = 0;
    double trials = 1;

    Response operator*(double weight) const { return {weight * successes, weight * trials}; }
    Response operator-(Response other) const {
        return {successes - other.successes, trials - other.trials};
    }

    // The slope and the curvature of the log likelihood, in the log odds.
    double error(double chance) const { return successes - trials * chance; }
    double information(double chance) const { return trials * chance * (1 - chance); }
    // The mean of the curvatures at the forecast and at the response, so that no step overshoots.
    double curvature(double chance) const {
        return std::max(trials * chance + successes * (1 - 2 * chance), 0.0) / 2;
    }

    // How much likelier it is under one chance than under another.
    double likelihood_ratio(double one, double other) const {
        const double hit = one / other;
        const double miss = (1 - one) / (1 - other);
        if (trials == 1 && successes == 0) return miss;
        if (successes == 1 && (trials == 0 || trials == 1)) return trials == 1 ? hit : hit / miss;
        const double evidence = successes * std::log(hit) + (trials - successes) * std::log(miss);
        return std::exp(bounded(evidence, -3, 3));  // other rewards may have outliers
    }
};

// A normal belief about some log odds.
struct Belief {
    double mean = 0;
    double variance = 0;

    Belief& operator+=(const Belief& other) {
        mean += other.mean;
        variance += other.variance;
        return *this;
    }

    // One Kalman step, where `chance` is the forecast at the mean.
    void learn(Response response, double chance, double other_variance = 0) {
        const double information = response.information(chance);
        const double gain = variance / (1 + information * (variance + other_variance));
        mean = bounded(mean + bounded(gain * response.error(chance), -2, 2), -kMaxLogOdds,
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

}  // namespace neuralbandit::adaptive
