// What LinUCB and Thompson sampling share: a ridge regression for each arm.
#pragma once

#include <vector>

#include "neuralbandit/policies/baselines/ridge.hpp"
#include "neuralbandit/policies/policy.hpp"

NEURALBANDIT_BEGIN

class RidgePolicy : public Policy {
protected:
    RidgePolicy(const Setup& setup, double ridge, bool bias)
        : Policy(setup), ridge_(ridge), bias_(bias) {
        require_memory(Ridge::bytes(n_features()) * n_arms());
        for (int arm = 0; arm < n_arms(); ++arm) arms_.push_back(untrained());
    }

    Ridge::Prediction predict(const Context& context, int arm) {
        return arms_[arm].predict(context);
    }

    void on_transfer(Archive& archive) override {
        archive.section("ridge policy", 1, [&](std::uint32_t /*version*/) {
            for (Ridge& arm : arms_) arm.transfer(archive);
        });
    }

private:
    void on_learn(const Context& context, const Decision& decision, double reward) final {
        arms_[decision.arm].update(context, reward);
    }

    void on_add_arm() final {
        require_memory(Ridge::bytes(n_features()) * (n_arms() + 1));
        arms_.push_back(untrained());
    }

    void on_reset_arm(int arm) final { arms_[arm] = untrained(); }

    Ridge untrained() const { return {n_features(), bias_, ridge_}; }

    double ridge_;
    bool bias_;
    std::vector<Ridge> arms_;
};

NEURALBANDIT_END
