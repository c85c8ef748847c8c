// Bayesian linear regression per arm: the committee's quick learner, and its sense of uncertainty.
//
// A feature's weights in the different arms share a normal prior, whose mean and variance are
// learnt from all arms together. So a feature that matters to no arm is switched off, and an arm
// starts out like the others. A round costs in proportion to the features set: each of their
// weights takes one Gauss-Seidel step towards the posterior mean. Correlations are tracked exactly
// among the first slots, and approximated for the rest as in assumed density filtering.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/reward_level.hpp"
#include "neuralbandit/adaptive/sparse_batch.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

struct Belief {
    double mean;
    double variance;
};

class LinearModel {
public:
    static constexpr int kTracked = 64;  // slots; their Gram matrix takes 32 KB an arm
    // Old evidence fades, so that slow change is followed and idle arms are tried again.
    static constexpr double kMemory = 500000;  // in rounds

    // `level` must outlive the model.
    LinearModel(const RewardLevel& level, int most_slots);

    static double bytes_per_arm(int n_slots);

    // `typical_size` is the number of features set in a context, which share the prior variance.
    void grow(int n_slots, double typical_size);
    void add_arm();
    // A newcomer may be quite unlike the other arms, so it gets a wider prior.
    void forget_arm(int arm, bool newcomer);
    void forget_slot(int slot);
    void forget_all();

    double plays(int arm) const { return arms_[arm].mass[0]; }  // that it still remembers
    Belief forecast(Entries inputs, int arm) const;
    void learn(Entries inputs, int arm, double reward);

    void transfer(Archive& archive, int n_slots);

private:
    struct Weight {
        float mean;
        float variance;
    };
    struct Arm {
        std::vector<Weight> weights;
        // Per slot, Σx² and Σx·(reward less the other slots' part in it).
        std::vector<double> mass;
        std::vector<double> moment;
        std::vector<double> gram;   // n_tracked_ × n_tracked_, with a zero diagonal
        double extra_variance = 0;  // in the prior of slot 0
    };
    struct Prior {
        double mean;
        double variance;
        std::int64_t count;
        std::int64_t next_fit;
    };

    int n_slots() const { return static_cast<int>(priors_.size()); }
    double reference_variance(int slot) const;
    void solve(Arm& arm, int slot) const;
    void fit_prior(int slot);
    void fade_one_arm();

    const RewardLevel* level_;
    int most_slots_;
    int n_tracked_;
    std::vector<Arm> arms_;
    std::vector<Prior> priors_;
    double typical_size_ = 0;
    std::int64_t rounds_ = 0;
};

}  // namespace adaptive
NEURALBANDIT_END
