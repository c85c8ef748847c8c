// How large a sparse reward is, given that there is one: a second linear model, taught by the
// responses alone. Its link is the logarithm, with a gamma law's variance, so that it estimates
// means whatever the tails. Where sizes may be negative it is the identity.
#pragma once

#include "neuralbandit/adaptive/linear/linear_model.hpp"

namespace neuralbandit::adaptive {

class SizeModel {
public:
    SizeModel(int n_arms, bool has_losses)
        : linear(n_arms, kSizeVariance / square(kSizeEffects)), has_losses_(has_losses) {}

    // From the linear model's forecast to the size's.
    Belief size_of(const Belief& forecast) const {
        const double change = kSizeEffects * forecast.mean;
        const double size = has_losses_ ? 1 + change : std::exp(change);
        return {size, square(kSizeEffects * (has_losses_ ? 1 : size)) * forecast.variance};
    }

    // The response holds the size in place of successes.
    void learn(LinearModel::Workspace& work, int arm, const SparseRow& description, Response sizes,
               double weight) {
        linear.learn(work, arm, description, [&](const Belief& forecast) {
            const double size = size_of(forecast).mean;
            const double residual = sizes.error(size) / (has_losses_ ? 1 : size);
            // A forecast that is much too small gives a huge residual, so it counts for less.
            const double trust = has_losses_ ? 1 : std::min(2 * size, 1.0);
            noise_ += trust * (square(residual) - noise_) /
                      std::min(static_cast<double>(++count_) + 8, kShortTime);
            noise_ = bounded(noise_, 1e-3, kHuge);
            const double slope = kSizeEffects * trust * weight / noise_;
            return Observation{slope * kSizeEffects * sizes.trials, slope * residual,
                               forecast.variance};
        });
    }

    void transfer(Archive& archive) {
        archive.count(count_);
        archive.value(noise_, 1e-3, kMaxSum);
    }

    LinearModel linear;

private:
    bool has_losses_;
    std::int64_t count_ = 0;
    double noise_ = 1;  // the variance of a size; with the logarithm, over its mean's square
};

}  // namespace neuralbandit::adaptive
