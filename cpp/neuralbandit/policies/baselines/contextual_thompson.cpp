// Thompson sampling with linear payoffs (Agrawal and Goyal, 2012), with a model for each arm.
// Weights drawn from N(A⁻¹b, alpha² A⁻¹) give a score that is normal too, so only that is drawn.
//
// Candidates share their weights, and the paper draws those once for all. Here each candidate gets
// a draw of its own, since the chance of winning among correlated scores cannot be worked out.
#include <algorithm>
#include <numeric>

#include "neuralbandit/policies/baselines/normal_race.hpp"
#include "neuralbandit/policies/baselines/ridge_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"

namespace neuralbandit {

namespace {

class ContextualThompson final : public RidgePolicy {
public:
    ContextualThompson(const Setup& setup, double alpha, double ridge, bool bias)
        : RidgePolicy(setup, ridge, bias), alpha_(alpha) {}

private:
    // Each slot has a race of its own, which makes its probability exact given the slots before.
    void on_rank(const Offer& offer, int n_slots, Decision* decisions) override {
        const std::vector<Ridge::Prediction>& predictions = predict(offer);
        list_all(offer);
        for (int slot = 0; slot < n_slots; ++slot) {
            enter_unplaced(offer, predictions);
            const int winner = race_.draw(random_);
            decisions[slot].candidate = unplaced_[winner];
            if (offer.needs_probability) decisions[slot].probability = race_.chances()[winner];
            unplaced_.erase(unplaced_.begin() + winner);
        }
    }

    void on_scores(const Offer& offer, double* scores) override {
        for (const Ridge::Prediction& one : predict(offer)) *scores++ = one.mean;
    }

    void on_probabilities(const Offer& offer, double* probabilities) override {
        list_all(offer);
        enter_unplaced(offer, predict(offer));
        const std::vector<double>& chances = race_.chances();
        std::copy(chances.begin(), chances.end(), probabilities);
    }

    void list_all(const Offer& offer) {
        unplaced_.resize(offer.candidates.size());
        std::iota(unplaced_.begin(), unplaced_.end(), 0);
    }

    void enter_unplaced(const Offer& offer, const std::vector<Ridge::Prediction>& predictions) {
        race_.clear();
        for (const int i : unplaced_) {
            race_.enter(predictions[i].mean - offer.candidates[i].penalty,
                        alpha_ * predictions[i].deviation);
        }
    }

    void on_transfer(Archive& archive) override {
        archive.section("ContextualThompson", 1, [&](std::uint32_t /*version*/) {
            archive.random(random_);
            RidgePolicy::on_transfer(archive);
        });
    }

    double alpha_;
    // Scratch.
    NormalRace race_;
    std::vector<int> unplaced_;
};

}  // namespace

PolicyPointer make_contextual_thompson(const Setup& setup, double alpha, double ridge, bool bias) {
    return std::make_unique<ContextualThompson>(setup, alpha, ridge, bias);
}

}  // namespace neuralbandit
