// Epoch-Greedy (Langford and Zhang, 2007), with a network for each arm as its learner. Epoch n is
// one uniform round, the only one that teaches, and exploitation · √(n / arms) greedy rounds.
// Here that is the epoch's mean length: each round explores with the matching chance, so that
// every arm has a probability to log, and decisions that await their rewards need no schedule.
#include <cmath>

#include "neuralbandit/nn/network_bank.hpp"
#include "neuralbandit/policies/arm_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"
#include "neuralbandit/policies/gamma_greedy.hpp"

namespace neuralbandit {

namespace {

class EpochGreedy final : public ArmPolicy {
public:
    EpochGreedy(const Setup& setup, const Model& model, double exploitation)
        : ArmPolicy(setup),
          networks_(setup.n_features, {model}, setup.seed),
          exploitation_(exploitation) {
        check_size(n_arms());
        networks_.add_arms(n_arms());
    }

    bool forget_feature(Space space, int index) override {
        if (space == Space::kContext) networks_.forget_feature(index);
        return true;
    }

private:
    void choose_arm(const Request& request, Decision& decision) override {
        const Arms available = request.available;
        const GammaGreedy rule = exploration();
        const int greedy = greedy_arm(request);
        const bool explores = random_.uniform() < rule.gamma;
        decision.arm = explores ? available[random_.below(available.size())] : greedy;
        decision.probability = rule.probability(decision.arm == greedy ? 1 : 0, available);
        decision.memo.push_back(explores ? 1 : 0);
    }

    // Someone else's decision teaches the networks, but ends no epoch.
    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        if (!decision.memo.empty()) {
            if (decision.memo[0] == 0) return;
            ++epochs_;
        }
        networks_.train(context, decision.arm, reward, 1);
    }

    void arm_scores(const Context& context, double* scores) override {
        std::copy_n(networks_.score_all(context, all_arms()), n_arms(), scores);
    }

    void arm_probabilities(const Request& request, double* probabilities) override {
        probabilities[greedy_arm(request)] = 1;
        exploration().spread(request.available, probabilities);
    }

    GammaGreedy exploration() const {
        return {1 / (1 + exploitation_ * std::sqrt(static_cast<double>(epochs_) / n_arms()))};
    }

    int greedy_arm(const Request& request) {
        const float* scores = networks_.score_all(request.context, request.available);
        return request.available[best_position(scores, request.available.size())];
    }

    void check_size(int arms) const override { require_memory(networks_.bytes_per_arm() * arms); }
    void on_add_arm() override { networks_.add_arms(1); }
    void on_reset_arm(int arm) override { networks_.reset_arm(arm, resets()); }

    void on_transfer(Archive& archive) override {
        archive.section("EpochGreedy", 1, [&](std::uint32_t /*version*/) {
            archive.random(random_);
            archive.values(&epochs_, 1);
            networks_.transfer(archive);
        });
    }

    NetworkBank networks_;
    double exploitation_;
    std::uint64_t epochs_ = 0;
};

}  // namespace

PolicyPointer make_epoch_greedy(const Setup& setup, const Model& model, double exploitation) {
    return std::make_unique<EpochGreedy>(setup, model, exploitation);
}

}  // namespace neuralbandit
