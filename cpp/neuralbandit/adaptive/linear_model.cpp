#include "neuralbandit/adaptive/linear_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// Prior variances before any evidence, as shares of the noise. The constant's is the tighter, or an
// arm that fails in one context would be written off in all.
constexpr double kFeatureVariance = 0.1;
constexpr double kConstantVariance = 0.05;
constexpr double kNewcomerVariance = 0.3;
constexpr double kSharingFeatures = 16;  // more than this many, set at once, share their variance

// The prior variance is averaged over a grid: 4, 1, 1/4, ... times the reference.
constexpr int kGridSize = 8;
constexpr double kGridRatio = 4;
// In log odds a step. A variance that is too small stops exploration, so large ones are favoured.
constexpr double kGridTilt = 0.3;
constexpr double kMinVariance = 1e-30;

// Priors are refitted as their count grows by a sixteenth, or by this much.
constexpr std::int64_t kMaxFitPeriod = 256;

constexpr std::int64_t kFadePeriod = 256;  // rounds between fadings, each of one arm in turn

constexpr double kMaxWeight = 100;  // far beyond any fit to rewards in [0, 1]

}  // namespace

LinearModel::LinearModel(const RewardLevel& level, int most_slots)
    : level_(&level), most_slots_(most_slots), n_tracked_(std::min(kTracked, most_slots)) {
    priors_.reserve(most_slots);
    priors_.push_back({level.mean(), reference_variance(0), 0, 0});
}

double LinearModel::bytes_per_arm(int n_slots) {
    return sizeof(double) * (std::pow(std::min(kTracked, n_slots), 2) + 3.0 * n_slots);
}

double LinearModel::reference_variance(int slot) const {
    const double share =
        slot == 0 ? kConstantVariance
                  : kFeatureVariance * std::min(1.0, kSharingFeatures / (typical_size_ + 1));
    return share * level_->noise() * level_->commonness();
}

void LinearModel::grow(int n_slots, double typical_size) {
    typical_size_ = typical_size;
    while (this->n_slots() < n_slots) {
        const double variance = reference_variance(this->n_slots());
        priors_.push_back({0, variance, 0, 0});
        for (Arm& arm : arms_) {
            arm.weights.push_back({0, static_cast<float>(variance)});
            arm.mass.push_back(0);
            arm.moment.push_back(0);
        }
    }
}

void LinearModel::add_arm() {
    Arm& arm = arms_.emplace_back();
    arm.weights.reserve(most_slots_);
    arm.mass.reserve(most_slots_);
    arm.moment.reserve(most_slots_);
    forget_arm(static_cast<int>(arms_.size()) - 1, rounds_ > 0);
}

void LinearModel::forget_arm(int arm, bool newcomer) {
    Arm& target = arms_[arm];
    target.extra_variance =
        newcomer ? kNewcomerVariance * level_->noise() * level_->commonness() : 0;
    target.mass.assign(n_slots(), 0);
    target.moment.assign(n_slots(), 0);
    target.gram.assign(static_cast<std::size_t>(n_tracked_) * n_tracked_, 0);
    target.weights.clear();
    for (const Prior& prior : priors_) {
        target.weights.push_back(
            {static_cast<float>(prior.mean), static_cast<float>(prior.variance)});
    }
    target.weights[0].variance += static_cast<float>(target.extra_variance);
}

void LinearModel::forget_slot(int slot) {
    priors_[slot] = {0, reference_variance(slot), 0, 0};
    for (Arm& arm : arms_) {
        arm.mass[slot] = arm.moment[slot] = 0;
        solve(arm, slot);  // hands its part in past rewards to the other slots
        if (slot >= kTracked) continue;
        for (int other = 0; other < n_tracked_; ++other) {
            arm.gram[slot * n_tracked_ + other] = arm.gram[other * n_tracked_ + slot] = 0;
        }
    }
}

void LinearModel::forget_all() {
    for (int slot = 0; slot < n_slots(); ++slot) {
        priors_[slot] = {slot == 0 ? level_->mean() : 0, reference_variance(slot), 0, 0};
    }
    for (std::size_t arm = 0; arm < arms_.size(); ++arm) forget_arm(static_cast<int>(arm), false);
}

Belief LinearModel::forecast(Entries inputs, int arm) const {
    const Weight* weights = arms_[arm].weights.data();
    float mean = 0;
    float variance = 0;
    for (const Entry input : inputs) {
        mean += input.value * weights[input.index].mean;
        variance += input.value * input.value * weights[input.index].variance;
    }
    return {mean, variance};
}

// The posterior of one weight, given the others.
void LinearModel::solve(Arm& arm, int slot) const {
    const Prior& prior = priors_[slot];
    const double ridge = level_->noise() / (prior.variance + (slot == 0 ? arm.extra_variance : 0));
    const double inverse = 1 / (ridge + arm.mass[slot]);
    const auto mean = static_cast<float>(
        bounded((ridge * prior.mean + arm.moment[slot]) * inverse, -kMaxWeight, kMaxWeight));
    const double move = static_cast<double>(mean) - arm.weights[slot].mean;
    arm.weights[slot] = {mean, static_cast<float>(level_->noise() * inverse)};
    if (slot >= kTracked) return;
    const double* overlaps = &arm.gram[static_cast<std::size_t>(slot) * n_tracked_];
    double* moments = arm.moment.data();
    for (int other = 0, count = std::min(kTracked, n_slots()); other < count; ++other) {
        moments[other] -= overlaps[other] * move;
    }
}

