#include "neuralbandit/adaptive/linear/prior.hpp"

#include "neuralbandit/adaptive/tuning.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

using Grid = Evidence::Grid;

constexpr float kMinVariance = 1e-6F;
constexpr float kMaxVariance = 20;
constexpr double kMaxMemory = 300;  // in features

Grid log_variances() { return Grid::LinSpaced(std::log(kMinVariance), std::log(kMaxVariance)); }

const Grid& variances() {
    static const Grid grid = log_variances().exp();
    return grid;
}

}  // namespace

void Evidence::add(Measurement measurement) {
    const Grid share = 1 / (1 + variances() * measurement.mass);
    // Of the two forms of this term, the one that does not cancel when the mass is large.
    const float surprise = measurement.moment * measurement.moment / (measurement.mass + 1e-12F);
    fit_ += share.log() - surprise * share;
    mass_ += measurement.mass * share;
    moment_ += measurement.moment * share;
}

void Evidence::transfer(Archive& archive) {
    for (Grid* grid : {&fit_, &mass_, &moment_}) archive.values(*grid);
    archive.require((mass_ >= 0).all());
}

void PriorFamily::expect(double variance) {
    expected_ = variance;
    typical_ = static_cast<float>(bounded(variance * std::exp(shift_), kMinVariance, kMaxVariance));
}

Grid PriorFamily::posterior(const Evidence& evidence, double mean_variance, Belief& prior) const {
    const auto spread = static_cast<float>(kPriorSpread);
    const Grid distance = (log_variances() - std::log(typical_)) / spread + spread / 2;
    const Grid share = 1 / (1 + static_cast<float>(mean_variance) * evidence.mass_);
    const Grid means = static_cast<float>(mean_variance) * share * evidence.moment_;
    const Grid fit = evidence.fit_ + share.log() + means * evidence.moment_ - distance.square();
    Grid chances = ((fit - fit.maxCoeff()) / 2).max(-50.0F).exp();
    chances /= chances.sum();
    const Grid tilted = chances * (tilt_ * log_variances()).exp();
    prior = {bounded((chances * means).sum(), -kMaxLogOdds, kMaxLogOdds),
             bounded((tilted * variances()).sum() / tilted.sum(), kMinVariance, kMaxVariance)};
    return chances;
}

Belief PriorFamily::fit(const Evidence& evidence, double mean_variance) const {
    Belief prior;
    posterior(evidence, mean_variance, prior);
    return prior;
}

// A stochastic Newton step on the marginal likelihood of the family, under a normal prior.
Belief PriorFamily::learn(const Evidence& evidence, double mean_variance, double n_features) {
    Belief prior;
    const Grid chances = posterior(evidence, mean_variance, prior);
    const double spread = square(kPriorSpread);
    const Grid distance = log_variances() - static_cast<float>(std::log(typical_) - spread / 2);
    const double pull = (chances * distance).sum();
    const double doubt = (chances * distance.square()).sum() - square(pull);
    const double memory = bounded(n_features, 2, kMaxMemory);
    const double anchor = spread / (square(kFamilySpread) * std::max(n_features, 1.0));
    certainty_ += (bounded(1 - doubt / spread, 0, 1) - certainty_) / memory;
    const double step = (pull - anchor * shift_) / (2 * memory * (certainty_ + anchor) + 4);
    shift_ = bounded(shift_ + step, -narrower_, wider_);
    expect(expected_);
    return prior;
}

void PriorFamily::transfer(Archive& archive) {
    archive.value(expected_, 0, kMaxSum);
    archive.value(shift_, -kMaxShift, kMaxShift);
    archive.value(certainty_, 0, 1);
    archive.value(typical_, kMinVariance, kMaxVariance);
}

}  // namespace adaptive
NEURALBANDIT_END
