// LinUCB (Li, Chu, Langford and Schapire, 2010): plays the arm whose prediction is highest after
// adding alpha deviations. Plain arms have its disjoint models, and candidates its hybrid one.
#include <algorithm>
#include <numeric>
#include <tuple>

#include "neuralbandit/policies/baselines/ridge_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"

namespace neuralbandit {

namespace {

class LinUcb final : public RidgePolicy {
public:
    LinUcb(const Setup& setup, double alpha, double ridge, bool bias)
        : RidgePolicy(setup, ridge, bias), alpha_(alpha) {}

private:
    void on_rank(const Offer& offer, int n_slots, Decision* decisions) override {
        sort_best(offer, n_slots);
        for (int slot = 0; slot < n_slots; ++slot) decisions[slot].candidate = order_[slot];
    }

    void on_scores(const Offer& offer, double* scores) override {
        for (const Ridge::Prediction& one : predict(offer)) *scores++ = upper_bound(one);
    }

    void on_probabilities(const Offer& offer, double* probabilities) override {
        sort_best(offer, 1);
        std::fill_n(probabilities, offer.candidates.size(), 0.0);
        probabilities[order_[0]] = 1;
    }

    // Ties go by arm and then by description, so that the order of the offer does not matter.
    void sort_best(const Offer& offer, int count) {
        const std::vector<Ridge::Prediction>& predictions = predict(offer);
        const auto tie_break = [&](int i) {
            const Candidate& one = offer.candidates[i];
            return std::tuple(one.arm, hash_of(one.description), i);
        };
        order_.resize(predictions.size());
        std::iota(order_.begin(), order_.end(), 0);
        std::partial_sort(order_.begin(), order_.begin() + count, order_.end(), [&](int a, int b) {
            const double first = upper_bound(predictions[a]) - offer.candidates[a].penalty;
            const double second = upper_bound(predictions[b]) - offer.candidates[b].penalty;
            return first != second ? first > second : tie_break(a) < tie_break(b);
        });
    }

    double upper_bound(const Ridge::Prediction& one) const {
        return one.mean + alpha_ * one.deviation;
    }

    double alpha_;
    std::vector<int> order_;  // scratch
};

}  // namespace

PolicyPointer make_lin_ucb(const Setup& setup, double alpha, double ridge, bool bias) {
    return std::make_unique<LinUcb>(setup, alpha, ridge, bias);
}

}  // namespace neuralbandit
