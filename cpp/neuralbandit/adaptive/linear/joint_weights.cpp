#include "neuralbandit/adaptive/linear/joint_weights.hpp"

#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

namespace {

constexpr float kMaxWeight = 1e4F;

// to += factor * from, in whole steps of kJointStep.
template <typename T>
void add_multiple(T* to, T factor, const T* from, int width) {
    using Strip = Eigen::Array<T, kJointStep, 1>;
    for (int j = 0; j < width; j += kJointStep)
        Eigen::Map<Strip>(to + j) += factor * Eigen::Map<const Strip>(from + j);
}

template <typename T>
T dot(const T* left, const T* right, int width) {
    using Strip = Eigen::Array<T, kJointStep, 1>;
    Strip sum = Strip::Zero();
    for (int j = 0; j < width; j += kJointStep)
        sum += Eigen::Map<const Strip>(left + j) * Eigen::Map<const Strip>(right + j);
    return sum.sum();
}

// The matrix is symmetric, so blocks above the diagonal count twice, and those below are not read.
// The result is the sum of the packet's lanes.
template <int Steps = kMaxJoint / kJointStep>
Packet quadratic_form(const JointInputs& inputs, const float* matrix, int steps) {
    if constexpr (Steps == 0) {
        return broadcast(0);
    } else {
        if (steps < Steps) return quadratic_form<Steps - 1>(inputs, matrix, steps);
        constexpr int kWidth = Steps * kJointStep;
        const SparseRow row = inputs.sparse();
        Packet sums[kWidth / kLanes];
#pragma GCC unroll 16
        for (Packet& sum : sums) sum = broadcast(0);
        int i = 0;
#pragma GCC unroll 4
        for (int step = 0; step < Steps; ++step) {
#pragma GCC unroll 4
            for (int j = step * kJointStep; j < (step + 1) * kJointStep; j += kLanes)
                sums[j / kLanes] = simd::padd(sums[j / kLanes], sums[j / kLanes]);
            for (const int end = inputs.count_below(step + 1); i < end; ++i) {
                const float* cells = matrix + static_cast<std::ptrdiff_t>(row.indices[i]) * kWidth;
                const Packet value = broadcast(row.values[i]);
#pragma GCC unroll 16
                for (int j = step * kJointStep; j < kWidth; j += kLanes)
                    sums[j / kLanes] = simd::pmadd(value, load(cells + j), sums[j / kLanes]);
            }
        }
        Packet total = broadcast(0);
#pragma GCC unroll 16
        for (int j = 0; j < kWidth; j += kLanes)
            total = simd::pmadd(sums[j / kLanes], load(inputs.dense() + j), total);
        return total;
    }
}

template <typename Matrix>
void widen(Matrix& matrix, int from, int to) {
    Matrix wider(static_cast<std::size_t>(to) * to);
    for (int row = 0; row < from; ++row) std::copy_n(&matrix[row * from], from, &wider[row * to]);
    matrix.swap(wider);
}

}  // namespace

void JointPrior::transfer(Archive& archive) {
    archive.value(size, 1, kMaxJoint);
    archive.values(means);
    archive.require_within(means, -kMaxWeight, kMaxWeight);
    archive.values(variances);
    archive.require_within(variances, 1e-9F, kMaxWeight);
}

void JointInputs::set(const SparseRow& row, const JointPrior& prior) {
    dense_.fill(0);
    std::uint64_t set = 0;
    for (int i = 0; i < row.size; ++i) {
        if (row.indices[i] >= prior.size) continue;
        set |= std::uint64_t{1} << static_cast<unsigned>(row.indices[i]);
        dense_[row.indices[i]] = row.values[i];
    }
    int size = 0;
    for (int step = 0; step < kMaxJoint / kJointStep; ++step, set >>= unsigned{kJointStep}) {
        for (auto bits = static_cast<std::uint16_t>(set); bits != 0; bits &= bits - 1U) {
            const int index = indices_[size] = step * kJointStep + __builtin_ctz(bits);
            values_[size++] = dense_[index];
        }
        counts_[step + 1] = size;
    }
}

