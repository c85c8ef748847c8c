// NeuralBandit2: Exp3 draws a model, and that model picks the arm. Every model then learns from
// the reward, and Exp3 credits the drawn one.
#include "neuralbandit/policies/exp3.hpp"
#include "neuralbandit/policies/neural_policy.hpp"

namespace neuralbandit {

namespace {

class NeuralBandit2 final : public NeuralPolicy {
public:
    NeuralBandit2(const Setup& setup, const NeuralOptions& options, double gamma_model)
        : NeuralPolicy(setup, options), exp3_(n_models(), gamma_model) {}

    std::vector<double> inspect(std::string_view name) const override {
        return name == "model_probabilities" ? exp3_.probabilities() : Policy::inspect(name);
    }

private:
    static constexpr int kModel = kDraws;
    static constexpr int kModelProbability = kDraws + 1;

    void choose_arm(const Request& request, Decision& decision) override {
        const int model = exp3_.draw(random_);
        drawn_.assign(request.available.size(), model);
        play_with(drawn_.data(), request, decision);
        decision.memo.push_back(model);
        decision.memo.push_back(exp3_.probability(model));
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        const std::vector<double>& memo = decision.memo;
        if (memo.empty()) return teach_networks(context, decision, reward);
        check_memo(memo.size() == kModelProbability + 1 && memo[kModelProbability] > 0);
        const int model = memo_index(memo[kModel], n_models());
        teach_networks(context, decision, reward);
        exp3_.credit(model, memo[kModelProbability], reward);
    }

    double model_probability(int /*arm*/, int model) const override {
        return exp3_.probability(model);
    }

    void add_greedy_chances(const float* scores, Arms available, double* chances) override {
        for (int model = 0; model < n_models(); ++model) {
            const int best = best_position(scores + model, available.size(), n_models());
            chances[available[best]] += exp3_.probability(model);
        }
    }

    void on_transfer(Archive& archive) override {
        archive.section("NeuralBandit2", 1, [&](std::uint32_t /*version*/) {
            NeuralPolicy::on_transfer(archive);
            exp3_.transfer(archive);
        });
    }

    Exp3 exp3_;
    std::vector<int> drawn_;
};

}  // namespace

PolicyPointer make_neural_bandit2(const Setup& setup, const NeuralOptions& options,
                                  double gamma_model) {
    return std::make_unique<NeuralBandit2>(setup, options, gamma_model);
}

}  // namespace neuralbandit
