#include "neuralbandit/adaptive/baseline.hpp"

#include <numeric>

#include "neuralbandit/adaptive/linear/joint_weights.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

namespace {

// Its pairs with lower places, and then its knots: two to a unit, over the range of compress().
constexpr int kTermsAPlace = kMaxJoint + 22;

float log_bounded(double value) {
    return static_cast<float>(bounded(value, -kMaxLogOdds, kMaxLogOdds));
}

}  // namespace

void Baseline::encode(const SparseRow& row, SparseBatch& terms) {
    std::array<int, 8> categories{};  // more would make too many pairs to learn
    std::size_t n_categories = 0;
    RowWriter writer = terms.open_row(3 * kMaxJoint);
    for (int i = 0; i < row.size; ++i) {
        const int place = row.indices[i];
        if (place == 0 || place >= kMaxJoint) continue;
        if (row.values[i] != 1) {
            const float position = 2 * (row.values[i] + 5);
            const int below = place * kTermsAPlace + kMaxJoint + static_cast<int>(position);
            const float fraction = position - std::floor(position);
            writer.add(below, 1 - fraction);
            writer.add(below + 1, fraction);
        } else if (n_categories < categories.size()) {
            for (std::size_t other = 0; other < n_categories; ++other) {
                const auto [low, high] = std::minmax(place, categories[other]);
                writer.add(high * kTermsAPlace + low, 1);
            }
            categories[n_categories++] = place;
        }
    }
    terms.close_row(writer);
}

bool Baseline::is_in_use() const { return shifts() || mean_noise_ > kUnevenNoise; }

// Whether or not it is in use.
Baseline::Value Baseline::value_at(const SparseRow& terms) const {
    auto shift = static_cast<float>(-mean_shift_);
    float log_noise = 0;
    for (int i = 0; i < terms.size; ++i) {
        if (terms.indices[i] >= static_cast<int>(terms_.size())) continue;
        shift += terms.values[i] * terms_[terms.indices[i]].shift;
        log_noise += terms.values[i] * terms_[terms.indices[i]].log_noise;
    }
    if (log_noise == 0) return {log_bounded(shift), 1};
    return {log_bounded(shift), std::max(std::exp(log_bounded(log_noise)) / mean_noise_, 0.02)};
}

Baseline::Value Baseline::at(const SparseRow& terms) const {
    if (terms.size == 0 || !is_in_use()) return {};
    const Value value = value_at(terms);
    return {shifts() ? value.shift : 0, value.noise};
}

// Returns the error of the terms' log noise. In logarithms, a heavy tail does not seem uneven.
double Baseline::learn_noise(double square_error, double noise, double rate, double trials) {
    const double relative = noise * mean_noise_;
    const double log_square = std::log(square_error + 1e-3);
    log_square_ += trials / rounds_ * (log_square - log_square_);
    mean_noise_ = bounded(mean_noise_ + rate * (relative - mean_noise_), kTiny, kHuge);
    return trials * (log_square - log_square_ - std::log(relative));
}

void Baseline::learn(const SparseRow& terms, const Belief& forecast, Response response,
                     double dispersion) {
    if (terms.size == 0) return;
    const auto [shift, noise] = value_at(terms);
    const double chance = logistic(forecast.mean);
    const double slope = chance * (1 - chance);
    const double precision = slope / std::min(dispersion * noise, 1.0);
    const double error = response.error(chance) / slope;
    const double residual = error - (shifts() ? 0 : response.trials * shift);
    evidence_ +=
        precision * shift * (residual + response.trials * shift / 2) - evidence_ / kLongTime;
    rounds_ = std::min(rounds_ + response.trials, kShortTime);
    mean_slope_ += response.trials / rounds_ * (slope - mean_slope_);
    const double rate = response.trials / rounds_ * slope / mean_slope_;
    mean_shift_ += rate * shift;
    const double square_error = square(error) * slope / dispersion;
    const double surprise =
        dispersion < 1 ? learn_noise(square_error, noise, rate, response.trials) : 0;

    // A Kalman step, in which the terms are independent.
    const int last = *std::max_element(terms.indices, terms.indices + terms.size);
    if (last >= static_cast<int>(terms_.size())) terms_.resize(last + 1);
    const double weight = precision * response.curvature(chance) / slope;
    const double prior = std::accumulate(terms.values, terms.values + terms.size, 0.0F) *
                         std::max(kBaselineRounds * precision, 1 / kFeatureVariance);
    std::array<double, std::size_t{3} * kMaxJoint> gains;  // NOLINT(*-member-init)
    double variance = 1 + precision * forecast.variance;
    for (int i = 0; i < terms.size; ++i) {
        gains[i] = terms.values[i] / (prior + terms_[terms.indices[i]].mass);
        variance += weight * terms.values[i] * gains[i];
    }
    const double share = 1 / variance;
    for (int i = 0; i < terms.size; ++i) {
        Term& term = terms_[terms.indices[i]];
        term.shift = log_bounded(term.shift + share * precision * residual * gains[i]);
        term.log_noise = log_bounded(term.log_noise + share * precision * surprise * gains[i]);
        term.mass += static_cast<float>(share * weight * square(terms.values[i]));
    }
}

void Baseline::forget_feature(int place) {
    for (int index = 0; place < kMaxJoint && index < static_cast<int>(terms_.size()); ++index) {
        if (index / kTermsAPlace == place || index % kTermsAPlace == place) terms_[index] = {};
    }
}

void Baseline::transfer(Archive& archive) {
    for (double* sum : {&evidence_, &log_square_, &mean_shift_}) archive.real(*sum);
    archive.value(rounds_, 1, kShortTime);
    for (double* mean : {&mean_slope_, &mean_noise_}) archive.value(*mean, kTiny, kHuge);
    if (archive.is_snapshot() && !is_in_use()) return;
    terms_.resize(archive.length(terms_.size(), kMaxJoint * kTermsAPlace, sizeof(Term)));
    for (Term& term : terms_) {
        for (float* logarithm : {&term.shift, &term.log_noise})
            archive.value(*logarithm, -kMaxLogOdds, kMaxLogOdds);
        archive.value(term.mass, 0, kMaxSum);
    }
}

}  // namespace neuralbandit::adaptive