// By sweeps (Goodnight, 1979), which keep the matrix symmetric, so only its lower half is worked
// on. They leave minus the inverse, and need no pivoting on such a matrix.
void invert(double* matrix, int size, int width) {
    const auto cell = [&](std::ptrdiff_t i, int j) -> double& { return matrix[i * width + j]; };
    alignas(64) std::array<double, kMaxJoint> pivots{};
    for (int k = 0; k < size; ++k) {
        for (int j = 0; j < size; ++j) pivots[j] = j < k ? cell(k, j) : cell(j, k);
        const double inverse = 1 / std::max(std::exchange(pivots[k], 0), double{kTiny});
        for (int i = 0; i < size; ++i) {
            if (pivots[i] != 0)
                add_multiple(&cell(i, 0), -pivots[i] * inverse, pivots.data(), i + 1);
        }
        for (int j = 0; j < size; ++j) (j < k ? cell(k, j) : cell(j, k)) = pivots[j] * inverse;
        cell(k, k) = -inverse;
    }
    for (int i = 0; i < size; ++i) {
        for (int j = 0; j <= i; ++j) cell(j, i) = cell(i, j) = -cell(i, j);
    }
}

Belief JointWeights::forecast(const JointInputs& inputs, const JointPrior& prior) const {
    const int width = width_;
    Packet mean = broadcast(0);
    for (int j = 0; j < width; j += kLanes)
        mean = simd::pmadd(load(&means_[j]), load(inputs.dense() + j), mean);
    Packet variance = quadratic_form(inputs, covariance_.data(), width / kJointStep);
    for (int j = width; j < prior.size; j += kLanes) {
        const Packet values = load(inputs.dense() + j);
        variance = simd::pmadd(simd::pmul(load(&prior.variances[j]), values), values, variance);
        mean = simd::pmadd(load(&prior.means[j]), values, mean);
    }
    return {simd::predux(mean), std::max(simd::predux(variance), 0.0F)};
}

double JointWeights::trend(const JointInputs& inputs) const {
    return dot(trend_.data(), inputs.dense(), width_);
}

void JointWeights::grow(const JointPrior& prior) {
    const int width = prior.width();
    if (width == width_) return;
    widen(covariance_, width_, width);
    widen(mass_, width_, width);
    for (int j = width_; j < width; ++j) {
        means_.push_back(prior.means[j]);
        covariance_[j * width + j] = prior.variances[j];
    }
    trend_.resize(width);
    moment_.resize(width);
    width_ = width;
}

bool JointWeights::learn(const JointInputs& inputs, const JointPrior& prior, const Belief& forecast,
                         const Observation& observation) {
    const bool grows = width_ != prior.width();
    grow(prior);
    const SparseRow row = inputs.sparse();
    const int width = width_;
    alignas(64) std::array<double, kMaxJoint> exact;  // NOLINT(*-member-init): filled up to width
    std::copy_n(inputs.dense(), width, exact.data());
    alignas(64) std::array<float, kMaxJoint> gain{};
    for (int i = 0; i < row.size; ++i) {
        const int start = row.indices[i] * width;
        add_multiple(gain.data(), row.values[i], &covariance_[start], width);
        add_multiple(&mass_[start], observation.weight * row.values[i], exact.data(), width);
    }
    add_multiple(moment_.data(), observation.error + observation.weight * forecast.mean,
                 exact.data(), width);

    const double share = 1 / (1 + observation.weight * forecast.variance);
    const double unforeseen = observation.error - observation.weight * trend(inputs);
    add_multiple(trend_.data(), static_cast<float>(share * unforeseen), gain.data(), width);
    add_multiple(means_.data(), static_cast<float>(share * observation.error), gain.data(), width);
    if (1 - share < kSlightNews) return grows;
    const auto shrink = static_cast<float>(-share * observation.weight);
    float* covariance = covariance_.data();
    for (int j = 0, size = prior.size; j < width; j += kLanes) {
        const Packet step = simd::pmul(broadcast(shrink), load(&gain[j]));
#pragma GCC unroll 4
        for (int i = 0; i < size; ++i) {
            float* cell = covariance + static_cast<std::ptrdiff_t>(i * width + j);
            store(cell, simd::pmadd(broadcast(gain[i]), step, load(cell)));
        }
    }
    return true;
}

