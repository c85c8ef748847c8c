// The base of the policies that know arms only by number and pick one at a time, as their papers
// do. It lists an offer's arms in order, and fills a ranking by asking again without those placed.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

struct Request {
    Context context;
    Arms available;
    bool needs_probability = true;
};

class ArmPolicy : public Policy {
public:
    using Policy::Policy;

private:
    // Sets the decision's arm, probability and memo.
    virtual void choose_arm(const Request& request, Decision& decision) = 0;
    virtual void learn_arm(const Context& context, const Decision& decision, double reward) = 0;
    // Each writes n_arms() values. `probabilities` arrives as zeros.
    virtual void arm_scores(const Context& context, double* scores) = 0;
    virtual void arm_probabilities(const Request& request, double* probabilities) = 0;

    static void list_arms(const Offer& offer, std::vector<int>& arms) {
        arms.clear();
        for (const Candidate& one : offer.candidates) arms.push_back(one.arm);
        if (!std::is_sorted(arms.begin(), arms.end())) std::sort(arms.begin(), arms.end());
    }

    void on_rank(const Offer& offer, int n_slots, Decision* decisions) final {
        if (n_slots == 1 && offers_every_arm(offer)) {
            choose_arm({offer.context, all_arms(), offer.needs_probability}, *decisions);
            decisions->candidate = decisions->arm;
            return;
        }
        // Taken out for the while, since a hook that is written in Python may rank another offer.
        std::vector<int> unplaced = std::move(unplaced_);
        list_arms(offer, unplaced);
        for (int slot = 0; slot < n_slots; ++slot) {
            Decision& decision = decisions[slot];
            choose_arm({offer.context, unplaced, offer.needs_probability}, decision);
            unplaced.erase(std::find(unplaced.begin(), unplaced.end(), decision.arm));
            decision.candidate = 0;
            while (offer.candidates[decision.candidate].arm != decision.arm) ++decision.candidate;
        }
        unplaced_ = std::move(unplaced);
    }

    void on_learn(const Context& context, const Context& /*description*/, const Decision& decision,
                  Feedback feedback) final {
        learn_arm(context, decision, feedback.reward);
    }

    void on_scores(const Offer& offer, double* scores) final {
        std::vector<double> per_arm(n_arms());
        arm_scores(offer.context, per_arm.data());
        for (const Candidate& one : offer.candidates) *scores++ = per_arm[one.arm];
    }

    void on_probabilities(const Offer& offer, double* probabilities) final {
        std::vector<int> arms;
        list_arms(offer, arms);
        std::vector<double> per_arm(n_arms());
        arm_probabilities({offer.context, arms}, per_arm.data());
        for (const Candidate& one : offer.candidates) *probabilities++ = per_arm[one.arm];
    }

    std::vector<int> unplaced_;  // scratch
};

}  // namespace neuralbandit
