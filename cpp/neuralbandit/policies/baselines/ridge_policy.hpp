// What LinUCB and Thompson sampling share: a ridge regression for each plain arm, and one for all
// candidates that have a description or no arm.
#pragma once

#include <vector>

#include "neuralbandit/policies/baselines/hybrid_ridge.hpp"

namespace neuralbandit {

class RidgePolicy : public Policy {
public:
    bool takes_descriptions() const final { return true; }
    bool takes_penalties() const final { return true; }

    bool forget_feature(Space space, int index) final {
        if (space == Space::kContext) {
            for (Ridge& arm : arms_) arm.forget_feature(index, ridge_);
        }
        hybrid_.forget_feature(space, index);
        return true;
    }

protected:
    RidgePolicy(const Setup& setup, double ridge, bool bias)
        : Policy(setup), ridge_(ridge), bias_(bias), hybrid_(bias, ridge) {
        check_size(n_arms());
        for (int arm = 0; arm < n_arms(); ++arm) arms_.push_back(untrained());
    }

    // One for each candidate.
    const std::vector<Ridge::Prediction>& predict(const Offer& offer) {
        hybrid_.begin(offer.context);
        predictions_.clear();
        for (const Candidate& one : offer.candidates) {
            predictions_.push_back(is_plain(one) ? arms_[one.arm].predict(offer.context)
                                                 : hybrid_.predict(one));
        }
        return predictions_;
    }

    void on_transfer(Archive& archive) override {
        archive.section("ridge policy", 2, [&](std::uint32_t version) {
            for (Ridge& arm : arms_) arm.transfer(archive);
            if (version >= 2) hybrid_.transfer(archive, n_arms());
        });
    }

private:
    static bool is_plain(const Candidate& one) {
        return one.arm != kNoArm && one.description.size == 0;
    }

    void on_learn(const Context& context, const Context& description, const Decision& decision,
                  Feedback feedback) final {
        const Candidate shown{decision.arm, description};
        if (is_plain(shown)) return arms_[shown.arm].update(context, feedback.reward);
        require_memory(Ridge::bytes(n_features()) * n_arms() +
                       hybrid_.bytes_after(context, description));
        hybrid_.update(context, shown, decision.position, feedback.reward);
    }

    void check_size(int arms) const final { require_memory(Ridge::bytes(n_features()) * arms); }
    void on_add_arm() final { arms_.push_back(untrained()); }

    void on_reset_arm(int arm) final {
        arms_[arm] = untrained();
        hybrid_.reset_arm(arm);
    }

    Ridge untrained() const { return {n_features(), bias_, ridge_}; }

    double ridge_;
    bool bias_;
    std::vector<Ridge> arms_;
    HybridRidge hybrid_;
    std::vector<Ridge::Prediction> predictions_;  // scratch
};

}  // namespace neuralbandit
