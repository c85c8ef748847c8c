// Exp4 (Auer, Cesa-Bianchi, Freund and Schapire, 2002). Each expert advises a distribution over
// the arms. Their weighted mixture is played, and every expert is credited with its share in the
// played arm, where Exp3 would credit only the one that was drawn.
#include <algorithm>

#include "neuralbandit/base/draw.hpp"
#include "neuralbandit/nn/network_bank.hpp"
#include "neuralbandit/policies/arm_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"
#include "neuralbandit/policies/exp3.hpp"
#include "neuralbandit/policies/gamma_greedy.hpp"

namespace neuralbandit {

namespace {

class Exp4 : public ArmPolicy {
public:
    std::vector<double> inspect(std::string_view name) const final {
        return name == "model_probabilities" ? weights_.probabilities() : Policy::inspect(name);
    }

protected:
    Exp4(const Setup& setup, int n_experts, double gamma)
        : ArmPolicy(setup), weights_(n_experts, 0), exploration_{gamma} {}

    int n_experts() const { return weights_.size(); }
    double share(int expert) const { return weights_.probability(expert); }
    double advice_bytes_per_arm() const { return n_experts() * sizeof(double); }

    void arm_probabilities(const Request& request, double* probabilities) final {
        const Arms available = request.available;
        advice_.assign(static_cast<std::size_t>(available.size()) * n_experts(), 0.0);
        advise(request, advice_.data());
        for (int i = 0; i < available.size(); ++i) {
            double mixture = 0;
            for (int expert = 0; expert < n_experts(); ++expert) {
                mixture += share(expert) * advice_[i * n_experts() + expert];
            }
            probabilities[available[i]] = exploration_.probability(mixture, available);
        }
    }

    // advice[expert] is the chance that the expert gave the played arm.
    void credit_experts(const double* advice, const Decision& decision, double reward) {
        if (reward == 0) return;
        const double floor = exploration_.gamma / n_arms();
        weights_.credit_all(advice, reward * floor / std::max(decision.probability, floor));
    }

    void credit_experts_from_memo(const Decision& decision, double reward) {
        const std::vector<double>& memo = decision.memo;
        const auto is_chance = [](double value) { return value >= 0 && value <= 1; };
        check_memo(static_cast<int>(memo.size()) == n_experts() &&
                   std::all_of(memo.begin(), memo.end(), is_chance));
        credit_experts(memo.data(), decision, reward);
    }

    void on_transfer(Archive& archive) override {
        archive.section("Exp4", 1, [&](std::uint32_t /*version*/) {
            archive.random(random_);
            weights_.transfer(archive);
        });
    }

private:
    // advice[i * n_experts() + expert], which arrives as 0, is that expert's for available[i].
    virtual void advise(const Request& request, double* advice) = 0;

    void choose_arm(const Request& request, Decision& decision) final {
        const Arms available = request.available;
        probabilities_.resize(n_arms());
        arm_probabilities(request, probabilities_.data());
        decision.arm = draw_arm(available, probabilities_.data(), random_);
        decision.probability = probabilities_[decision.arm];
        const auto position =
            std::find(available.begin(), available.end(), decision.arm) - available.begin();
        const double* advice = advice_.data() + position * n_experts();
        decision.memo.assign(advice, advice + n_experts());
    }

    Exp3 weights_;  // without exploration of its own: Exp4 explores among the arms
    GammaGreedy exploration_;
    std::vector<double> advice_;
    std::vector<double> probabilities_;
};

// Each expert is a model, which advises its best arm and learns from every round.
class Exp4OverModels final : public Exp4 {
public:
    Exp4OverModels(const Setup& setup, const std::vector<Model>& models, double gamma)
        : Exp4(setup, static_cast<int>(models.size()), gamma),
          networks_(setup.n_features, models, setup.seed) {
        check_size(n_arms());
        networks_.add_arms(n_arms());
    }

