#include "neuralbandit/adaptive/change_detector.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// Forecasts are wild for a while after a start.
constexpr std::int64_t kQuietRounds = 300;
// No forecast is trusted beyond these log odds, nor below a share of the typical one.
constexpr double kSurest = 4.5;
constexpr double kMaxOddsOfNeglect = 0.01;
constexpr double kLevelRewards = 30;
constexpr double kLevelVariance = 0.02;
constexpr double kForgottenEvidence = 20;  // so that an alarm can be undone when the change is

double chance_of(double odds) { return odds / (1 + odds); }

}  // namespace

void ChangeDetector::restart(int arm) {
    if (arm != kAllArms) {
        rises_[arm] = {0, round_, round_};
        return;
    }
    swap_ = {0, round_, round_ + kQuietRounds};
    std::fill(rises_.begin(), rises_.end(), swap_);
}

// The odds grow for as long as an arm is not played.
inline double ChangeDetector::odds_of_rise(int arm, double hazard) const {
    const auto rounds =
        static_cast<double>(std::max<std::int64_t>(round_ - rises_[arm].updated, 0));
    return rises_[arm].odds + std::min(hazard * rounds, kMaxOddsOfNeglect);
}

double ChangeDetector::even_probing() const { return kProbing * chance_of(swap_.odds); }

void ChangeDetector::find_probing(Span<Candidate> candidates, float* shares) const {
    const double hazard = rise_hazard();
    for (const Candidate& one : candidates) {
        const double odds = one.arm == kNoArm ? 0 : odds_of_rise(one.arm, hazard);
        *shares++ = static_cast<float>(kProbing * std::min(odds, 1.0));
    }
}

// Brings the suspicion up to this round, and returns the share of its odds that is new.
double ChangeDetector::advance(Suspicion& suspicion, double odds) const {
    const double fresh = odds > 0 ? 1 - suspicion.odds / odds : 0;
    suspicion.since += std::llround(fresh * static_cast<double>(round_ - suspicion.since));
    suspicion.updated = round_;
    suspicion.odds = odds;
    return fresh;
}

std::optional<Alarm> ChangeDetector::observe(const Comparison& comparison) {
    ++round_;
    const double reward = comparison.reward;
    const double dispersion = comparison.dispersion;
    const double unswapped = comparison.log_odds - comparison.edge;
    const auto tempered = [&](double log_odds) {
        return logistic(bounded(log_odds, std::min(unswapped, 0.0) - kSurest, kSurest));
    };
    const double expected = tempered(comparison.log_odds);
    const auto ratio_for = [&](double other) {
        return likelihood_ratio(reward, other, expected, dispersion);
    };
    // Bots do wipe out the differences between arms, for as long as they stay.
    if (comparison.trust < 1 && comparison.level > level_before_ - 1) {
        swap_.odds *= 0.99;
        return std::nullopt;
    }
    level_before_ +=
        (comparison.level - level_before_) * bounded(reward / dispersion, 0, 1) / kLevelRewards;
    if (comparison.former_log_odds) {
        regret_ = std::max(regret_ + std::log(ratio_for(tempered(*comparison.former_log_odds))),
                           -kForgottenEvidence);
    }
    if (round_ < std::max(kQuietRounds, swap_.updated)) return std::nullopt;

    swapped_level_.mix({level_before_, kLevelVariance},
                       advance(swap_, swap_.odds + kShuffleHazard));
    swapped_level_.variance = std::min(swapped_level_.variance + comparison.level_drift, 1.0);
    const double swapped = tempered(unswapped - comparison.level + swapped_level_.mean);
    swap_.odds *= ratio_for(swapped);
    swapped_level_.learn(reward, swapped, 1 / dispersion);
    if (swap_.odds > kAlarmOdds) return Alarm{kAllArms, round_ - swap_.since, swapped_level_.mean};

    const int arm = comparison.arm;
    if (arm == kNoArm) return std::nullopt;
    // An arm that has all the traffic is compared with no other.
    Suspicion& rise = rises_[arm];
    advance(rise, odds_of_rise(arm, rise_hazard()));
    const double lift = std::exp(kRise * (1 - comparison.probability));
    rise.odds *= ratio_for(lift * expected / (1 + (lift - 1) * expected));
    if (rise.odds > kAlarmOdds) return Alarm{arm, round_ - rise.since};
    return std::nullopt;
}

void ChangeDetector::Suspicion::transfer(Archive& archive, std::int64_t round) {
    archive.value(odds, 0, kMaxSum);
    archive.value(since, 0, round);
    archive.value(updated, 0, round + kQuietRounds);
}

void ChangeDetector::transfer(Archive& archive) {
    archive.count(round_);
    swap_.transfer(archive, round_);
    swapped_level_.transfer(archive);
    archive.value(level_before_, -2 * kMaxLogOdds, 2 * kMaxLogOdds);
    for (Suspicion& rise : rises_) rise.transfer(archive, round_);
    archive.real(regret_);
}

}  // namespace adaptive
NEURALBANDIT_END
