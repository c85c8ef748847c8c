// NeuralBandit3: each arm's own Exp3 draws the model that scores that arm. Every model then learns
// from the reward, and every available arm's Exp3 credits the model that it drew.
#include <algorithm>

#include "neuralbandit/policies/exp3.hpp"
#include "neuralbandit/policies/neural_policy.hpp"

namespace neuralbandit {

namespace {

class NeuralBandit3 final : public NeuralPolicy {
public:
    NeuralBandit3(const Setup& setup, const NeuralOptions& options, double gamma_model)
        : NeuralPolicy(setup, options),
          untrained_(n_models(), gamma_model),
          exp3s_(n_arms(), untrained_) {}

    std::vector<double> inspect(std::string_view name) const override {
        if (name != "model_probabilities") return Policy::inspect(name);
        std::vector<double> probabilities;
        for (const Exp3& exp3 : exp3s_) {
            for (const double one : exp3.probabilities()) probabilities.push_back(one);
        }
        return probabilities;
    }

private:
    // The memo has one such draw per available arm.
    enum Draw : std::uint8_t { kArm, kModel, kModelProbability, kDrawSize };

    struct Contender {
        float score;
        int position;  // of its arm among the available ones
        int model;
    };

    void choose_arm(const Request& request, Decision& decision) override {
        const Arms available = request.available;
        drawn_.resize(available.size());
        for (int i = 0; i < available.size(); ++i) drawn_[i] = exp3s_[available[i]].draw(random_);
        play_with(drawn_.data(), request, decision);
        decision.memo.resize(kDraws + available.size() * kDrawSize);
        for (int i = 0; i < available.size(); ++i) {
            double* draw = &decision.memo[kDraws + i * kDrawSize];
            draw[kArm] = available[i];
            draw[kModel] = drawn_[i];
            draw[kModelProbability] = model_probability(available[i], drawn_[i]);
        }
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        const std::vector<double>& memo = decision.memo;
        for (std::size_t at = kDraws; at < memo.size(); at += kDrawSize) {
            check_memo(at + kDrawSize <= memo.size() && memo[at + kModelProbability] > 0);
            memo_index(memo[at + kArm], n_arms());
            memo_index(memo[at + kModel], n_models());
        }
        teach_networks(context, decision, reward);
        for (std::size_t at = kDraws; at < memo.size(); at += kDrawSize) {
            const auto arm = static_cast<int>(memo[at + kArm]);
            if (was_reset_since(decision, arm)) continue;
            exp3s_[arm].credit(static_cast<int>(memo[at + kModel]), memo[at + kModelProbability],
                               reward);
        }
    }

    double model_probability(int arm, int model) const override {
        return exp3s_[arm].probability(model);
    }

    // The arms' scores are independent. Going down from the highest, a contender wins if it is
    // drawn and no other arm drew one of the contenders above it.
    void add_greedy_chances(const float* scores, Arms available, double* chances) override {
        rank_contenders(scores, available.size());
        unseen_.assign(available.size(), 1.0);
        double none_above = 1;  // the product of unseen_
        for (const Contender& contender : contenders_) {
            const int arm = available[contender.position];
            double& unseen = unseen_[contender.position];
            const double drawn = model_probability(arm, contender.model);
            const double others = none_above / unseen;
            chances[arm] += drawn * others;
            unseen -= drawn;
            if (unseen <= 0) break;
            none_above = others * unseen;
        }
    }

    // Best first, without those that lose to all of some arm's scores.
    void rank_contenders(const float* scores, int n_available) {
        float bar = 0;
        for (int i = 0; i < n_available; ++i) {
            const float* of_arm = scores + i * n_models();
            bar = std::max(bar, *std::min_element(of_arm, of_arm + n_models()));
        }
        contenders_.clear();
        for (int i = 0; i < n_available; ++i) {
            for (int model = 0; model < n_models(); ++model) {
                const float score = scores[i * n_models() + model];
                if (score >= bar) contenders_.push_back({score, i, model});
            }
        }
        std::sort(contenders_.begin(), contenders_.end(),
                  [](const Contender& a, const Contender& b) {
                      return a.score != b.score ? a.score > b.score : a.position < b.position;
                  });
    }

    void on_add_arm() override {
        NeuralPolicy::on_add_arm();
        exp3s_.push_back(untrained_);
    }

    void on_reset_arm(int arm) override {
        NeuralPolicy::on_reset_arm(arm);
        exp3s_[arm] = untrained_;
    }

    void on_transfer(Archive& archive) override {
        archive.section("NeuralBandit3", 1, [&](std::uint32_t /*version*/) {
            NeuralPolicy::on_transfer(archive);
            for (Exp3& exp3 : exp3s_) exp3.transfer(archive);
        });
    }

    Exp3 untrained_;
    std::vector<Exp3> exp3s_;

    std::vector<int> drawn_;
    std::vector<Contender> contenders_;
    std::vector<double> unseen_;  // per arm: the chance of the contenders not yet passed
};

}  // namespace

PolicyPointer make_neural_bandit3(const Setup& setup, const NeuralOptions& options,
                                  double gamma_model) {
    return std::make_unique<NeuralBandit3>(setup, options, gamma_model);
}

}  // namespace neuralbandit