    bool forget_feature(Space space, int index) override {
        if (space == Space::kContext) networks_.forget_feature(index);
        return true;
    }

private:
    void advise(const Request& request, double* advice) override {
        const float* scores = networks_.score_all(request.context, request.available);
        for (int expert = 0; expert < n_experts(); ++expert) {
            const int best = best_position(scores + expert, request.available.size(), n_experts());
            advice[best * n_experts() + expert] = 1;
        }
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        if (!decision.memo.empty()) credit_experts_from_memo(decision, reward);
        networks_.train(context, decision.arm, reward, 1);
    }

    void arm_scores(const Context& context, double* scores) override {
        const float* all_scores = networks_.score_all(context, all_arms());
        for (const int arm : all_arms()) {
            scores[arm] = 0;
            for (int expert = 0; expert < n_experts(); ++expert) {
                scores[arm] += share(expert) * all_scores[arm * n_experts() + expert];
            }
        }
    }

    void check_size(int arms) const override {
        require_memory((networks_.bytes_per_arm() + advice_bytes_per_arm()) * arms);
    }

    void on_add_arm() override { networks_.add_arms(1); }

    void on_reset_arm(int arm) override { networks_.reset_arm(arm, resets()); }

    void on_transfer(Archive& archive) override {
        Exp4::on_transfer(archive);
        networks_.transfer(archive);
    }

    NetworkBank networks_;
};

// The experts are the user's, and the context is their advice, expert after expert.
class Exp4OverAdvice final : public Exp4 {
public:
    Exp4OverAdvice(const Setup& setup, int n_experts, double gamma)
        : Exp4(setup, n_experts, gamma), advised_arms_(setup.n_features / n_experts) {
        check_size(n_arms());
    }

private:
    // Each expert's advice is scaled to sum to 1 over the available arms; none at all is uniform.
    void advise(const Request& request, double* advice) override {
        const Context& context = request.context;
        const Arms available = request.available;
        totals_.assign(n_experts(), 0.0);
        for (int i = 0; i < context.size; ++i) {
            if (context.exact[i] < 0) {
                reject("advice cannot be negative, but feature ", context.indices[i], " is ",
                       context.exact[i]);
            }
            const int expert = context.indices[i] / advised_arms_;
            const int arm = context.indices[i] % advised_arms_;
            const int* found = std::lower_bound(available.begin(), available.end(), arm);
            if (found == available.end() || *found != arm) continue;
            advice[(found - available.begin()) * n_experts() + expert] = context.exact[i];
            totals_[expert] += context.exact[i];
        }
        for (int i = 0; i < available.size(); ++i) {
            for (int expert = 0; expert < n_experts(); ++expert) {
                double& chance = advice[i * n_experts() + expert];
                chance = totals_[expert] > 0 ? chance / totals_[expert] : 1.0 / available.size();
            }
        }
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        if (!decision.memo.empty()) return credit_experts_from_memo(decision, reward);
        std::vector<double> advice(static_cast<std::size_t>(n_arms()) * n_experts());
        advise({context, all_arms()}, advice.data());
        credit_experts(advice.data() + decision.arm * n_experts(), decision, reward);
    }

    void arm_scores(const Context& context, double* scores) override {
        arm_probabilities({context, all_arms()}, scores);
    }

    void check_size(int arms) const override { require_memory(advice_bytes_per_arm() * arms); }
    void on_add_arm() override {}
    void on_reset_arm(int /*arm*/) override {}  // it knows experts, and nothing of any arm

    int advised_arms_;
    std::vector<double> totals_;
};

}  // namespace

PolicyPointer make_exp4(const Setup& setup, const std::vector<Model>& models, double gamma) {
    return std::make_unique<Exp4OverModels>(setup, models, gamma);
}

PolicyPointer make_exp4_over_advice(const Setup& setup, int n_experts, double gamma) {
    return std::make_unique<Exp4OverAdvice>(setup, n_experts, gamma);
}

}  // namespace neuralbandit
