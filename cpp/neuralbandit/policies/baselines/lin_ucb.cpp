// LinUCB with disjoint models (Li, Chu, Langford and Schapire, 2010): plays the arm whose
// prediction is highest after adding alpha deviations.
#include "neuralbandit/base/draw.hpp"
#include "neuralbandit/policies/baselines/ridge_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"

NEURALBANDIT_BEGIN

namespace {

class LinUcb final : public RidgePolicy {
public:
    LinUcb(const Setup& setup, double alpha, double ridge, bool bias)
        : RidgePolicy(setup, ridge, bias), alpha_(alpha) {}

private:
    void on_choose(const Request& request, Decision& decision) override {
        decision.arm = most_promising(request);
    }

    void on_scores(const Context& context, double* scores) override {
        for (const int arm : all_arms()) scores[arm] = upper_bound(context, arm);
    }

    void on_probabilities(const Request& request, double* probabilities) override {
        probabilities[most_promising(request)] = 1;
    }

    int most_promising(const Request& request) {
        return best_arm(request.available,
                        [&](int arm) { return upper_bound(request.context, arm); });
    }

    double upper_bound(const Context& context, int arm) {
        const auto [mean, deviation] = predict(context, arm);
        return mean + alpha_ * deviation;
    }

    double alpha_;
};

}  // namespace

PolicyPointer make_lin_ucb(const Setup& setup, double alpha, double ridge, bool bias) {
    return std::make_unique<LinUcb>(setup, alpha, ridge, bias);
}

NEURALBANDIT_END
