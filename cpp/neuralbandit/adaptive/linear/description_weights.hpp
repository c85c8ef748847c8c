// The weights on descriptions, which all candidates share: one for each feature, and one for each
// pair of a description's feature and a context's. A name is such a feature, and its weight is the
// candidate's reputation. Each weight has a prior variance of its own, so few need matter.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/linear/drift.hpp"
#include "neuralbandit/adaptive/linear/weight_table.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class DescriptionWeights {
public:
    DescriptionWeights() { prior_.variances.fill(joint_family_.typical()); }

    void grow(int n_places, double typical_size, int n_context_places, double context_size);

    // The row must last while the next three are called.
    void set_context(const SparseRow& row);
    // `n_unknown` counts the description's features that have no place yet.
    Belief forecast(const SparseRow& description, int n_unknown, const Drift& drift);
    double trend() const { return joint_.trend(inputs_); }  // of the last forecast
    void learn(const SparseRow& description, const Observation& observation, const Drift& drift);

    // Keeps the priors.
    void forget_all(const Drift& drift);
    void forget_feature(int place);
    void forget_context_feature(int place, const Drift& drift) {
        if (place < static_cast<int>(born_.size())) born_[place] = drift.round() + 1;
    }

    void transfer(Archive& archive, int n_places, int n_context_places);

private:
    // Of a context's features, only so many are crossed; the network sees them all.
    static constexpr int kMaxCrossed = 64;

    struct Feature {
        LoneWeight weight;    // unless it is weighed jointly
        WeightTable crosses;  // by the context's place
    };
    // A feature's lone weight and crosses, summed for this context.
    struct Sum {
        Belief belief;
        std::int64_t context = 0;
    };

    const Belief& sum_for(int place, const Drift& drift);
    void learn_lone(LoneWeight& weight, double value, const Observation& observation,
                    const Drift& drift, PriorFamily& family, double family_size);
    void refit(const Drift& drift);

    JointPrior prior_;
    JointWeights joint_;
    std::vector<Feature> features_{1};
    std::vector<std::int64_t> born_;  // of each of the context's places
    PriorFamily joint_family_;
    PriorFamily lone_family_;
    PriorFamily cross_family_;
    std::int64_t n_crosses_ = 0;
    std::int64_t rounds_ = 0;
    std::int64_t next_refit_ = 0;
    std::int64_t refitted_ = 0;

    SparseRow context_;
    std::int64_t n_contexts_ = 0;
    std::vector<Sum> sums_{1};
    JointInputs inputs_;
    Square covariance_;
};

}  // namespace adaptive
NEURALBANDIT_END
