#include "neuralbandit/adaptive/linear/linear_model.hpp"

namespace neuralbandit::adaptive {

Observation observe_log_odds(const Belief& forecast, Response response) {
    // Averaged over the forecast's uncertainty (MacKay, 1992), or no miss could narrow a wide one.
    const double chance = logistic(forecast.mean / std::sqrt(1 + M_PI / 8 * forecast.variance));
    return {response.curvature(chance), response.error(logistic(forecast.mean)), forecast.variance};
}

void LinearModel::grow(const Scaler& contexts, const Scaler& descriptions) {
    const auto share_of = [&](const Scaler& one) {
        return effects_ / std::max(one.typical_size(), 1.0);
    };
    context_.grow(contexts.n_places(), share_of(contexts));
    descriptions_.grow(descriptions.n_places(), share_of(descriptions), contexts.n_places(),
                       contexts.typical_size());
}

void LinearModel::set_context(Workspace& work, const SparseRow& row) const {
    context_.set_context(work.inputs, row);
    descriptions_.set_context(work.sums, row);
    work.no_arm.variance = -1;
}

Belief LinearModel::belief_of(Workspace& work, int arm, const EncodedDescription& description,
                              bool to_explore) const {
    if (arm == kNoArm && work.no_arm.variance < 0)
        work.no_arm = context_.forecast(work.inputs, kNoArm, drift_);
    Belief belief = arm == kNoArm ? work.no_arm : context_.forecast(work.inputs, arm, drift_);
    if (description.plain.size > 0) {
        const DescriptionWeights::Forecast described =
            descriptions_.forecast(work.sums, description, drift_);
        belief.mean += described.mean;
        if (to_explore) {
            // No other candidate teaches the weight of a bare name.
            const double shared = description.is_name() ? 1 : kSharedExploration;
            belief.variance = (arm == kNoArm ? 0 : context_.settleable_share() * belief.variance) +
                              descriptions_.settleable_share() * described.own_variance +
                              shared * described.shared_variance;
        } else {
            belief.variance += described.own_variance + described.shared_variance;
        }
    }
    return {bounded(belief.mean, -kMaxLogOdds, kMaxLogOdds),
            bounded(belief.variance, kTiny, square(kMaxLogOdds))};
}

Belief LinearModel::posterior(Workspace& work, int arm,
                              const EncodedDescription& description) const {
    Belief belief = belief_of(work, arm, description, false);
    belief.variance += context_.shared_variance(work.inputs, arm, drift_);
    return belief;
}

void LinearModel::update(Workspace& work, int arm, const SparseRow& description,
                         const Observation& observation) {
    const bool is_described = description.size > 0;
    drift_.learn(context_.trend(work.inputs, arm) +
                     (is_described ? descriptions_.trend(work.sums, description) : 0),
                 observation);
    context_.learn(work.inputs, arm, observation, drift_);
    if (is_described) descriptions_.learn(work.sums, description, observation, drift_);
}

void LinearModel::forget_all() {
    context_.forget_arms(drift_);
    descriptions_.forget_all(drift_);
}

void LinearModel::forget_feature(Space space, int place) {
    if (space == Space::kDescription) return descriptions_.forget_feature(place);
    context_.forget_feature(place);
    descriptions_.forget_context_feature(place, drift_);
}

void LinearModel::transfer(Archive& archive, std::uint32_t version, const Scaler& contexts,
                           const Scaler& descriptions) {
    drift_.transfer(archive);
    context_.transfer(archive, version, contexts.n_places());
    descriptions_.transfer(archive, version, descriptions.n_places(), contexts.n_places());
}

}  // namespace neuralbandit::adaptive
