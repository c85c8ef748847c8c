// Priors that are learnt from the data (hierarchical Bayes, on a grid of variances). A feature's
// weight in an arm is a mean that the arms share, plus a part of the arm's own. The variance of the
// whole is log-normal about that of its family, of all features of a kind, and the family learns
// how it is split between the two.
//
// So the leader's many rounds speak for the other arms. Features that move the leader may well tell
// arms apart, and are explored; those that do not are soon dropped, and cost nothing.
#pragma once

#include <Eigen/Core>
#include <optional>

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
        // How far it may come to lie below or above the expected one, in the logarithm.
        double below = kMaxLogOdds;
        double above = kMaxLogOdds;
    };
    struct Prior {
        float mean = 0;
        float variance = 0;       // of the own part
        float mean_variance = 0;  // before the evidence on the mean itself
    };

    // The variance of the mean that the arms share is given, or else it is learnt too.
    explicit PriorFamily(Hyperprior hyperprior, std::optional<double> mean_variance = 0);

    // Of a feature of this kind of which nothing is known.
    float typical() const { return typical_; }
    float typical_shared() const { return mean_under(chances_, shared_); }
    // What the two add up to before any evidence.
    void expect(double variance);
    // Or it starts from what has been learnt of a family of the same kind.
    void follow(const PriorFamily& kin);

    // Averaged over the grid.
    Prior fit(const Evidence& evidence) const;
    // As fit(), and counts the feature as evidence about the family, of which it is one of so many.
    Prior learn(const Evidence& evidence, double n_features);

    void transfer(Archive& archive, std::uint32_t version, const PriorFamily* kin = nullptr);

private:
    using Grid = Evidence::Grid;
    static constexpr int kSplits = 5;
    // By a feature's whole variance, and by how it is split.
    using Table = Eigen::Array<float, Grid::SizeAtCompileTime, Eigen::Dynamic, Eigen::ColMajor,
                               Grid::SizeAtCompileTime, kSplits>;

    static float mean_under(const Table& chances, const Table& variances);
    Table by_split(const Grid& by_own_variance) const;
    Prior fit(const Evidence& evidence, Table& likelihoods) const;
    void update();

    Hyperprior hyperprior_;
    double expected_ = 0.1;
    Table log_likelihoods_;  // of the family's variance and split, by the latest features
    float typical_ = 0;

    // These follow from the above.
    Table own_;  // the two parts of each variance
    Table shared_;
    Table log_prior_;  // of the family's
    Table chances_;    // of a feature's
};

}  // namespace neuralbandit::adaptive
