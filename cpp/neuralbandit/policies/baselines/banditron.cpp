// Banditron (Kakade, Shalev-Shwartz and Tewari, 2008): a perceptron for each arm, played
// γ-greedily. The reward stands where the paper has 1 for a right label and 0 for a wrong one.
#include <algorithm>

#include "neuralbandit/base/draw.hpp"
#include "neuralbandit/policies/arm_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"
#include "neuralbandit/policies/gamma_greedy.hpp"

namespace neuralbandit {

namespace {

class Banditron final : public ArmPolicy {
public:
    Banditron(const Setup& setup, double gamma, bool bias)
        : ArmPolicy(setup), exploration_{gamma}, bias_(bias) {
        grow_to(n_arms());
    }

    bool forget_feature(Space space, int index) override {
        if (space != Space::kContext) return true;
        for (std::vector<double>& weights : weights_) weights[index] = 0;
        return true;
    }

private:
    // A logged probability may be tiny; with these bounds the weights stay finite.
    static constexpr double kMinProbability = 1e-12;
    static constexpr double kMaxWeight = 1e100;

    void choose_arm(const Request& request, Decision& decision) override {
        const int greedy = greedy_arm(request.context, request.available);
        decision.arm = exploration_.draw(greedy, request.available, random_);
        decision.probability =
            exploration_.probability(decision.arm == greedy ? 1 : 0, request.available);
        decision.memo.push_back(greedy);
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        const int greedy = decision.memo.empty() ? greedy_arm(context, all_arms())
                                                 : memo_index(decision.memo[0], n_arms());
        const double credit = reward / std::max(decision.probability, kMinProbability);
        if (greedy == decision.arm) return add(context, greedy, credit - 1);
        add(context, decision.arm, credit);
        if (!was_reset_since(decision, greedy)) add(context, greedy, -1);
    }

    void arm_scores(const Context& context, double* scores) override {
        for (const int arm : all_arms()) scores[arm] = score(context, arm);
    }

    void arm_probabilities(const Request& request, double* probabilities) override {
        probabilities[greedy_arm(request.context, request.available)] = 1;
        exploration_.spread(request.available, probabilities);
    }

    int greedy_arm(const Context& context, Arms available) const {
        return best_arm(available, [&](int arm) { return score(context, arm); });
    }

    double score(const Context& context, int arm) const {
        const std::vector<double>& weights = weights_[arm];
        double sum = weights.back();
        for (int i = 0; i < context.size; ++i)
            sum += weights[context.indices[i]] * context.exact[i];
        return sum;
    }

    void add(const Context& context, int arm, double step) {
        std::vector<double>& weights = weights_[arm];
        for (int i = 0; i < context.size; ++i)
            weights[context.indices[i]] += step * context.exact[i];
        if (bias_) weights.back() += step;
    }

    void grow_to(int arms) {
        check_size(arms);
        while (static_cast<int>(weights_.size()) < arms) weights_.emplace_back(n_features() + 1);
    }

    void check_size(int arms) const override {
        require_memory((n_features() + 1.0) * arms * sizeof(double));
    }
    void on_add_arm() override { grow_to(n_arms() + 1); }

    void on_reset_arm(int arm) override {
        std::fill(weights_[arm].begin(), weights_[arm].end(), 0.0);
    }

    void on_transfer(Archive& archive) override {
        archive.section("Banditron", 1, [&](std::uint32_t /*version*/) {
            archive.random(random_);
            for (std::vector<double>& weights : weights_) {
                archive.values(weights);
                archive.require_within(weights, -kMaxWeight, kMaxWeight);
            }
        });
    }

    GammaGreedy exploration_;
    bool bias_;
    std::vector<std::vector<double>> weights_;  // per arm: one for each feature, then the bias
};

}  // namespace

PolicyPointer make_banditron(const Setup& setup, double gamma, bool bias) {
    return std::make_unique<Banditron>(setup, gamma, bias);
}

}  // namespace neuralbandit
