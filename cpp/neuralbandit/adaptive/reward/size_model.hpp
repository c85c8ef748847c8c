// How large a sparse reward is, given that there is one: a second linear model, taught by the
// responses alone. Its link is the logarithm, with a gamma law's variance, so that it estimates
// means whatever the tails. Where sizes may be negative it is the identity.
#pragma once

#include "neuralbandit/adaptive/linear/linear_model.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class SizeModel {
public:
    SizeModel(int n_arms, bool has_losses) : linear(n_arms), has_losses_(has_losses) {}

    // From the linear model's forecast to the size's.
    Belief size_of(const Belief& forecast) const {
        if (has_losses_) return forecast;
        const double size = std::exp(forecast.mean);
        return {size, square(size) * forecast.variance};
    }

    // The response holds the size in place of successes.
    void learn(LinearModel::Workspace& work, int arm, const SparseRow& description, Response sizes,
               double weight) {
        linear.learn(work, arm, description, [&](const Belief& forecast) {
            const double size = size_of(forecast).mean;
            const double residual = sizes.error(size) / (has_losses_ ? 1 : size);
            // The first forecasts are poor, which is no noise of the sizes.
            const double noise = std::min(square(residual), kMaxLogOdds * (noise_ + 1));
            noise_ += (noise / (1 + forecast.variance / noise_) - noise_) /
                      std::min(static_cast<double>(++count_) + 2, kShortMemory);
            noise_ = std::max(noise_, 1e-3);
            const double precision = weight * sizes.trials / noise_;
            double error = weight * residual / noise_;
            if (!has_losses_ && residual > 0)  // a step must not pass the size itself
                error = std::min(error, std::log1p(residual) * (precision + 1 / forecast.variance));
            return Observation{precision, error, forecast.variance};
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

}  // namespace adaptive
NEURALBANDIT_END
