// Plays one stream with AdaptiveBandit. bench/suites/ablation.py builds it, with a tuning.hpp whose
// constants can be set, and calls it through ctypes.
#include <cstdint>
#include <vector>

#include "neuralbandit/base/denormals.hpp"
#include "neuralbandit/policies/catalogue.hpp"

// Both tables have a row for each round. Writes the arm that each round played.
extern "C" void play(std::int64_t rounds, int n_features, int n_arms, const double* contexts,
                     const double* rewards, int seed, int* arms) {
    using namespace neuralbandit;
    const FlushDenormals flush;
    const PolicyPointer policy =
        make_adaptive_bandit({n_features, n_arms, static_cast<std::uint64_t>(seed), 1, 1e10}, 0, 0);
    std::vector<int> indices(n_features);
    std::vector<double> values(n_features);
    std::vector<Candidate> offered;
    Decision decision;
    for (std::int64_t round = 0; round < rounds; ++round) {
        Context context{0, indices.data(), nullptr, values.data()};
        for (int feature = 0; feature < n_features; ++feature) {
            indices[context.size] = feature;
            values[context.size] = *contexts++;
            context.size += values[context.size] != 0 ? 1 : 0;
        }
        policy->rank({context, policy->plain_candidates(policy->all_arms(), offered)}, 1,
                     &decision);
        policy->learn(context, {}, decision, {rewards[round * n_arms + decision.arm]});
        arms[round] = decision.arm;
    }
}
