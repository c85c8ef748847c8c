#include "neuralbandit/adaptive/change_detector.hpp"

namespace neuralbandit::adaptive {

namespace {

// Forecasts are wild for a while after a start.
constexpr std::int64_t kQuietRounds = 300;
// No forecast is trusted beyond these log odds, nor below a share of the typical one.
constexpr double kSurest = 4.5;
constexpr double kMaxSuspicion = 5;    // in odds
constexpr double kDemotion = 1.0 / 3;  // of its edge: exact for about four arms

double chance_of(double odds) { return odds / (1 + odds); }

}  // namespace

void ChangeDetector::restart(int arm) {
    if (arm == kAllArms) {
        drop_suspicions(kQuietRounds);
    } else {
        rises_[arm] = falls_[arm] = {0, round_, round_};
    }
}

void ChangeDetector::drop_suspicions(std::int64_t quiet_rounds) {
    swap_ = {0, round_, round_ + quiet_rounds};
    withheld_ = 1;
    std::fill(rises_.begin(), rises_.end(), swap_);
    falls_ = rises_;
}

// The odds grow for as long as an arm is not played.
inline double ChangeDetector::odds_of_rise(int arm, double hazard) const {
    const auto rounds =
        static_cast<double>(std::max<std::int64_t>(round_ - rises_[arm].updated, 0));
    return rises_[arm].odds + std::min(hazard * rounds, 1.0);
}

// An outage that has lasted so long ends at a rate of about 1 over its age.
inline double ChangeDetector::odds_of_return(int arm) const {
    return arm == fallen_ ? kReturnProbes / static_cast<double>(round_ - fell_at_ + kQuietRounds)
                          : 0;
}

double ChangeDetector::find_probing(Span<Candidate> candidates, double pending,
                                    float* shares) const {
    const double narrowing = pending * noise_ / kSilence;
    const double hazard = rise_hazard();
    // While the policy is young, its upper bounds see to that.
    const double most =
        kProbing * static_cast<double>(round_) / (static_cast<double>(round_) + kLongTime);
    for (const Candidate& one : candidates) {
        const double full = one.arm == fallen_ ? kProbing : most;
        const double share =
            one.arm == kNoArm
                ? 0
                : full * std::min(odds_of_rise(one.arm, hazard), 1.0) + odds_of_return(one.arm);
        *shares++ = static_cast<float>(share / (1 + share * narrowing));
    }
    const double even = kProbing * chance_of(swap_.odds) + (is_silent_ != 0 ? kSilentShare : 0);
    return even / (1 + even * narrowing);
}

void ChangeDetector::note(const Alarm& alarm) {
    const auto by_odds = [](const Suspicion& a, const Suspicion& b) { return a.odds < b.odds; };
    const auto worst = std::max_element(falls_.begin(), falls_.end(), by_odds);
    if (alarm.arm == kAllArms || falls_[alarm.arm].odds > kAlarmOdds) {
        fallen_ = worst == falls_.end() ? kNoArm : static_cast<int>(worst - falls_.begin());
        fell_at_ = round_;
    }
    restart(alarm.arm);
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
    // Until delays are known, an arm's late responses look like a rise, so it takes more to tell.
    const Response response = comparison.response * (comparison.is_settled ? 1 : 1.0 / 3);
    is_silent_ = static_cast<std::uint8_t>(comparison.weight == 0);
    const double unswapped = comparison.log_odds - comparison.edge;
    const auto tempered = [&](double log_odds) {
        return logistic(bounded(log_odds, std::min(unswapped, 0.0) - kSurest, kSurest));
    };
    const double expected = tempered(comparison.log_odds);
    const auto ratio_for = [&](double other) { return response.likelihood_ratio(other, expected); };
    // Bots do wipe out the differences between arms, for as long as they stay.
    if (comparison.weight < 1 && comparison.level > level_before_ - 1) {
        swap_.odds *= 1 - 1 / kBriefTime;
        return std::nullopt;
    }
    level_before_ +=
        (comparison.level - level_before_) * bounded(response.successes, 0, 1) / kSilence;
    noise_ += (expected * (1 - expected) * comparison.dispersion - noise_) / kShortTime;
    if (comparison.former_log_odds) {
        regret_ = std::max(regret_ + std::log(ratio_for(tempered(*comparison.former_log_odds))),
                           -kUndoEvidence);
    }
    if (round_ < std::max(kQuietRounds, swap_.updated)) return std::nullopt;

    if (!comparison.is_settled) swap_.odds = 0;
    const double odds = std::max(swap_.odds + kSwapHazard, is_silent_ != 0 ? kSilentShare / 10 : 0);
    swapped_level_.mix({level_before_, kLevelVariance}, advance(swap_, odds));
    swapped_level_.variance = std::min(swapped_level_.variance + comparison.level_drift, 1.0);
    const bool is_leader = comparison.edge > 0 && comparison.probability > kProbing / 2;
    // A swap gives the leader the appeal of another arm, which is a little below the mean.
    const double demotion = is_leader ? kDemotion * comparison.edge : 0;
    const double swapped = tempered(unswapped - demotion - comparison.level + swapped_level_.mean);
    // Leaders can raise a suspicion, but only the others can confirm it. Nor do leaders count
    // against it by doing worse than a random pick, which a swap may well make them.
    if (!is_leader || (swapped < expected && swap_.odds < kMaxSuspicion)) {
        swap_.odds *= ratio_for(swapped);
        swapped_level_.learn(response, swapped);
    } else if (swapped < expected) {
        withheld_ = std::min(withheld_ * ratio_for(swapped), kAlarmOdds);
        swap_.odds *= std::min(withheld_, 1.0);
        withheld_ = std::max(withheld_, 1.0);
    }
    if (swap_.odds > kAlarmOdds) return Alarm{kAllArms, round_ - swap_.since, swapped_level_.mean};

    const int arm = comparison.arm;
    if (arm == kNoArm) return std::nullopt;
    // An arm that has all the traffic is compared with no other.
    Suspicion& rise = rises_[arm];
    advance(rise, std::max(odds_of_rise(arm, rise_hazard()), odds_of_return(arm)));
    const double lift = std::exp(std::max(kRise, kRise / 2 - std::max(comparison.edge, -kSurest)) *
                                 (1 - comparison.probability));
    rise.odds *= ratio_for(lifted(expected, lift));
    if (rise.odds > kAlarmOdds) return Alarm{arm, round_ - rise.since};

    Suspicion& fall = falls_[arm];
    advance(fall, fall.odds + kFallHazard);
    fall.odds *= ratio_for(lifted(expected, 1 / kFall));
    if (fall.odds > kAlarmOdds) return Alarm{arm, round_ - fall.since};
    return std::nullopt;
}

void ChangeDetector::Suspicion::transfer(Archive& archive, std::int64_t round) {
    archive.value(odds, 0, kMaxSum);
    archive.value(since, 0, round);
    archive.value(updated, 0, round + kQuietRounds);
}

void ChangeDetector::transfer(Archive& archive, std::uint32_t version) {
    archive.count(round_);
    swap_.transfer(archive, round_);
    archive.value(withheld_, 1, kAlarmOdds);
    swapped_level_.transfer(archive);
    archive.value(level_before_, -2 * kMaxLogOdds, 2 * kMaxLogOdds);
    for (Suspicion& rise : rises_) rise.transfer(archive, round_);
    for (Suspicion& fall : falls_) fall.transfer(archive, round_);
    archive.value(noise_, 0, 1);
    archive.real(regret_);
    if (version == kUnitRewardVersion) return;
    archive.value(fallen_, kNoArm, static_cast<int>(rises_.size()) - 1);
    archive.value(fell_at_, 0, round_);
    archive.value(is_silent_, 0, 1);
}

}  // namespace neuralbandit::adaptive
