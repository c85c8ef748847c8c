#include "neuralbandit/policies/baselines/ridge.hpp"

#include <cmath>

namespace neuralbandit {

namespace {

// Enough independent sums to hide the latency of a multiply-add, and few enough for registers.
constexpr int kRidgeBlock = 16;
using RidgeBlock = Eigen::Array<double, kRidgeBlock, 1>;

// Far above any real entry, and low enough that no product of a loaded one overflows.
constexpr double kMaxRidgeEntry = 1e30;

int in_whole_blocks(int size) { return (size + kRidgeBlock - 1) / kRidgeBlock * kRidgeBlock; }

Eigen::Map<RidgeBlock, Eigen::AlignedMax> block_at(double* values) {
    return Eigen::Map<RidgeBlock, Eigen::AlignedMax>(values);
}

}  // namespace

Ridge::Ridge(int n_features, bool bias, double ridge)
    : size_(n_features + (bias ? 1 : 0)), bias_(bias) {
    root_.setIdentity(size_, in_whole_blocks(size_));
    root_ /= std::sqrt(ridge);
    targets_.setZero(root_.cols());
    projection_.setZero(root_.cols());
}

double Ridge::bytes(int n_features) {
    return (n_features + 3.0) * in_whole_blocks(n_features + 1) * sizeof(double);
}

void Ridge::project(const Context& context) {
    const Eigen::Index width = root_.cols();
    double* const root = root_.data();
    double* const projection = projection_.data();
    for (Eigen::Index column = 0; column < width; column += kRidgeBlock) {
        RidgeBlock sum = RidgeBlock::Zero();
        if (bias_) sum = block_at(root + (size_ - 1) * width + column);
        for (int i = 0; i < context.size; ++i) {
            sum += context.exact[i] * block_at(root + context.indices[i] * width + column);
        }
        block_at(projection + column) = sum;
    }
}

Ridge::Prediction Ridge::predict(const Context& context) {
    project(context);
    return {projection_.dot(targets_), projection_.norm()};
}

// With f = Sᵀx, S becomes S (I - shrink · f fᵀ).
void Ridge::update(const Context& context, double reward) {
    project(context);
    const double spread = std::sqrt(1 + projection_.squaredNorm());
    const double shrink = 1 / (spread * (spread + 1));
    targets_ += (reward / spread - shrink * projection_.dot(targets_)) * projection_;

    const Eigen::Index width = root_.cols();
    double* const projection = projection_.data();
    double* const end = root_.data() + root_.size();
    for (double* row = root_.data(); row != end; row += width) {
        RidgeBlock products = RidgeBlock::Zero();
        for (Eigen::Index column = 0; column < width; column += kRidgeBlock) {
            products += block_at(row + column) * block_at(projection + column);
        }
        const double step = shrink * products.sum();
        if (step == 0) continue;  // a feature that this arm has never seen
        for (Eigen::Index column = 0; column < width; column += kRidgeBlock) {
            block_at(row + column) -= step * block_at(projection + column);
        }
    }
}

// Taking a feature out of A is the same as learning that its weight is exactly 0. That removes one
// direction from S, which is then free to hold the feature's prior.
void Ridge::forget_feature(int index, double ridge) {
    projection_ = root_.row(index).stableNormalized();
    targets_ -= targets_.dot(projection_) * projection_;
    for (int row = 0; row < size_; ++row) {
        root_.row(row) -= root_.row(row).dot(projection_) * projection_;
    }
    root_.row(index) = projection_ / std::sqrt(ridge);
}

void Ridge::transfer(Archive& archive) {
    archive.section("ridge", 1, [&](std::uint32_t /*version*/) {
        for (int row = 0; row < size_; ++row) archive.values(root_.row(row).data(), size_);
        archive.values(targets_.data(), size_);
        archive.require_within(root_.reshaped<Eigen::RowMajor>(), -kMaxRidgeEntry, kMaxRidgeEntry);
        archive.require_within(targets_, -kMaxRidgeEntry, kMaxRidgeEntry);
    });
}

}  // namespace neuralbandit
