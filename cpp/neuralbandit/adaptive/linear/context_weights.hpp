// Each arm's weights on the context. Their prior's mean is what all arms share, such as a keen
// visitor, and its variance is how far a feature tells them apart. Only an arm's own part counts in
// its variance. The first features are weighed jointly, and the rest each on its own.
//
// Candidates that are no arm share the weights of one more. An arm takes memory once it is taught.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/linear/drift.hpp"
#include "neuralbandit/adaptive/linear/turnover.hpp"
#include "neuralbandit/adaptive/linear/weight_table.hpp"

namespace neuralbandit::adaptive {

class ContextWeights {
public:
    // A context, split by how its features are weighed.
    struct Inputs {
        JointInputs joint;
        std::vector<std::pair<int, float>> lone;
    };

    explicit ContextWeights(double intercept_variance);
    static double largest_size(int n_features, int n_arms);  // in bytes

    void add_arm() { arms_.emplace_back(); }
    // `share` is one feature's, of the prior variance of all that are set in a context.
    void grow(int n_places, double share);

    // The mean of the arms' intercepts, before any is taught.
    void expect(const Belief& intercepts) {
        expected_intercepts_ = intercepts;
        prior_.means[0] = static_cast<float>(intercepts.mean);
    }

    void set_context(Inputs& inputs, const SparseRow& row) const;
    double shared(const Inputs& inputs) const;
    Belief forecast(const Inputs& inputs, int arm, const Drift& drift) const;
    // What that forecast's variance leaves out: the part that is due to the prior's mean.
    double shared_variance(const Inputs& inputs, int arm, const Drift& drift) const;
    double trend(const Inputs& inputs, int arm) const {
        return arms_[arm + 1].joint.trend(inputs.joint);
    }
    void learn(const Inputs& inputs, int arm, const Observation& observation, const Drift& drift);

    double settleable_share() const { return turnover_.settleable_share(prior_.variances[0]); }

    void forget_arm(int arm, const Drift& drift);
    void reopen_arm(int arm, const Drift& drift);
    // Keeps the priors.
    void forget_arms(const Drift& drift);
    void forget_feature(int place);

    void transfer(Archive& archive, std::uint32_t version, int n_places);

private:
    struct Arm {
        JointWeights joint;
        std::int64_t born = 1;
        std::int64_t refitted = 0;
    };
    struct LoneFeature {
        float mean = 0;
        float relative = 1;  // its prior variance over its family's
        int count = 0;       // rounds, up to a limit
        int until_fit = 0;
        WeightTable arms;
    };
    // What the arms that this sweep has visited say of the joint prior.
    struct Sweep {
        std::vector<Evidence> evidence;
        Square mass;  // of the means
        std::vector<double> moment;
    };

    void fit_prior(LoneFeature& feature);
    void sweep(const Drift& drift);
    void visit(Arm& arm, const Drift& drift);
    void fit_joint_prior();
    void start_sweep();

    std::vector<Arm> arms_{1};
    std::vector<int> taught_;  // places in arms_, in the order of a sweep
    JointPrior prior_;
    std::vector<LoneFeature> lone_;  // by place, less prior_.size
    Floats mean_covariance_;  // of the prior's means, at the last sweep; a square of any width
    // The intercepts' mean as it was given, or when an arm last left: newcomers will be like that.
    Belief expected_intercepts_;  // with a variance of 0 until then
    PriorFamily intercepts_{{}, square(kMaxLogOdds)};
    PriorFamily joint_family_{{}, std::nullopt};
    PriorFamily lone_family_ = joint_family_;
    Turnover turnover_;
    std::int64_t n_lone_weights_ = 0;

    Sweep sweep_;
    int visited_ = 0;
    double visits_due_ = 0;
    std::int64_t restarted_ = 0;

    Square covariance_;
};

}  // namespace neuralbandit::adaptive
