// Online ridge regression of one arm's reward, with the uncertainty of each prediction.
//
// With A = ridge·I + Σ x xᵀ and b = Σ reward·x, it keeps a square root S of the inverse
// (A⁻¹ = S Sᵀ, Potter's form) and z = Sᵀ b. Updating A⁻¹ itself would be a little faster, but
// beside a feature such as a Unix time it loses every digit and its variances go negative. Here a
// variance is a sum of squares, and an update can only shrink S.
#pragma once

#include <Eigen/Core>
#include <cmath>

#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/base/context.hpp"

namespace neuralbandit {

class Ridge {
public:
    struct Prediction {
        double mean;       // xᵀ A⁻¹ b
        double deviation;  // √(xᵀ A⁻¹ x)
    };

    // `bias` appends a feature that is always 1.
    Ridge(int n_features, bool bias, double ridge)
        : size_(n_features + (bias ? 1 : 0)), bias_(bias) {
        root_.setIdentity(size_, in_whole_blocks(size_));
        root_ /= std::sqrt(ridge);
        targets_.setZero(root_.cols());
        projection_.setZero(root_.cols());
    }

    static double bytes(int n_features) {
        return (n_features + 3.0) * in_whole_blocks(n_features + 1) * sizeof(double);
    }

    // Costs the number of features times the number that are set.
    Prediction predict(const Context& context) {
        project(context);
        return {projection_.dot(targets_), projection_.norm()};
    }

    // With f = Sᵀx, S becomes S (I - shrink · f fᵀ).
    void update(const Context& context, double reward) {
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

    // Leaves the regression that the same rounds would have given, had this feature always been 0.
    // Taking a feature out of A is the same as learning that its weight is exactly 0. That removes
    // one direction from S, which is then free to hold the feature's prior.
    void forget_feature(int index, double ridge) {
        projection_ = root_.row(index).stableNormalized();
        targets_ -= targets_.dot(projection_) * projection_;
        for (int row = 0; row < size_; ++row) {
            root_.row(row) -= root_.row(row).dot(projection_) * projection_;
        }
        root_.row(index) = projection_ / std::sqrt(ridge);
    }

    void transfer(Archive& archive) {
        archive.section("ridge", 1, [&](std::uint32_t /*version*/) {
            for (int row = 0; row < size_; ++row) archive.values(root_.row(row).data(), size_);
            archive.values(targets_.data(), size_);
            archive.require_within(root_.reshaped<Eigen::RowMajor>(), -kMaxRidgeEntry,
                                   kMaxRidgeEntry);
            archive.require_within(targets_, -kMaxRidgeEntry, kMaxRidgeEntry);
        });
    }

private:
    // Enough independent sums to hide the latency of a multiply-add, and few enough for registers.
    static constexpr int kRidgeBlock = 16;
    using RidgeBlock = Eigen::Array<double, kRidgeBlock, 1>;

    // Far above any real entry, and low enough that no product of a loaded one overflows.
    static constexpr double kMaxRidgeEntry = 1e30;

    static int in_whole_blocks(int size) {
        return (size + kRidgeBlock - 1) / kRidgeBlock * kRidgeBlock;
    }

    static Eigen::Map<RidgeBlock, Eigen::AlignedMax> block_at(double* values) {
        return Eigen::Map<RidgeBlock, Eigen::AlignedMax>(values);
    }

    void project(const Context& context) {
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

    int size_;
    bool bias_;
    // Rows are padded with zeros to whole blocks.
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> root_;  // S
    Eigen::RowVectorXd targets_;                                                   // z
    Eigen::RowVectorXd projection_;  // Sᵀ x, for the latest context
};

}  // namespace neuralbandit
