// A Bayesian logistic model: the forecaster's quick learner, and its sense of uncertainty.
//
//     log odds = the arm's weights · context + weights · description + weights · their crosses
#pragma once

#include "neuralbandit/adaptive/features/scaler.hpp"
#include "neuralbandit/adaptive/linear/context_weights.hpp"
#include "neuralbandit/adaptive/linear/description_weights.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class LinearModel {
public:
    void add_arm() { context_.add_arm(); }
    void grow(const Scaler& contexts, const Scaler& descriptions);
    void calm() { drift_.calm(); }
    double drift() const { return drift_.rate(); }

    // The row must last while the next three are called. A description may be empty.
    void set_context(const SparseRow& row);
    // The log odds of a typical arm.
    double shared() const { return context_.shared(); }
    // The variance leaves out what all candidates have in common, and what cannot be settled.
    Belief forecast(int arm, const EncodedDescription& description) {
        return forecast(arm, description, settleable_);
    }
    // `offset` is added to the log odds, and the weight is that of one click or miss.
    void learn(int arm, const SparseRow& description, double offset, double reward, double weight);

    void forget_arm(int arm) { context_.forget_arm(arm, drift_); }
    // It may have become anything, but until it shows what, it is taken to be as it was.
    void reopen_arm(int arm) { context_.reopen_arm(arm, drift_); }
    // Keeps what the arms share, and the priors.
    void forget_all();
    void forget_context_feature(int place);
    void forget_description_feature(int place) { descriptions_.forget_feature(place); }

    void transfer(Archive& archive, const Scaler& contexts, const Scaler& descriptions);

private:
    // Of the doubt about a described candidate's arm, about its name, and of the sum.
    struct Shares {
        double arm = 1;
        double name = 1;
        double whole = 1;
    };

    Belief forecast(int arm, const EncodedDescription& description, Shares shares);

    ContextWeights context_;
    DescriptionWeights descriptions_;
    Drift drift_;

    Shares settleable_;
    Belief no_arm_;  // the same for all such candidates; a negative variance until it is needed
};

}  // namespace adaptive
NEURALBANDIT_END
