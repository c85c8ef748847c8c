#include "neuralbandit/nn/projection.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "neuralbandit/nn/packet.hpp"

namespace neuralbandit {

namespace {

// The random start weighs as much as so many vectors.
constexpr double kStartingWeight = 8;
// The subspace is tracked in every round at first, and then in ever fewer.
constexpr std::int64_t kRoundsPerStride = 512;
constexpr std::int64_t kMaxStride = 16;
// Averages remember about the later half of the tracked rounds, up to this many.
constexpr double kMaxMemory = 10000;
// A regression's prior weighs as much as this many rounds for each element, and its memory lasts
// for this many: long, since a rare click says little.
constexpr double kPriorRoundsPerElement = 4;
constexpr double kMaxRoundsPerElement = 200;
// The map in use is renewed after an eighth more vectors, within these bounds.
constexpr std::int64_t kMinRenewalGap = 8;
constexpr std::int64_t kMaxRenewalGap = 4096;
constexpr float kMaxDeviations = 10;    // of an output, and of a vector's root mean square
constexpr float kMaxSquarable = 1e17F;  // kMaxLength such squares fit a float
constexpr float kTinyVariance = 1e-30F;

void add_scaled(float* to, const float* from, double factor, int width) {
    const Packet scale = broadcast(static_cast<float>(factor));
    for (int i = 0; i < width; i += kLanes)
        store(to + i, simd::pmadd(scale, load(from + i), load(to + i)));
}

// One over the typical size of an element's deviations. Unlike the standard deviation, it does not
// magnify an element for being seldom set.
float inverse_spread(float mean_deviation, float variance) {
    return mean_deviation / (variance + kTinyVariance);
}

}  // namespace

float dot_product(const float* a, const float* b, int padded_length) {
    std::array<Packet, 4> sums{broadcast(0), broadcast(0), broadcast(0), broadcast(0)};
    for (int i = 0; i < padded_length;) {
        for (Packet& sum : sums) {
            sum = simd::pmadd(load(a + i), load(b + i), sum);
            i += kLanes;
        }
    }
    return simd::predux(simd::padd(simd::padd(sums[0], sums[1]), simd::padd(sums[2], sums[3])));
}

Projection::Projection(int length, std::uint64_t seed)
    : length_(length),
      next_renewal_(kMinRenewalGap),
      means_(width()),
      mean_deviations_(width()),
      variances_(width()),
      weights_(static_cast<std::size_t>(kComponents) * width()),
      inverse_covariance_(kComponents * kComponents),
      standardised_(width()) {
    const float size = 1 / std::sqrt(static_cast<float>(length));
    for (int k = 0; k < kComponents; ++k) {
        inverse_covariance_[k * kComponents + k] = 1 / kStartingWeight;
        for (int i = 0; i < length; ++i) row(k)[i] = scramble(++seed) % 2 == 0 ? size : -size;
    }
}

void Projection::apply(const float* vector, float* outputs) const {
    const float* weights = map_.data();
    for (int k = 0; k < n_outputs(); ++k, weights += width()) {
        const float output = dot_product(weights, vector, width()) - offsets_[k];
        outputs[k] = std::isnan(output) ? 0 : std::clamp(output, -kMaxDeviations, kMaxDeviations);
    }
}

bool Projection::learn(const float* vector, int group, double reward, double exposure) {
    if (n_vectors_ == 0) {
        std::copy_n(vector, width(), means_.begin());
        n_vectors_ = 1;
    }
    if (n_vectors_ == 1 && std::equal(means_.begin(), means_.end(), vector)) return false;
    const std::int64_t stride = std::min(1 + n_vectors_ / kRoundsPerStride, kMaxStride);
    const bool is_tracked = exposure > 0 && ++n_vectors_ % stride == 0;
    n_tracked_ += is_tracked;
    const double rate = std::max(2 / (static_cast<double>(n_tracked_) + 3), 1 / kMaxMemory);
    if (is_tracked) update_moments(vector, static_cast<float>(rate));
    standardise(vector);
    const double squared_norm = dot_product(standardised_.data(), standardised_.data(), width());
    if (squared_norm > 0) {
        if (is_tracked) track_subspace(squared_norm, rate);
        regress(group % kMaxGroups, reward, exposure, squared_norm);
    }
    if (n_vectors_ < next_renewal_) return false;
    renew();
    return true;
}

// Fills standardised_. One absurd vector must not outweigh all others, so it is shrunk, by the
// factor returned.
float Projection::standardise(const float* vector) {
    for (int i = 0; i < length_; ++i) {
        const float scaled =
            (vector[i] - means_[i]) * inverse_spread(mean_deviations_[i], variances_[i]);
        standardised_[i] = std::min(std::max(scaled, -kMaxSquarable), kMaxSquarable);
    }
    const float squared_norm = dot_product(standardised_.data(), standardised_.data(), width());
    const float size = std::sqrt(squared_norm / static_cast<float>(length_));
    if (size <= kMaxDeviations) return 1;
    for (float& value : standardised_) value *= kMaxDeviations / size;
    return kMaxDeviations / size;
}

void Projection::update_moments(const float* vector, float rate) {
    const float shrinkage = standardise(vector);
    for (int i = 0; i < length_; ++i) {
        const float deviation = shrinkage * (vector[i] - means_[i]);
        means_[i] += rate * deviation;
        mean_deviations_[i] += rate * (std::abs(deviation) - mean_deviations_[i]);
        variances_[i] += rate * (deviation * deviation - variances_[i]);
    }
}

// A step of recursive least squares towards the weights that rebuild a vector from its components.
// Each vector counts as if its elements had a mean square of 1.
void Projection::track_subspace(double squared_norm, double rate) {
    const double unit = std::sqrt(length_ / squared_norm);
    std::array<double, kMaxOutputs> outputs{};
    for (int k = 0; k < n_rows(); ++k) {
        const double output = dot_product(row(k), standardised_.data(), width());
        // Quicker than the weights change, or the outputs would outgrow their scale.
        output_variances_[k] += std::min(2 * rate, 1.0) * (output * output - output_variances_[k]);
        outputs[k] = unit * output;
    }
    residual_.assign(width(), 0);
    add_scaled(residual_.data(), standardised_.data(), unit, width());
    std::array<double, kComponents> gains{};
    double leverage = 0;
    double trace = 0;
    for (int k = 0; k < kComponents; ++k) {
        add_scaled(residual_.data(), row(k), -outputs[k], width());
        const double* inverse = &inverse_covariance_[k * kComponents];
        for (int j = 0; j < kComponents; ++j) gains[j] += inverse[j] * outputs[k];
        trace += inverse[k];
    }
    for (int k = 0; k < kComponents; ++k) leverage += gains[k] * outputs[k];
    // Vectors that span fewer directions than there are components would wind the others up.
    const double retained = trace < kComponents / kStartingWeight ? 1 - rate : 1;
    const double step = 1 / (retained + leverage);
    const double growth = 1 / retained;
    for (int k = 0; k < kComponents; ++k) {
        add_scaled(row(k), residual_.data(), step * gains[k], width());
        double* inverse = &inverse_covariance_[k * kComponents];
        for (int j = 0; j < kComponents; ++j)
            inverse[j] = growth * (inverse[j] - gains[k] * gains[j] * step);
    }
}

void Projection::regress(int index, double reward, double exposure, double squared_norm) {
    if (index >= static_cast<int>(groups_.size())) {
        groups_.resize(index + 1);
        weights_.resize(static_cast<std::size_t>(n_rows()) * width());
    }
    double target = 0;
    if (reward != 0) {
        // Free of the reward's unit, and with its tail compressed.
        reward_size_ += (std::abs(reward) - reward_size_) / static_cast<double>(++n_rewards_);
        target = std::asinh(reward / std::max(reward_size_, std::numeric_limits<double>::min()));
    }
    Group& group = groups_[index];
    float* weights = row(kComponents + index);
    const double forecast = group.intercept + dot_product(weights, standardised_.data(), width());
    const double error = target - exposure * forecast;
    group.rounds = std::min(group.rounds + exposure, kMaxRoundsPerElement * length_);
    group.intercept += error / std::max(group.rounds, 1.0);
    if (group.rounds <= 1) return;
    // Its gain is that of least squares, were the elements independent.
    const double precision =
        std::max(squared_norm, 1.0) * (kPriorRoundsPerElement + group.rounds / length_);
    add_scaled(weights, standardised_.data(), error / precision, width());
}

void Projection::renew() {
    next_renewal_ = n_vectors_ + std::clamp(n_vectors_ / 8, kMinRenewalGap, kMaxRenewalGap);
    map_ = weights_;
    offsets_.resize(n_rows());
    for (int k = 0; k < n_rows(); ++k) {
        float* weights = &map_[static_cast<std::size_t>(k) * width()];
        const double variance = output_variances_[k];
        const auto scale = static_cast<float>(variance > 1e-12 ? 1 / std::sqrt(variance) : 0);
        for (int i = 0; i < length_; ++i)
            weights[i] *= scale * inverse_spread(mean_deviations_[i], variances_[i]);
        offsets_[k] = dot_product(weights, means_.data(), width());
    }
}

void Projection::transfer(Archive& archive) {
    archive.section("projection", 1, [&](std::uint32_t /*version*/) {
        archive.resizable(offsets_, kMaxOutputs);
        map_.resize(offsets_.size() * width());
        archive.values(map_);
        if (archive.is_snapshot()) return;
        for (std::int64_t* count : {&n_vectors_, &n_tracked_, &next_renewal_, &n_rewards_})
            archive.count(*count);
        archive.values(&reward_size_, 1);
        groups_.resize(archive.length(groups_.size(), kMaxGroups, sizeof(Group)));
        for (Group& group : groups_) {
            archive.value(group.rounds, 0, kMaxRoundsPerElement * length_);
            archive.real(group.intercept);
        }
        weights_.resize(static_cast<std::size_t>(n_rows()) * width());
        for (std::vector<float>* values : {&means_, &mean_deviations_, &variances_, &weights_})
            archive.values(*values);
        archive.values(inverse_covariance_);
        archive.values(output_variances_);
    });
}

}  // namespace neuralbandit
