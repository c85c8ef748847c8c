// One ridge regression for all candidates: the hybrid model of Li, Chu, Langford and Schapire
// (2010). Its shared features z are every product of a feature of the context and one of the
// description. In the paper an arm also has weights of its own on the context; here it has one
// number, so that it costs a row and not a matrix. Each slot but the first has a number too.
//
// The arms' numbers are integrated out, which leaves a ridge regression on z less the arm's mean z.
// That is kept as in ridge.hpp: a square root S of its inverse matrix, with a row for each cross
// that has been learnt from.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "neuralbandit/policies/baselines/ridge.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

class HybridRidge {
public:
    // `bias` appends a feature that is always 1 to the context, and one to the description.
    HybridRidge(bool bias, double ridge) : bias_(bias), ridge_(ridge) {}

    // Predictions are for the first slot. They share work until the next call to begin().
    void begin(const Context& context);
    Ridge::Prediction predict(const Candidate& candidate);

    // The size that update() would leave.
    double bytes_after(const Context& context, const Context& description) const;
    void update(const Context& context, const Candidate& shown, int position, double reward);

    void forget_feature(Space space, int index);
    void reset_arm(int arm);
    void transfer(Archive& archive, int n_arms);

private:
    using Vector = std::vector<double>;  // as wide as S

    struct Cross {
        int context;
        int description;
    };

    struct KnownCross {
        int context;
        int row;
    };

    // A feature of descriptions.
    struct Feature {
        std::vector<KnownCross> crosses;  // by ascending index in the context
        // For the context of begin() number `begun`: Sᵀ z and the squares of the crosses that S
        // lacks, if this were the only feature and its value were 1.
        std::uint64_t begun = 0;
        Vector projection;
        double unknown_squares = 0;
    };

    struct ArmEffect {
        int arm = 0;
        double count = 0;
        double reward = 0;
        Vector centre;  // Sᵀ Σz / (ridge + count)
    };

    template <typename Visit>
    void for_each(const Context& features, const Visit& visit) const;
    int row_of(Cross cross) const;
    void add_cross(Cross cross);
    void list_cross(Cross cross, int row);
    void project(Feature& feature);
    ArmEffect* effect_of(int arm);
    void shrink_along(const Vector& direction, double amount);
    void forget_row(int row);

    bool bias_;
    double ridge_;
    std::vector<Vector> root_;    // S
    std::vector<Cross> crosses_;  // what each row of S stands for
    Vector targets_;              // Sᵀ b
    std::unordered_map<int, Feature> features_;
    std::vector<ArmEffect> arm_effects_;
    std::unordered_map<int, int> effect_at_;  // by arm

    // Scratch.
    Context context_;
    double context_squares_ = 0;
    std::uint64_t begun_ = 0;
    Vector projection_;  // of the latest candidate
};

}  // namespace neuralbandit
