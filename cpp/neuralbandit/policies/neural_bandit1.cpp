// NeuralBandit1: one network per arm, played γ-greedily.
#include "neuralbandit/policies/neural_policy.hpp"

namespace neuralbandit {

namespace {

class NeuralBandit1 final : public NeuralPolicy {
public:
    using NeuralPolicy::NeuralPolicy;

private:
    void choose_arm(const Request& request, Decision& decision) override {
        only_model_.resize(n_arms());
        play_with(only_model_.data(), request, decision);
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        teach_networks(context, decision, reward);
    }

    double model_probability(int /*arm*/, int /*model*/) const override { return 1; }

    void add_greedy_chances(const float* scores, Arms available, double* chances) override {
        chances[available[best_position(scores, available.size())]] += 1;
    }

    std::vector<int> only_model_;  // zeros
};

}  // namespace

PolicyPointer make_neural_bandit1(const Setup& setup, const NeuralOptions& options) {
    return std::make_unique<NeuralBandit1>(setup, options);
}

}  // namespace neuralbandit
