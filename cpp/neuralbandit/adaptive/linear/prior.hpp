// Priors that are learnt from the data (empirical Bayes). The weights of one feature in the
// different arms share a normal prior. Its variance has in turn a log-normal prior, which all
// features of a kind share. So a feature that tells no arms apart is switched off, and a rare
// category is given the benefit of what the common ones have shown.
#pragma once

#include <Eigen/Core>

#include "neuralbandit/adaptive/maths.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

// What the data say of one weight, apart from its prior: a precision, and that times the mean.
struct Measurement {
    float mass = 0;
    float moment = 0;
};

// How well each variance on a grid explains the measurements of one feature.
class Evidence {
public:
    using Grid = Eigen::Array<float, 16, 1>;

    Evidence() = default;
    explicit Evidence(Measurement only) { add(only); }

    void add(Measurement measurement);
    void transfer(Archive& archive);

private:
    friend class PriorFamily;

    Grid fit_ = Grid::Zero();   // twice the log likelihood, with the mean at 0
    Grid mass_ = Grid::Zero();  // of the mean
    Grid moment_ = Grid::Zero();
};

class PriorFamily {
public:
    static constexpr double kMaxShift = 12;

    // Each variance counts for more by the power `tilt` of itself. The family may come to be
    // narrower or wider than expected by so much, in the logarithm.
    explicit PriorFamily(double tilt = 0, double narrower = kMaxShift, double wider = kMaxShift)
        : tilt_(static_cast<float>(tilt)), narrower_(narrower), wider_(wider) {}

    // The variance of a feature of this kind of which nothing is known.
    float typical() const { return typical_; }
    // What that is before any evidence.
    void expect(double variance);

    // The prior's mean and variance, averaged over the grid. The mean is integrated out under a
    // prior of this variance, which may be 0.
    Belief fit(const Evidence& evidence, double mean_variance) const;
    // As fit(), and moves the family a step towards the feature, which is one of `n_features`.
    Belief learn(const Evidence& evidence, double mean_variance, double n_features);

    void transfer(Archive& archive);

private:
    Evidence::Grid posterior(const Evidence& evidence, double mean_variance, Belief& prior) const;

    float tilt_;
    double narrower_;
    double wider_;
    double expected_ = 0.1;
    double shift_ = 0;      // in the logarithm of the variance
    double certainty_ = 0;  // of a recent feature about its own variance, from 0 to 1
    float typical_ = 0.1F;
};

}  // namespace adaptive
NEURALBANDIT_END
