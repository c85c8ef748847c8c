#include "neuralbandit/adaptive/change_detector.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "neuralbandit/base/span.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

struct Test {
    double shift;      // in the log odds
    double threshold;  // with true forecasts, false alarms are at least exp(threshold) rounds apart
    double factor = std::exp(shift);
};

// A large shift gets many more tries at its threshold than a small one, so it needs a higher one.
// A rise is harder to see than a fall, since the arm is seldom played.
const Test kOverallTests[] = {{-0.3, 13}, {-1, 18}, {-3, 18}};
const Test kArmTests[] = {{-1, 20}, {-3, 20}, {1, 18}, {3, 18}};

// Rounds over which a steady error comes to count as usual.
constexpr double kOverallMemory = 50000;
constexpr double kArmMemory = 3000;
constexpr double kMaxUsualOdds = 2.7;
// Forecasts are wild for a while after a start.
constexpr std::int64_t kQuietRounds = 300;
// No forecast is trusted to be nearer than this to 0 or 1, nor rewards to be less noisy than this.
constexpr double kDoubt = 0.01;
constexpr double kMinDispersion = 0.1;
// Above this, an unbroken run of rewards is luck or learning, not a rise.
constexpr double kMaxForecastForRise = 0.8;

}  // namespace

void ChangeDetector::restart(int arm) {
    if (arm == kAllArms) {
        std::fill(watches_.begin(), watches_.end(), Watch{});
    } else {
        watches_[arm + 1] = {};
    }
}

std::optional<Alarm> ChangeDetector::observe(std::int64_t round, int arm, double forecast,
                                             double reward, const RewardLevel& level) {
    forecast = bounded(forecast, kDoubt * std::min(1.0, 4 * level.mean()), 1 - kDoubt);
    const double dispersion = std::max(level.dispersion(), kMinDispersion);
    const double variance = level.noise() / level.dispersion() + kDoubt;

    for (const int watched : {kAllArms, arm}) {
        const bool overall = watched == kAllArms;
        Watch& watch = watches_[watched + 1];
        const double expected =
            forecast * watch.usual_odds / (1 + forecast * (watch.usual_odds - 1));
        const double rate = std::max(3 / static_cast<double>(++watch.count + 100),
                                     1 / (overall ? kOverallMemory : kArmMemory));
        const double step = bounded(rate * (reward - expected) / variance, -0.5, 0.5);
        watch.usual_odds =
            bounded(watch.usual_odds * (2 + step) / (2 - step), 1 / kMaxUsualOdds, kMaxUsualOdds);
        if (watches_[0].count < kQuietRounds) continue;

        const Span<Test> tests = overall ? Span<Test>(kOverallTests, std::size(kOverallTests))
                                         : Span<Test>(kArmTests, std::size(kArmTests));
        for (int i = 0; i < tests.size(); ++i) {
            const Test& test = tests[i];
            if (test.shift > 0 && expected > kMaxForecastForRise) continue;
            Cusum& cusum = watch.tests[i];
            if (cusum.evidence == 0) cusum = {0, round, 0};
            const double ratio = reward * test.shift - std::log(1 + expected * (test.factor - 1));
            cusum.evidence = std::max(0.0, cusum.evidence + ratio / dispersion);
            cusum.shortfall += forecast / 2 - reward;
            if (cusum.evidence > test.threshold)
                return Alarm{watched, cusum.since, cusum.shortfall > 0};
        }
    }
    return std::nullopt;
}

void ChangeDetector::transfer(Archive& archive, std::int64_t rounds) {
    for (Watch& watch : watches_) {
        for (Cusum& cusum : watch.tests) {
            archive.value(cusum.evidence, 0, kMaxSum);
            archive.value(cusum.since, 0, rounds);
            archive.real(cusum.shortfall);
        }
        archive.value(watch.usual_odds, 1 / kMaxUsualOdds, kMaxUsualOdds);
        archive.count(watch.count);
    }
}

}  // namespace adaptive
NEURALBANDIT_END
