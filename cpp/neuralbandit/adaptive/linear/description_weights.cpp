#include "neuralbandit/adaptive/linear/description_weights.hpp"

#include <cstring>

namespace neuralbandit::adaptive {

namespace {

// Counts the powers of the fourth root of 2, or nearly, that a positive number has passed.
std::uint32_t size_class(float number) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &number, sizeof(bits));
    return bits >> 21U;
}

}  // namespace

void DescriptionWeights::grow(int n_places, double share, int n_context_places,
                              double context_size) {
    if (n_places == static_cast<int>(features_.size()) &&
        n_context_places == static_cast<int>(born_.size())) {
        return;
    }
    joint_family_.expect(kDescriptionVariance * share);
    lone_family_.expect(kNameVariance * share);
    const double of_pair = share / bounded(context_size, 1, kMaxJoint);
    cross_families_[0].expect(kCrossVariance * of_pair);
    cross_families_[1].expect(kNameCrossVariance * of_pair);
    std::fill(prior_.variances.begin() + prior_.size, prior_.variances.end(),
              joint_family_.typical());
    if (prior_.size < std::min(n_places, kMaxJoint)) ++version_;
    prior_.size = std::min(n_places, kMaxJoint);
    features_.resize(n_places);
    born_.resize(n_context_places, 1);
}

void DescriptionWeights::set_context(Sums& sums, const SparseRow& row) const {
    // Of a context's features, only so many are crossed; the network sees them all.
    sums.context = {std::min(row.size - 1, kMaxJoint), row.indices + 1, row.values + 1};
    sums.by_place.resize(features_.size());
    ++sums.edition;
}

// Candidates mostly have the same features, so each is crossed with the context only once.
void DescriptionWeights::sum_up(Sums& sums, int place, const Drift& drift) const {
    const auto belief_of = [&](const LoneWeight& weight, const PriorFamily& family) {
        return weight.belief(0, weight.relative * family.typical(), drift.since(weight.taught));
    };
    const Feature& feature = features_[place];
    Belief crosses;
    for (int i = 0; i < sums.context.size; ++i) {
        const int key = sums.context.indices[i];
        const double value = sums.context.values[i];
        const Belief cross =
            belief_of(feature.crosses.find(key, born_[key]), cross_families_[kind_of(place)]);
        crosses += {value * cross.mean, value * value * cross.variance};
    }
    sums.by_place[place] = {place < prior_.size ? Belief{joint_.mean(place, prior_), 0}
                                                : belief_of(feature.weight, lone_family_),
                            crosses, sums.edition};
}

DescriptionWeights::Forecast DescriptionWeights::forecast(Sums& sums,
                                                          const EncodedDescription& description,
                                                          const Drift& drift) const {
    const SparseRow& row = description.plain;
    Cached<double> uncached;
    Cached<double>& joint =
        description.joint_variance != nullptr ? *description.joint_variance : uncached;
    if (joint.version != version_) {
        sums.inputs.set(row, prior_);
        joint = {joint_.forecast(sums.inputs, prior_).variance, version_};
    }
    // A feature that has no place yet has the prior of the family that it will join.
    const PriorFamily& next = prior_.size < kMaxJoint ? joint_family_ : lone_family_;
    Forecast total{joint_.mean(0, prior_) + std::min(description.n_unknown, 1) * newcomers_.mean,
                   description.n_unknown * static_cast<double>(next.typical()), joint.value};
    for (int i = 1; i < row.size; ++i) {
        const int place = row.indices[i];
        const double value = row.values[i];
        const Sums::Sum& sum = sums.by_place[place];
        if (sum.edition != sums.edition) sum_up(sums, place, drift);
        total.mean += value * (sum.weight.mean + sum.crosses.mean) +
                      newcomer_share(sums, place, value) * newcomers_.mean;
        (place < prior_.size ? total.shared_variance : total.own_variance) +=
            value * value * (sum.weight.variance + sum.crosses.variance);
    }
    return total;
}

double DescriptionWeights::trend(Sums& sums, const SparseRow& description) const {
    sums.inputs.set(description, prior_);
    return joint_.trend(sums.inputs);
}

// How far an indicator's weight is still its prior's mean.
double DescriptionWeights::newcomer_share(const Sums& sums, int place, double value) const {
    if (place < prior_.size || value != 1) return 0;
    return sums.by_place[place].weight.variance /
           (features_[place].weight.relative * lone_family_.typical());
}

