// What NeuralBandit1, 2 and 3 (Allesiardo, Féraud and Bouneffouf, 2014) share: their networks,
// γ-greedy exploration and the weighted step. docs/methods/algorithms.md lists the departures.
#pragma once

#include <vector>

#include "neuralbandit/nn/network_bank.hpp"
#include "neuralbandit/policies/arm_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"
#include "neuralbandit/policies/gamma_greedy.hpp"

namespace neuralbandit {

class NeuralPolicy : public ArmPolicy {
public:
    NeuralPolicy(const Setup& setup, const NeuralOptions& options);

    bool forget_feature(Space space, int index) final {
        if (space == Space::kContext) networks_.forget_feature(index);
        return true;
    }

protected:
    // A memo starts with these; the committees append their draws.
    enum Memo : std::uint8_t { kChanceGivenModels, kWasGreedy, kDraws };

    int n_models() const { return networks_.n_models(); }

    // Scores available[i] with model models[i], picks an arm γ-greedily and starts the memo.
    void play_with(const int* models, const Request& request, Decision& decision);
    // Updates the played arm's network in every model.
    void teach_networks(const Context& context, const Decision& decision, double reward);

    void on_add_arm() override;
    void on_reset_arm(int arm) override;
    void on_transfer(Archive& archive) override;

private:
    // The chance that `model` is the one that scores `arm`.
    virtual double model_probability(int arm, int model) const = 0;
    // Adds to chances[arm] the chance that the arm is the greedy one, over the draws of models.
    // `scores` is as from NetworkBank::score_all().
    virtual void add_greedy_chances(const float* scores, Arms available, double* chances) = 0;

    void check_size(int arms) const final { require_memory(networks_.bytes_per_arm() * arms); }
    void arm_scores(const Context& context, double* scores) final;
    void arm_probabilities(const Request& request, double* probabilities) final;
    void on_rows(Measure measure, const Rows& rows, Arms available, double* values) final;

    void average_over_models(const float* all_scores, double* scores) const;
    void probabilities_from(const float* all_scores, Arms available, double* probabilities);
    double step_weight(const Decision& decision) const;

    NetworkBank networks_;
    GammaGreedy exploration_;
    bool greedy_weighting_;
    double max_weight_;
    std::vector<std::uint64_t> steps_;  // of training, per arm

    std::vector<float> drawn_scores_;
    std::vector<double> probabilities_;
};

}  // namespace neuralbandit
