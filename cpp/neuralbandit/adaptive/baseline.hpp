// What numbers in the context do to all arms alike, beyond a straight line: each has a
// piecewise-linear curve in the log odds, and another in the logarithm of the noise. It serves
// rewards other than 0 and 1, on which such a number, as past spending on revenue, can have many
// times the effect of the arms. Without it they would share out the curve, and so seem to differ.
#pragma once

#include <vector>

#include "neuralbandit/adaptive/linear/linear_model.hpp"

namespace neuralbandit::adaptive {

class Baseline {
public:
    struct Value {
        double shift = 0;
        double noise = 1;  // a factor on the dispersion
    };

    bool is_in_use() const { return is_curved() || is_uneven(); }

    Value at(const SparseRow& row) const {
        if (!is_in_use()) return {};
        const Knot sum = sum_at(row);
        return {is_curved() ? sum.shift : 0, noise_of(sum)};
    }

    // `forecast` has at(row) in it, and `dispersion` has not.
    void learn(const SparseRow& row, const Belief& forecast, Response response, double dispersion) {
        const Knot sum = sum_at(row);
        const double chance = logistic(forecast.mean);
        const double slope = chance * (1 - chance);
        const double precision = slope / (dispersion * noise_of(sum));
        const double error = response.error(chance) / slope;
        const double residual = error - (is_curved() ? 0 : response.trials * sum.shift);
        evidence_ += precision * sum.shift * (residual + response.trials * sum.shift / 2) -
                     evidence_ / kLongTime;

        // Logarithms, so that a heavy tail does not make the noise seem uneven.
        const double log_square = std::log(square(error) * slope / dispersion + 1e-3);
        rounds_ = std::min(rounds_ + response.trials, kShortTime);
        const double rate = response.trials / std::max(rounds_, 1.0);
        log_square_ += rate * (log_square - log_square_);
        mean_slope_ += rate * (slope - mean_slope_);
        mean_noise_ += rate * slope / mean_slope_ * (std::exp(sum.log_noise) - mean_noise_);
        const double surprise = response.trials * (log_square - log_square_ - sum.log_noise);

        // A Kalman step, with variances in units of the noise.
        const double rounds = observe_log_odds({forecast.mean, 0}, response).weight / slope;
        double prior = 0;
        for_each_knot(row, [&](Knot& /*knot*/, double part) { prior += part * kCurvePrior; });
        double variance = 1 + precision * forecast.variance;
        for_each_knot(row, [&](Knot& knot, double part) {
            variance += rounds * square(part) / (prior + knot.rounds);
        });
        for_each_knot(row, [&](Knot& knot, double part) {
            const double gain = part / (prior + knot.rounds) / variance;
            knot.shift = bounded(knot.shift + gain * residual, -kMaxLogOdds, kMaxLogOdds);
            knot.log_noise = bounded(knot.log_noise + gain * surprise, -kMaxLogOdds, kMaxLogOdds);
            knot.rounds = std::min(knot.rounds + rounds * square(part) / variance, kLongTime);
        });
    }

    void forget_feature(int place) {
        if (place < static_cast<int>(curves_.size())) curves_[place] = {};
    }

    void transfer(Archive& archive) {
        for (double* sum : {&evidence_, &log_square_}) archive.real(*sum);
        archive.value(rounds_, 0, kShortTime);
        for (double* mean : {&mean_slope_, &mean_noise_}) archive.value(*mean, kTiny, kMaxSum);
        curves_.resize(archive.length(curves_.size(), kMaxJoint, sizeof(Curve)));
        for (Curve& curve : curves_) {
            for (Knot& knot : curve) {
                for (double* logarithm : {&knot.shift, &knot.log_noise})
                    archive.value(*logarithm, -kMaxLogOdds, kMaxLogOdds);
                archive.value(knot.rounds, 0, kLongTime);
            }
        }
    }

private:
    struct Knot {
        double shift = 0;
        double log_noise = 0;
        double rounds = 0;
    };
    using Curve = std::array<Knot, 22>;  // two to a unit, over the range of compress()

    // The curves also follow the arms' luck, so they count only once they clearly matter.
    bool is_curved() const { return evidence_ > kCurveEvidence; }
    bool is_uneven() const { return mean_noise_ > kUnevenNoise; }
    double noise_of(const Knot& sum) const {
        return std::max(std::exp(sum.log_noise) / mean_noise_, 0.02);
    }

    // Calls visit(place, the knot below, the share of the way to the next) for each number.
    template <typename Visit>
    static void locate(const SparseRow& row, const Visit& visit) {
        for (int i = 0; i < row.size; ++i) {
            if (row.indices[i] >= kMaxJoint || row.values[i] == 1) continue;
            const double position = 2 * (row.values[i] + 5.0);
            const auto below = static_cast<int>(position);
            visit(static_cast<std::size_t>(row.indices[i]), below, position - below);
        }
    }

    template <typename Visit>
    void for_each_knot(const SparseRow& row, const Visit& visit) {
        locate(row, [&](std::size_t place, int below, double share) {
            if (place >= curves_.size()) curves_.resize(place + 1);
            visit(curves_[place][below], 1 - share);
            visit(curves_[place][below + 1], share);
        });
    }

    Knot sum_at(const SparseRow& row) const {
        Knot sum;
        locate(row, [&](std::size_t place, int below, double share) {
            if (place >= curves_.size()) return;
            const Knot& low = curves_[place][below];
            const Knot& high = curves_[place][below + 1];
            sum.shift += low.shift + share * (high.shift - low.shift);
            sum.log_noise += low.log_noise + share * (high.log_noise - low.log_noise);
        });
        return {bounded(sum.shift, -kMaxLogOdds, kMaxLogOdds),
                bounded(sum.log_noise, -kMaxLogOdds, kMaxLogOdds)};
    }

    std::vector<Curve> curves_;  // by place
    double evidence_ = 0;        // in nats, that the shifts forecast better than none
    // Means over the latest rounds.
    double rounds_ = 0;
    double log_square_ = 0;  // of the standardised errors
    double mean_slope_ = 0.25;
    double mean_noise_ = 1;  // weighted by the slope, as the dispersion is
};

}  // namespace neuralbandit::adaptive
