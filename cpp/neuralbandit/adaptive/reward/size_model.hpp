// How large a sparse reward is, given that there is one. Two linear models are taught by the
// responses alone, each with a logarithmic link:
//
//     size = the typical size × what the tail adds
//
// The first fits the logarithm of the size, which a heavy tail hardly disturbs, so a few orders
// show which arm's are larger. The second is a gamma regression of what is left, so the product is
// the mean whatever the tails. Its prior is narrower, since most arms scale all orders alike.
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
        parts_.push_back({LinearModel(n_arms, kSizeVariance, kSizeEffects)});
        if (!has_losses)
            parts_.push_back(
                {LinearModel(n_arms, kTailShare * kSizeVariance, kTailShare * kSizeEffects)});
    }

    // Starts from what these sizes are like together. Else, when they are learnt in turn, those
    // that came before any large one would count for too much.
    void expect(const std::vector<double>& sizes) {
        if (sizes.empty()) return;
        const auto count = static_cast<double>(sizes.size());
        const auto mean_of = [&](const auto& of) {
            double total = 0;
            for (const double size : sizes) total += of(size);
            return total / count;
        };
        const auto start = [&](Part& part, double centre, const auto& fit) {
            part.count = static_cast<std::int64_t>(sizes.size());
            const double noise = mean_of([&](double size) { return square(fit(size).residual); });
            part.noise = (noise * count + 8) / (count + 8);
            part.linear.expect(
                {bounded(centre, -kMaxLogOdds, kMaxLogOdds), bounded(part.noise / count, 1e-3, 1)});
        };
        const double mean = mean_of([](double size) { return size; });
        if (has_losses())
            return start(parts_[0], mean - 1,
                         [&](double size) { return fit_signed(size, mean - 1); });
        double typical = std::log(mean);
        for (int step = 0; step < 10; ++step)
            typical += mean_of([&](double size) { return fit_typical(size, typical).residual; });
        const double tail = std::log(mean) - typical;
        start(parts_[0], typical, [&](double size) { return fit_typical(size, typical); });
        start(parts_[1], tail, [&](double size) { return fit_tail(size, typical, tail); });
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
        for (std::size_t i = 0; i < parts_.size(); ++i)
            sum += std::invoke(look, parts_[i].linear, work[i], arm, description);
        return sum;
    }
    // The variance is that of the upper side, which is the longer and the one to explore.
    Belief size_of(const Belief& forecast) const {
        if (has_losses()) return {1 + forecast.mean, forecast.variance};
        const double size = std::exp(std::min(forecast.mean, kMaxLogOdds));
        const double deviation = std::min(std::sqrt(forecast.variance), 1.0);
        return {size, square(size * (1 + 2 * deviation)) * forecast.variance};
    }

    // A decision's size has gone from one value to another, where 0 is no response.
    // `first_forecast` is set at its first, and must be given again.
    void learn(Workspace& work, int arm, const SparseRow& description, double before, double after,
               double weight, float& first_forecast) {
        const double now = forecast(work, &LinearModel::forecast, arm, {description, {}}).mean;
        if (before == 0) first_forecast = static_cast<float>(now);
        const auto teach = [&](std::size_t i, const auto& fit) {
            Part& part = parts_[i];
            part.linear.learn(work[i], arm, description, [&](const Belief& forecast) {
                const Fit was = before == 0 ? Fit{} : fit(before, forecast.mean);
                const Fit is = fit(after, forecast.mean);
                part.noise += (square(is.residual) - part.noise) /
                              std::min(static_cast<double>(++part.count) + 8, kShortTime);
                part.noise = bounded(part.noise, 1e-3, kHuge);
                // Usual sizes that are all alike say little of a mean that the tail makes.
                const double precision = weight / std::max(part.noise, parts_.back().noise / 2);
                return Observation{precision * std::max(is.curvature - was.curvature, 0.0),
                                   precision * (is.residual - was.residual), forecast.variance};
            });
        };
        if (has_losses()) return teach(0, fit_signed);
        if (after >= before) teach(0, fit_typical);
        const double typical = parts_[0].linear.forecast(work[0], arm, {description, {}}).mean;
        teach(1, [&](double size, double tail) {
            if (size >= before) return fit_tail(size, typical, tail);
            // A refund goes to the tail alone, and takes back no more than its order gave. Else
            // each would make the next count for more.
            Fit fit = fit_tail(before, typical, tail);
            fit.residual -= (before - size) / std::exp(std::max<double>(now, first_forecast));
            return fit;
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
        LinearModel linear;
        std::int64_t count = 0;
        double noise = 1;  // the variance of a residual
    };
    struct Fit {
        double residual = 0;
        double curvature = 0;
    };

    static Fit fit_signed(double size, double mean) { return {size - 1 - mean, 1}; }
    // A shifted logarithm, so that neither a huge order nor a refunded one counts for much.
    static Fit fit_typical(double size, double typical) {
        return {2 * std::log((size / std::exp(typical) + 1) / 2), 1};
    }
    // Less the typical size's residual, or both parts would take up the same news. The curvature
    // is the mean of those at the forecast and at the size, so that no step overshoots.
    static Fit fit_tail(double size, double typical, double tail) {
        const double ratio = size / std::exp(typical + tail);
        return {ratio - 1 - fit_typical(size, typical).residual, (ratio + 1) / 2};
    }
    bool has_losses() const { return parts_.size() == 1; }

    std::vector<Part> parts_;
};

}  // namespace neuralbandit::adaptive