// A Kalman step, in which the weights themselves are integrated out.
void DescriptionWeights::learn_newcomers(const Sums& sums, const SparseRow& description,
                                         const Observation& observation) {
    double slope = 0;
    for (int j = 1; j < description.size; ++j) {
        const int place = description.indices[j];
        const double share = newcomer_share(sums, place, description.values[j]);
        slope += share;
        if (share > 0 && features_[place].weight.taught == 0)
            newcomers_.variance += kNewcomerDrift * lone_family_.typical();
    }
    const double variance = newcomers_.variance = std::min(newcomers_.variance, kNameVariance);
    const double gain =
        variance * slope /
        (1 + observation.weight * (observation.variance + square(slope) * variance));
    newcomers_.mean =
        bounded(newcomers_.mean + gain * observation.error, -kMaxLogOdds, kMaxLogOdds);
    newcomers_.variance -= gain * observation.weight * slope * variance;
}

void DescriptionWeights::learn_lone(LoneWeight& weight, double value,
                                    const Observation& observation, const Drift& drift,
                                    PriorFamily& family, double prior_mean) {
    const float variance = weight.relative * family.typical();
    const float wandered = drift.since(weight.taught);
    const float least = 0.02F / family.typical();  // a smaller mass says nothing of the variance
    const std::uint32_t before = size_class(weight.data.mass + least);
    weight.learn(value, weight.belief(static_cast<float>(prior_mean), variance, wandered),
                 observation, wandered * variance, drift.round());
    if (size_class(weight.data.mass + least) == before) return;
    const auto prior = family.learn(Evidence(weight.data.less(prior_mean)), kBriefTime);
    weight.relative = prior.variance / family.typical();
}

void DescriptionWeights::learn(const Sums& sums, const SparseRow& description,
                               const Observation& observation, const Drift& drift) {
    const Belief joint = joint_.forecast(sums.inputs, prior_);
    if (joint_.learn(sums.inputs, prior_, joint, observation.of_part(joint.variance))) ++version_;
    const double name_mean = newcomers_.mean;
    learn_newcomers(sums, description, observation);
    turnover_.add_round(observation.weight);
    for (int j = 1; j < description.size; ++j) {
        const double value = description.values[j];
        Feature& feature = features_[description.indices[j]];
        if (description.indices[j] >= prior_.size) {
            if (feature.weight.taught == 0) turnover_.add_newcomer();
            learn_lone(feature.weight, value, observation, drift, lone_family_,
                       value == 1 ? name_mean : 0);
        }
        for (int i = 0; i < sums.context.size; ++i) {
            const int key = sums.context.indices[i];
            if (!feature.crosses.has(key)) {
                if (n_crosses_ >= kMaxEntries) continue;
                ++n_crosses_;
            }
            learn_lone(feature.crosses.find_or_add(key, born_[key]), value * sums.context.values[i],
                       observation, drift, cross_families_[kind_of(description.indices[j])], 0);
        }
    }
    if (++rounds_ >= next_refit_) refit(drift);
}

void DescriptionWeights::refit(const Drift& drift) {
    next_refit_ = rounds_ + std::llround(bounded(kRefitGrowth * static_cast<double>(rounds_), 4,
                                                 kShortTime / 2));
    joint_.refit(prior_, drift.since(refitted_), covariance_);
    refitted_ = drift.round();
    ++version_;
    for (int j = 1; j < prior_.size; ++j) {
        const Evidence evidence(joint_.measurement(j, prior_, covariance_));
        prior_.variances[j] = joint_family_.learn(evidence, prior_.size - 1).variance;
    }
}

void DescriptionWeights::forget_all(const Drift& drift) {
    joint_ = {};
    ++version_;
    for (Feature& feature : features_) feature.weight = {};
    std::fill(born_.begin(), born_.end(), drift.round() + 1);
    rounds_ = next_refit_ = 0;
}

void DescriptionWeights::forget_feature(int place) {
    n_crosses_ -= features_[place].crosses.size();
    features_[place] = {};
    if (place >= prior_.size) return;
    prior_.variances[place] = joint_family_.typical();
    joint_.forget(place, prior_);
    ++version_;
}

void DescriptionWeights::transfer(Archive& archive, std::uint32_t version, int n_places,
                                  int n_context_places) {
    prior_.transfer(archive);
    archive.require(prior_.size == std::min(n_places, kMaxJoint));
    joint_.transfer(archive, prior_);
    for (PriorFamily* family :
         {&joint_family_, &lone_family_, &cross_families_.front(), &cross_families_.back()})
        family->transfer(archive, version);
    if (version != kUnitRewardVersion) newcomers_.transfer(archive);
    born_.resize(n_context_places, 1);
    archive.values(born_);
    features_.resize(n_places);
    n_crosses_ = 0;
    for (Feature& feature : features_) {
        feature.weight.transfer(archive);
        feature.crosses.transfer(archive, n_context_places);
        n_crosses_ += feature.crosses.size();
    }
    turnover_.transfer(archive);
    for (std::int64_t* count : {&rounds_, &next_refit_, &refitted_}) archive.count(*count);
}

}  // namespace neuralbandit::adaptive
