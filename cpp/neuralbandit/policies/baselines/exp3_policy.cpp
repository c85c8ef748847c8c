// Exp3 over the arms. It ignores the context.
#include "neuralbandit/base/draw.hpp"
#include "neuralbandit/policies/arm_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"
#include "neuralbandit/policies/exp3.hpp"

namespace neuralbandit {

namespace {

class Exp3Policy final : public ArmPolicy {
public:
    Exp3Policy(const Setup& setup, double gamma) : ArmPolicy(setup), exp3_(n_arms(), gamma) {}

    bool forget_feature(Space /*space*/, int /*index*/) override { return true; }

private:
    void choose_arm(const Request& request, Decision& decision) override {
        probabilities_.resize(n_arms());
        exp3_.probabilities_among(request.available, probabilities_.data());
        decision.arm = draw_arm(request.available, probabilities_.data(), random_);
        decision.probability = probabilities_[decision.arm];
    }

    void learn_arm(const Context& /*context*/, const Decision& decision, double reward) override {
        exp3_.credit(decision.arm, decision.probability, reward);
    }

    void arm_scores(const Context& /*context*/, double* scores) override {
        for (const int arm : all_arms()) scores[arm] = exp3_.log_weight(arm);
    }

    void arm_probabilities(const Request& request, double* probabilities) override {
        exp3_.probabilities_among(request.available, probabilities);
    }

    void on_add_arm() override { exp3_.add_option(); }
    void on_reset_arm(int arm) override { exp3_.reset_option(arm); }

    void on_transfer(Archive& archive) override {
        archive.section("Exp3", 1, [&](std::uint32_t /*version*/) {
            archive.random(random_);
            exp3_.transfer(archive);
        });
    }

    Exp3 exp3_;
    std::vector<double> probabilities_;
};

}  // namespace

PolicyPointer make_exp3(const Setup& setup, double gamma) {
    return std::make_unique<Exp3Policy>(setup, gamma);
}

}  // namespace neuralbandit
