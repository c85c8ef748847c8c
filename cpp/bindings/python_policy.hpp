#pragma once

#include <algorithm>
#include <tuple>
#include <utility>

#include "bindings/conversions.hpp"
#include "neuralbandit/policies/arm_policy.hpp"

namespace neuralbandit {

// Forwards the hooks to a policy written in Python, which so gets the same checks and the same
// round loop as the others. The GIL stays held. `hooks` is a _policies.hooks.Hooks.
class PythonPolicy final : public ArmPolicy {
public:
    PythonPolicy(const Setup& setup, py::object hooks)
        : ArmPolicy(setup), hooks_(std::move(hooks)) {}

    bool is_native() const override { return false; }

private:
    void choose_arm(const Request& request, Decision& decision) override {
        const py::object answer = hooks_.attr("choose")(
            dense(request.context), listed(request.available), request.needs_probability);
        std::tie(decision.arm, decision.probability, decision.memo) =
            answer.cast<std::tuple<int, double, std::vector<double>>>();
        if (!std::binary_search(request.available.begin(), request.available.end(), decision.arm)) {
            reject("on_choose() returned arm ", decision.arm, ", which is not available");
        }
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        hooks_.attr("learn")(dense(context), decision.arm, decision.probability, decision.memo,
                             decision.position, reward);
    }

    void arm_scores(const Context& context, double* scores) override {
        copy_per_arm(hooks_.attr("scores")(dense(context)), scores);
    }

    void arm_probabilities(const Request& request, double* probabilities) override {
        copy_per_arm(
            hooks_.attr("probabilities")(dense(request.context), listed(request.available)),
            probabilities);
    }

    void on_add_arm() override { hooks_.attr("add_arm")(); }
    void on_reset_arm(int arm) override { hooks_.attr("reset_arm")(arm); }

    // Its state is its attributes, which pickle takes care of.
    void on_transfer(Archive& /*archive*/) override {}

    Array<double> dense(const Context& context) const {
        Array<double> row(n_features());
        double* values = row.mutable_data();
        std::fill_n(values, n_features(), 0.0);
        for (int i = 0; i < context.size; ++i) values[context.indices[i]] = context.exact[i];
        return row;
    }

    py::object listed(Arms arms) const {
        if (arms.size() == n_arms()) return py::none();
        return py::cast(std::vector<int>(arms.begin(), arms.end()));
    }

    void copy_per_arm(const py::object& values, double* to) const {
        std::copy_n(borrow<double>(values, n_arms()).data(), n_arms(), to);
    }

    py::object hooks_;
};

}  // namespace neuralbandit
