// Priors that are learnt from the data (hierarchical Bayes, on a grid of variances). The weights of
// one feature in the different arms share a normal prior. Its variance is log-normal about that of
// its family, of all features of a kind, whose own prior may have a spike at zero. So features cost
// little until they prove useful, and a rare category benefits from what the common ones have
// shown.
#pragma once

#include <Eigen/Core>

#include "neuralbandit/adaptive/maths.hpp"

namespace neuralbandit::adaptive {

// What the data say of one weight, apart from its prior: a precision, and that times the mean.
struct Measurement {
    float mass = 0;
    float moment = 0;

    Measurement less(double mean) const { return {mass, moment - mass * static_cast<float>(mean)}; }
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
    // What is believed of the family's variance before any evidence.
    struct Hyperprior {
        double spike = 0;  // the chance that it is as good as zero
        // How far it may come to lie below or above the expected one, in the logarithm.
        double below = kMaxLogOdds;
        double above = kMaxLogOdds;
    };

    explicit PriorFamily(Hyperprior hyperprior) : hyperprior_(hyperprior) { expect(expected_); }

    // The variance of a feature of this kind of which nothing is known.
    float typical() const { return typical_; }
    // What that is before any evidence, if it is not zero.
    void expect(double variance);

    // The prior's mean and variance, averaged over the grid. The mean is integrated out under a
    // prior of this variance, which may be 0.
    Belief fit(const Evidence& evidence, double mean_variance) const;
    // As fit(), and counts the feature as evidence about the family, of which it is one of so many.
    Belief learn(const Evidence& evidence, double mean_variance, double n_features);

    void transfer(Archive& archive, std::uint32_t version);

private:
    using Grid = Evidence::Grid;

    Belief fit(const Evidence& evidence, double mean_variance, Grid& likelihoods) const;
    void update();

    Hyperprior hyperprior_;
    double expected_ = 0.1;
    Grid log_likelihoods_ = Grid::Zero();  // of the family's variance, by the latest features
    float typical_ = 0;

    // These follow from the above.
    Grid log_prior_;  // of the family's variance
    Grid chances_;    // of a feature's variance
};

}  // namespace neuralbandit::adaptive
