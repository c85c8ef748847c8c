// A Bayesian generalised linear model: the forecaster's quick learner, and its uncertainty.
//
//     forecast = the arm's weights · context + weights · description + weights · their crosses
#pragma once

#include "neuralbandit/adaptive/features/scaler.hpp"
#include "neuralbandit/adaptive/linear/context_weights.hpp"
#include "neuralbandit/adaptive/linear/description_weights.hpp"

namespace neuralbandit::adaptive {

// The likelihood is taken as normal, with the mean of its curvatures at the forecast and at the
// response. The first alone would let one rare click say that the log odds are 50 higher. This is
// linear in the response, so a late one adds up with the silence before it.
Observation observe_log_odds(const Belief& forecast, Response response);

class LinearModel {
public:
    // What one model has worked out for one context.
    struct Workspace {
        ContextWeights::Inputs inputs;
        DescriptionWeights::Sums sums;
        Belief no_arm;  // the same for all such candidates; a negative variance until it is needed
    };

    // `effects` is a factor on the prior variances of the other weights.
    explicit LinearModel(int n_arms = 0, double intercept_variance = kInterceptVariance,
                         double effects = 1)
        : effects_(effects), context_(intercept_variance) {
        for (int arm = 0; arm < n_arms; ++arm) add_arm();
    }
    void add_arm() { context_.add_arm(); }
    void grow(const Scaler& contexts, const Scaler& descriptions);
    void expect(const Belief& intercepts) { context_.expect(intercepts); }
    void calm() { drift_.calm(); }

    // The row must last while the next four are called. A description may be empty.
    void set_context(Workspace& work, const SparseRow& row) const;
    // The forecast of a typical arm.
    double shared(const Workspace& work) const { return context_.shared(work.inputs); }
    // The variance leaves out what all candidates have in common, and what cannot be settled.
    Belief forecast(Workspace& work, int arm, const EncodedDescription& description) const {
        return belief_of(work, arm, description, true);
    }
    // With all of the variance.
    Belief posterior(Workspace& work, int arm, const EncodedDescription& description) const;
    // observe(forecast) gives the Observation.
    template <typename Observe>
    void learn(Workspace& work, int arm, const SparseRow& description, const Observe& observe) {
        update(work, arm, description, observe(belief_of(work, arm, {description, {}}, false)));
    }

    void forget_arm(int arm) { context_.forget_arm(arm, drift_); }
    // It may have become anything, but until it shows what, it is taken to be as it was.
    void reopen_arm(int arm) { context_.reopen_arm(arm, drift_); }
    // Keeps what the arms share, and the priors.
    void forget_all();
    void forget_feature(Space space, int place);

    void transfer(Archive& archive, std::uint32_t version, const Scaler& contexts,
                  const Scaler& descriptions);

private:
    Belief belief_of(Workspace& work, int arm, const EncodedDescription& description,
                     bool to_explore) const;
    void update(Workspace& work, int arm, const SparseRow& description,
                const Observation& observation);

    double effects_;
    ContextWeights context_;
    DescriptionWeights descriptions_;
    Drift drift_;
};

}  // namespace neuralbandit::adaptive
