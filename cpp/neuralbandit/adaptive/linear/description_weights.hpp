// The weights on descriptions, which all candidates share: one for each feature, and one for each
// pair of a description's feature and a context's. A name is such a feature, and its weight is the
// candidate's reputation. Each weight has a prior variance of its own, so few need matter.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/features/description_cache.hpp"
#include "neuralbandit/adaptive/linear/drift.hpp"
#include "neuralbandit/adaptive/linear/turnover.hpp"
#include "neuralbandit/adaptive/linear/weight_table.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class DescriptionWeights {
public:
    DescriptionWeights() { prior_.variances.fill(joint_family_.typical()); }

    void grow(int n_places, double typical_size, int n_context_places, double context_size);

    // The row must last until the round has been learnt.
    void set_context(const SparseRow& row);
    // The variance of the features that are weighed on their own counts `lone_share` times.
    Belief forecast(const EncodedDescription& description, double lone_share, const Drift& drift);
    // Those are mostly names.
    double settleable_share() const { return turnover_.settleable_share(lone_family_.typical()); }
    double trend(const SparseRow& description);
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
    // A feature's weight and crosses, summed for this context, but for a joint weight's variance.
    struct Sum {
        Belief belief;
        std::int64_t context = 0;
    };

    PriorFamily& cross_family(int place) { return cross_families_[place < prior_.size ? 0 : 1]; }
    void sum_up(int place, const Drift& drift);
    void learn_lone(LoneWeight& weight, double value, const Observation& observation,
                    const Drift& drift, const PriorFamily& family);
    void review(int place);
    void refit(const Drift& drift);

    JointPrior prior_;
    JointWeights joint_;
    std::int64_t version_ = 1;  // of its covariance
    std::vector<Feature> features_{1};
    std::vector<std::int64_t> born_;  // of each of the context's places
    PriorFamily joint_family_;
    // Weights that are learnt apart cannot take back what they gave each other, so names would
    // come to look ever more important, and the crosses ever less. Those ways are barred.
    PriorFamily lone_family_{0, PriorFamily::kMaxShift, 0};
    std::array<PriorFamily, 2> cross_families_{PriorFamily(0, kCrossNarrowing),
                                               lone_family_};  // joint, lone
    std::int64_t n_crosses_ = 0;
    Turnover turnover_;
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