void JointWeights::shift(const JointVector& pulls, const JointPrior& prior) {
    for (int j = 0; j < std::min(width_, prior.size); ++j) {
        const float mean = means_[j] + dot(&covariance_[j * width_], pulls.data(), width_);
        means_[j] = static_cast<float>(bounded(mean, -kMaxWeight, kMaxWeight));
    }
}

void JointWeights::loosen(int feature, double variance) {
    const int width = width_;
    if (feature >= width || mass_[feature * width + feature] < double{kTiny}) return;
    alignas(64) std::array<double, kMaxJoint> row;  // NOLINT(*-member-init): filled up to width
    std::copy_n(&mass_[feature * width], width, row.data());
    const double factor = -variance / (1 + variance * row[feature]);
    for (int i = 0; i < width; ++i) {
        if (row[i] != 0) add_multiple(&mass_[i * width], factor * row[i], row.data(), width);
    }
    add_multiple(moment_.data(), factor * moment_[feature], row.data(), width);
}

void JointWeights::forget(int feature, const JointPrior& prior) {
    if (feature >= width_) return;
    loosen(feature, kMaxWeight);
    for (int other = 0; other < width_; ++other) {
        mass_[feature * width_ + other] = mass_[other * width_ + feature] = 0;
        covariance_[feature * width_ + other] = covariance_[other * width_ + feature] = 0;
    }
    moment_[feature] = trend_[feature] = 0;
    means_[feature] = prior.means[feature];
    covariance_[feature * width_ + feature] = prior.variances[feature];
}

void JointWeights::refit(const JointPrior& prior, double drift, Square& covariance) {
    grow(prior);
    const int width = width_;
    for (int j = 0; j < prior.size && drift > 0; ++j) loosen(j, drift * prior.variances[j]);
    covariance.assign(mass_.begin(), mass_.end());
    alignas(64) std::array<double, kMaxJoint> moment{};
    for (int j = 0; j < prior.size; ++j) {
        covariance[j * width + j] += 1.0 / prior.variances[j];
        moment[j] = moment_[j] + static_cast<double>(prior.means[j]) / prior.variances[j];
    }
    invert(covariance.data(), prior.size, width);
    std::transform(covariance.begin(), covariance.end(), covariance_.begin(),
                   [](double value) { return bounded(value, -kMaxWeight, kMaxWeight); });
    for (int j = 0; j < prior.size; ++j) {
        const double mean = dot(&covariance[j * width], moment.data(), width);
        trend_[j] =
            static_cast<float>(bounded(trend_[j] + mean - means_[j], -kMaxWeight, kMaxWeight));
        means_[j] = static_cast<float>(bounded(mean, -kMaxWeight, kMaxWeight));
    }
    for (int j = prior.size; j < width; ++j) covariance_[j * width + j] = prior.variances[j];
}

Measurement JointWeights::measurement(int feature, const JointPrior& prior,
                                      const Square& covariance) const {
    const double precision = 1 / covariance[feature * width_ + feature];
    const double mass = precision - 1.0 / prior.variances[feature];
    if (!(mass > 1e-6 * precision && mass < kMaxSum)) return {};
    const double mean = prior.means[feature];
    return {static_cast<float>(mass),
            static_cast<float>(precision * (means_[feature] - mean) + mass * mean)};
}

double JointWeights::pull(int feature, const Square& covariance) const {
    return dot(&covariance[feature * width_], moment_.data(), width_);
}

void JointWeights::transfer(Archive& archive, const JointPrior& prior) {
    archive.value(width_, 0, prior.width());
    archive.require(width_ % kJointStep == 0);
    const std::size_t width = width_;
    archive.require_room(static_cast<double>(width * width * sizeof(float)));
    means_.resize(width);
    covariance_.resize(width * width);
    for (Floats* values : {&means_, &covariance_}) {
        archive.values(*values);
        archive.require_within(*values, -2 * kMaxWeight, 2 * kMaxWeight);
    }
    if (archive.is_snapshot()) return;
    trend_.resize(width);
    archive.values(trend_);
    mass_.resize(width * width);
    moment_.resize(width);
    for (std::vector<double>* values : {&mass_, &moment_}) {
        archive.values(*values);
        archive.require_within(*values, -kMaxSum, kMaxSum);
    }
}

}  // namespace neuralbandit::adaptive
