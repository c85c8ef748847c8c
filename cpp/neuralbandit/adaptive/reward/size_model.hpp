// How large a sparse reward is, given that there is one. Two linear models are taught by the
// responses alone, each with a logarithmic link:
//
//     size = the typical size × what the tail adds
//
// The first fits a low power of the size, which a heavy tail hardly disturbs, so a few orders show
// which arm's are larger. The second is a gamma regression of what is left, so the product is the
// mean whatever the tails. Its prior is narrow, since most arms scale all orders alike.
//
// Where sizes may be negative there is one model, and its link is the identity.
#pragma once

#include <functional>

#include "neuralbandit/adaptive/linear/linear_model.hpp"

namespace neuralbandit::adaptive {

class SizeModel {
public:
    using Workspace = std::array<LinearModel::Workspace, 2>;

    SizeModel(int n_arms, bool has_losses) {
        parts_.push_back({kSizeEffects});
        if (!has_losses) parts_.push_back({kTailEffects});
        forget_weights(n_arms);
    }
    // Keeps the noise.
    void forget_weights(int n_arms) {
        for (Part& part : parts_)
            part.linear = LinearModel(n_arms, kSizeVariance / square(kSizeEffects));
    }

    template <typename Visit>
    void for_each_linear(const Visit& visit) {
        for (Part& part : parts_) visit(part.linear);
    }

    void set_context(Workspace& work, const SparseRow& row) const {
        for (std::size_t i = 0; i < parts_.size(); ++i) parts_[i].linear.set_context(work[i], row);
    }
    // Before the link. `look` is LinearModel's forecast or its posterior.
    template <typename Look>
    Belief forecast(Workspace& work, Look look, int arm,
                    const EncodedDescription& description) const {
        Belief sum;
        for (std::size_t i = 0; i < parts_.size(); ++i) {
            const Belief belief = std::invoke(look, parts_[i].linear, work[i], arm, description);
            sum += {parts_[i].effects * belief.mean, square(parts_[i].effects) * belief.variance};
        }
        return sum;
    }
    // The variance is that of the upper side, which is the longer and the one to explore.
    Belief size_of(const Belief& forecast) const {
        if (has_losses()) return {1 + forecast.mean, forecast.variance};
        const double size = std::exp(forecast.mean);
        const double deviation = std::min(std::sqrt(forecast.variance), 1.0);
        return {size, square(size * (1 + 2 * deviation)) * forecast.variance};
    }

    // A decision's size has gone from one value to another, where 0 is no response.
    void learn(Workspace& work, int arm, const SparseRow& description, double before, double after,
               double weight) {
        const auto teach = [&](std::size_t i, const auto& residual) {
            Part& part = parts_[i];
            double mean = 0;
            part.linear.learn(work[i], arm, description, [&](const Belief& forecast) {
                mean = part.effects * forecast.mean;
                const auto of = [&](double size) { return size == 0 ? 0 : residual(size, mean); };
                part.noise += (square(of(after)) - part.noise) /
                              std::min(static_cast<double>(++part.count) + 8, kShortTime);
                part.noise = bounded(part.noise, 1e-3, kHuge);
                // Usual sizes that are all alike say little of a mean that the tail makes.
                const double noise = std::max(part.noise, parts_.back().noise / 2);
                const double slope = part.effects * weight / noise;
                return Observation{before == 0 ? slope * part.effects : 0,
                                   slope * (of(after) - of(before)), forecast.variance};
            });
            return mean;
        };
        if (has_losses()) {
            teach(0, [](double size, double mean) { return size - 1 - mean; });
            return;
        }
        const auto box_cox = [](double size, double mean) {
            return (std::pow(size / std::exp(mean), kSizePower) - 1) / kSizePower;
        };
        const double typical = teach(0, box_cox);
        // Less the first residual, or both parts would take up the same news.
        teach(1, [&](double size, double tail) {
            return size / std::exp(typical + tail) - 1 - box_cox(size, typical);
        });
    }

    // But for the linear models.
    void transfer(Archive& archive) {
        for (Part& part : parts_) {
            archive.count(part.count);
            archive.value(part.noise, 1e-3, kMaxSum);
        }
    }

private:
    struct Part {
        double effects;  // on the size, for each unit of the linear model's forecast
        LinearModel linear = LinearModel();
        std::int64_t count = 0;
        double noise = 1;  // the variance of a residual
    };

    bool has_losses() const { return parts_.size() == 1; }

    std::vector<Part> parts_;
};

}  // namespace neuralbandit::adaptive
