#include "neuralbandit/adaptive/linear/linear_model.hpp"

#include "neuralbandit/policies/policy.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

double described_doubt(std::int64_t rounds) {
    const auto age = static_cast<double>(rounds);
    return kDescribedDoubt + (1 - kDescribedDoubt) * square(age / (age + kDescribedDoubtRounds));
}

// Laplace's approximation: the likelihood is taken as normal around the mode of the posterior.
Observation observe(const Belief& forecast, double reward, double weight) {
    double mode = forecast.mean;
    Observation observation{0, 0, forecast.variance};
    for (int step = 0; step < 6; ++step) {
        const double expected = logistic(mode);
        observation.weight = weight * expected * (1 - expected);
        observation.error =
            weight * (reward - expected) + observation.weight * (mode - forecast.mean);
        const double move =
            forecast.mean - mode +
            forecast.variance * observation.error / (1 + observation.weight * forecast.variance);
        if (std::abs(move) < 0.1) break;
        mode += bounded(move, -2, 2);
    }
    return observation;
}

}  // namespace

void LinearModel::grow(const Scaler& contexts, const Scaler& descriptions) {
    context_.grow(contexts.n_places(), contexts.typical_size());
    descriptions_.grow(descriptions.n_places(), descriptions.typical_size(), contexts.n_places(),
                       contexts.typical_size());
}

void LinearModel::set_context(const SparseRow& row) {
    context_.set_context(row);
    descriptions_.set_context(row);
    settleable_ = {context_.settleable_share(), descriptions_.settleable_share(),
                   described_doubt(drift_.round())};
    no_arm_.variance = -1;
}

Belief LinearModel::forecast(int arm, const EncodedDescription& description, Shares shares) {
    if (arm == kNoArm && no_arm_.variance < 0) no_arm_ = context_.forecast(kNoArm, drift_);
    Belief belief = arm == kNoArm ? Belief{no_arm_.mean, 0} : context_.forecast(arm, drift_);
    if (description.plain.size > 0) {
        belief.variance *= shares.arm;
        belief += descriptions_.forecast(description, shares.name, drift_);
        belief.variance *= shares.whole;
    }
    return {bounded(belief.mean, -kMaxLogOdds, kMaxLogOdds),
            bounded(belief.variance, 1e-12, square(kMaxLogOdds))};
}

void LinearModel::learn(int arm, const SparseRow& description, double offset, double reward,
                        double weight) {
    Worked<double> joint_variance;
    Belief belief = forecast(arm, {description, {}, 0, &joint_variance}, {});
    belief += {offset, arm == kNoArm ? no_arm_.variance : 0};
    const Observation observation = observe(belief, reward, weight);
    drift_.learn(
        context_.trend(arm) + (description.size > 0 ? descriptions_.trend(description) : 0),
        observation);
    context_.learn(arm, observation, drift_);
    if (description.size > 0) descriptions_.learn(description, observation, drift_);
}

void LinearModel::forget_all() {
    context_.forget_arms(drift_);
    descriptions_.forget_all(drift_);
}

void LinearModel::forget_context_feature(int place) {
    context_.forget_feature(place);
    descriptions_.forget_context_feature(place, drift_);
}

void LinearModel::transfer(Archive& archive, const Scaler& contexts, const Scaler& descriptions) {
    drift_.transfer(archive);
    context_.transfer(archive, contexts.n_places());
    descriptions_.transfer(archive, descriptions.n_places(), contexts.n_places());
}

}  // namespace adaptive
NEURALBANDIT_END
