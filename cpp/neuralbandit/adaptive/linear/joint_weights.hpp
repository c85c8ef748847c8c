// A normal belief, with all correlations, about the weights of the first features: those of one
// arm, or those of descriptions. A round takes one Kalman step. What the data alone say is kept
// too, so that the belief can be worked out again under another prior.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/features/sparse_batch.hpp"
#include "neuralbandit/adaptive/linear/prior.hpp"
#include "neuralbandit/nn/packet.hpp"

namespace neuralbandit::adaptive {

constexpr int kMaxJoint = 64;   // features; their matrices take 48 KB an arm
constexpr int kJointStep = 16;  // they grow by this many, a whole number of packets

using JointVector = std::array<float, kMaxJoint>;

// The prior of those weights, which are independent under it.
struct JointPrior {
    int size = 1;  // features in use
    JointVector means{};
    JointVector variances{};

    int width() const { return (size + kJointStep - 1) / kJointStep * kJointStep; }
    void transfer(Archive& archive);
};

// Those of a row's features that are weighed jointly.
class JointInputs {
public:
    void set(const SparseRow& row, const JointPrior& prior);

    SparseRow sparse() const {
        return {counts_.back(), indices_.data(), values_.data()};
    }  // ascending
    int count_below(int steps) const { return counts_[steps]; }  // of kJointStep features
    const float* dense() const { return dense_.data(); }

private:
    std::array<int, kMaxJoint / kJointStep + 1> counts_{};
    std::array<int, kMaxJoint> indices_{};
    JointVector values_{};
    alignas(64) JointVector dense_{};
};

// A reward as a normal observation of the log odds.
struct Observation {
    double weight;          // its precision
    double error;           // of the forecast, times that
    double variance;        // of the forecast
    bool is_stale = false;  // it says nothing of how the weights are moving now

    // The same for one part of the forecast: the variance of the other parts counts as noise.
    Observation of_part(double part_variance) const {
        const double share = 1 / (1 + weight * std::max(variance - part_variance, 0.0));
        return {share * weight, share * error, part_variance};
    }
};

// Room for a matrix of kMaxJoint rows and columns.
using Square = std::vector<double>;
// Inverts a positive definite matrix in place. Its rows are `width` apart, and zero beyond `size`.
void invert(double* matrix, int size, int width);

class JointWeights {
public:
    static double bytes(int size) { return 12.0 * size * (size + 2); }

    bool is_empty() const { return width_ == 0; }

    Belief forecast(const JointInputs& inputs, const JointPrior& prior) const;
    float mean(int feature, const JointPrior& prior) const {
        return feature < width_ ? means_[feature] : prior.means[feature];
    }
    // How far the latest steps have moved this forecast. If that predicts its error, the weights
    // drift faster than was thought.
    double trend(const JointInputs& inputs) const;
    // A round that would hardly lower the covariance leaves that to the next refit(). Returns
    // whether the covariance has changed.
    bool learn(const JointInputs& inputs, const JointPrior& prior, const Belief& forecast,
               const Observation& observation);

    // The prior's means have moved, each by its pull times its variance.
    void shift(const JointVector& pulls, const JointPrior& prior);

    // Lets a weight have wandered by this variance. It shows after the next refit().
    void loosen(int feature, double variance);
    void forget(int feature, const JointPrior& prior);

    // Works the belief out afresh, after letting each weight wander by a share of its prior
    // variance. Leaves the covariance in `covariance`, with rows prior.width() apart.
    void refit(const JointPrior& prior, double drift, Square& covariance);
    // After refit(). The pull is the mean that the weight would have under a prior mean of 0.
    Measurement measurement(int feature, const JointPrior& prior, const Square& covariance) const;
    double pull(int feature, const Square& covariance) const;

    void transfer(Archive& archive, const JointPrior& prior);

private:
    void grow(const JointPrior& prior);

    int width_ = 0;  // features from here on are as in the prior
    Floats means_;
    Floats covariance_;
    Floats trend_;
    std::vector<double> mass_;  // the precision matrix of the data alone
    std::vector<double> moment_;
};

}  // namespace neuralbandit::adaptive
