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

namespace neuralbandit::adaptive {

class DescriptionWeights {
public:
    // Each feature's weight and crosses, summed for one context, but for a joint weight's variance.
    struct Sums {
        struct Sum {
            Belief weight;
            Belief crosses;
            std::int64_t edition = 0;
        };

        SparseRow context;
        std::int64_t edition = 0;
        std::vector<Sum> by_place;
        JointInputs inputs;
    };
    // The variance is split into that of features weighed on their own, which are mostly names,
    // and that of weights which other candidates teach too.
    struct Forecast {
        double mean;
        double own_variance;
        double shared_variance;
    };

    DescriptionWeights() { prior_.variances.fill(joint_family_.typical()); }

    void grow(int n_places, double share, int n_context_places, double context_size);

    // The row must last until the round has been learnt.
    void set_context(Sums& sums, const SparseRow& row) const;
    Forecast forecast(Sums& sums, const EncodedDescription& description, const Drift& drift) const;
    double settleable_share() const { return turnover_.settleable_share(lone_family_.typical()); }
    double trend(Sums& sums, const SparseRow& description) const;
    // After forecast() and trend() for this description.
    void learn(const Sums& sums, const SparseRow& description, const Observation& observation,
               const Drift& drift);

    // Keeps the priors.
    void forget_all(const Drift& drift);
    void forget_feature(int place);
    void forget_context_feature(int place, const Drift& drift) {
        if (place < static_cast<int>(born_.size())) born_[place] = drift.round() + 1;
    }

    void transfer(Archive& archive, std::uint32_t version, int n_places, int n_context_places);

private:
    struct Feature {
        LoneWeight weight;    // unless it is weighed jointly
        WeightTable crosses;  // by the context's place
    };

    int kind_of(int place) const { return place < prior_.size ? 0 : 1; }
    void sum_up(Sums& sums, int place, const Drift& drift) const;
    double newcomer_share(const Sums& sums, int place, double value) const;
    void learn_newcomers(const Sums& sums, const SparseRow& description,
                         const Observation& observation);
    void learn_lone(LoneWeight& weight, double value, const Observation& observation,
                    const Drift& drift, PriorFamily& family, double prior_mean);
    void refit(const Drift& drift);

    JointPrior prior_;
    JointWeights joint_;
    std::int64_t version_ = 1;  // of its covariance
    std::vector<Feature> features_{1};
    std::vector<std::int64_t> born_;  // of each of the context's places
    PriorFamily joint_family_{{}};
    // Weights that are learnt apart cannot take back what they gave each other, so names would
    // come to look ever more important, and the crosses ever less. Those ways are barred.
    PriorFamily lone_family_{{kMaxLogOdds, 0}};
    std::array<PriorFamily, 2> cross_families_{PriorFamily({kCrossNarrowing}),
                                               lone_family_};  // joint, lone
    Belief newcomers_;  // the prior mean of a name's weight, which moves as new names come
    std::int64_t n_crosses_ = 0;
    Turnover turnover_;
    std::int64_t rounds_ = 0;
    std::int64_t next_refit_ = 0;
    std::int64_t refitted_ = 0;

    Square covariance_;
};

}  // namespace neuralbandit::adaptive