void LinearModel::learn(Entries inputs, int arm, double reward) {
    Arm& played = arms_[arm];
    const Belief belief = forecast(inputs, arm);
    const double noise = level_->noise();
    std::array<Entry, kTracked> tracked;  // NOLINT(*-member-init): filled up to n_set
    int n_set = 0;
    for (const Entry input : inputs) {
        const double x = input.value;
        const Weight weight = played.weights[input.index];
        double trust = 1;
        if (input.index < kTracked) {
            tracked[n_set++] = input;
        } else {  // doubt about the other weights counts as noise
            trust = noise / (noise + std::max(0.0, belief.variance - x * x * weight.variance));
        }
        played.mass[input.index] += trust * x * x;
        played.moment[input.index] += trust * x * (reward - belief.mean + x * weight.mean);
    }
    for (const Entry left : Entries(tracked.data(), n_set)) {
        double* overlaps = &played.gram[static_cast<std::size_t>(left.index) * n_tracked_];
        for (const Entry right : Entries(tracked.data(), n_set)) {
            overlaps[right.index] += static_cast<double>(left.value) * right.value;
        }
        overlaps[left.index] = 0;
    }
    for (const Entry input : inputs) solve(played, input.index);

    for (const Entry input : inputs) {
        Prior& prior = priors_[input.index];
        if (++prior.count < prior.next_fit) continue;
        prior.next_fit = prior.count + std::min(1 + prior.count / 16, kMaxFitPeriod);
        fit_prior(input.index);
    }
    if (++rounds_ % kFadePeriod == 0) fade_one_arm();
}

// Weighs each variance on the grid by its marginal likelihood, with the mean integrated out.
void LinearModel::fit_prior(int slot) {
    const double noise = level_->noise();
    const double reference = reference_variance(slot);
    std::array<Belief, kGridSize> candidates{};
    std::array<double, kGridSize> evidence{};
    double variance = reference * kGridRatio;
    for (int i = 0; i < kGridSize; ++i, variance /= kGridRatio) {
        // Before any evidence, the constant is near 1/2 and a feature's mean weight near 0.
        double precision = slot == 0 ? 1 : 1 / reference;
        double pull = slot == 0 ? 0.5 : 0;
        double fit = 0;
        for (const Arm& arm : arms_) {
            if (arm.mass[slot] == 0) continue;
            const double spread = variance + (slot == 0 ? arm.extra_variance : 0);
            const double inverse = 1 / (noise + spread * arm.mass[slot]);
            precision += arm.mass[slot] * inverse;
            pull += arm.moment[slot] * inverse;
            fit += std::log(inverse * noise) + square(arm.moment[slot]) * inverse * spread / noise;
        }
        candidates[i] = {pull / precision, variance};
        evidence[i] = (fit + pull * pull / precision - std::log(precision)) / 2 - kGridTilt * i;
    }
    const double best = *std::max_element(evidence.begin(), evidence.end());
    Belief sum{0, 0};
    double total = 0;
    for (int i = 0; i < kGridSize; ++i) {
        const double weight = std::exp(evidence[i] - best);
        total += weight;
        sum.mean += weight * candidates[i].mean;
        sum.variance += weight * candidates[i].variance;
    }
    priors_[slot].mean = bounded(sum.mean / total, -kMaxWeight, kMaxWeight);
    priors_[slot].variance = bounded(sum.variance / total, kMinVariance, 1);
    for (Arm& arm : arms_) solve(arm, slot);
}

void LinearModel::fade_one_arm() {
    const auto n_arms = static_cast<std::int64_t>(arms_.size());
    const double kept = std::exp(-static_cast<double>(kFadePeriod * n_arms) / kMemory);
    Arm& arm = arms_[rounds_ / kFadePeriod % n_arms];
    for (std::vector<double>* sums : {&arm.mass, &arm.moment, &arm.gram}) {
        for (double& sum : *sums) sum *= kept;
    }
}

void LinearModel::transfer(Archive& archive, int n_slots) {
    archive.count(rounds_);
    archive.value(typical_size_, 0, kMaxSum);
    archive.require_room(static_cast<double>(arms_.size()) * n_slots * 3 * sizeof(double));
    grow(n_slots, typical_size_);
    for (Prior& prior : priors_) {
        archive.value(prior.mean, -kMaxWeight, kMaxWeight);
        archive.value(prior.variance, kMinVariance, 1);
        archive.count(prior.count);
        archive.count(prior.next_fit);
    }
    const int tracked = std::min(kTracked, n_slots);
    for (Arm& arm : arms_) {
        archive.value(arm.extra_variance, 0, 1);
        for (Weight& weight : arm.weights) {
            archive.value(weight.mean, -kMaxWeight, kMaxWeight);
            archive.value(weight.variance, 0, kMaxSum);
        }
        archive.values(arm.mass);
        archive.require_within(arm.mass, 0.0, kMaxSum);
        archive.values(arm.moment);
        for (std::size_t row = 0; row < static_cast<std::size_t>(tracked); ++row) {
            archive.values(&arm.gram[row * n_tracked_], tracked);
        }
        archive.require_within(arm.moment, -kMaxSum, kMaxSum);
        archive.require_within(arm.gram, -kMaxSum, kMaxSum);
    }
}

}  // namespace adaptive
NEURALBANDIT_END
