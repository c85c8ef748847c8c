// Thompson sampling with linear payoffs (Agrawal and Goyal, 2012), with a model for each arm.
// Weights drawn from N(A⁻¹b, alpha² A⁻¹) give a score that is normal too, so only that is drawn.
#include "neuralbandit/policies/baselines/normal_race.hpp"
#include "neuralbandit/policies/baselines/ridge_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"

NEURALBANDIT_BEGIN

namespace {

class ContextualThompson final : public RidgePolicy {
public:
    ContextualThompson(const Setup& setup, double alpha, double ridge, bool bias)
        : RidgePolicy(setup, ridge, bias),
          alpha_(alpha),
          random_(setup.seed, Purpose::kExploration) {}

    Random* choice_generator() override { return &random_; }

private:
    void on_choose(const Request& request, Decision& decision) override {
        line_up(request);
        const int winner = race_.draw(random_);
        decision.arm = request.available[winner];
        if (request.needs_probability) decision.probability = race_.chances()[winner];
    }

    void on_scores(const Context& context, double* scores) override {
        for (const int arm : all_arms()) scores[arm] = predict(context, arm).mean;
    }

    void on_probabilities(const Request& request, double* probabilities) override {
        line_up(request);
        const std::vector<double>& chances = race_.chances();
        for (int i = 0; i < request.available.size(); ++i) {
            probabilities[request.available[i]] = chances[i];
        }
    }

    void line_up(const Request& request) {
        race_.clear();
        for (const int arm : request.available) {
            const auto [mean, deviation] = predict(request.context, arm);
            race_.enter(mean, alpha_ * deviation);
        }
    }

    void on_transfer(Archive& archive) override {
        archive.section("ContextualThompson", 1, [&](std::uint32_t /*version*/) {
            archive.random(random_);
            RidgePolicy::on_transfer(archive);
        });
    }

    double alpha_;
    Random random_;
    NormalRace race_;
};

}  // namespace

PolicyPointer make_contextual_thompson(const Setup& setup, double alpha, double ridge, bool bias) {
    return std::make_unique<ContextualThompson>(setup, alpha, ridge, bias);
}

NEURALBANDIT_END
