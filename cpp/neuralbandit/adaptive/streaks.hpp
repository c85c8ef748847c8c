// In streams with an order in time, an arm that has just beaten its forecast often does so again.
// This keeps each arm's recent errors at two speeds, and learns how far to trust them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/base/archive.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

using Streak = std::array<double, 2>;

class Streaks {
public:
    static constexpr double kMaxStreak = 4;  // what errors of 1, for ever, would stay below

    void add_arm() { streaks_.emplace_back(); }
    void forget_arm(int arm) { streaks_[arm] = {}; }
    const Streak& of(int arm) const { return streaks_[arm]; }

    double adjust(double forecast, int arm) const {
        const double shift = trusted_[0] * streaks_[arm][0] + trusted_[1] * streaks_[arm][1];
        return shift == 0 ? forecast : shifted(forecast, shift);
    }

    // `before` is the arm's streak when it was chosen. Where arms exclude each other, good news for
    // one is bad news for the rest.
    void learn(int arm, const Streak& before, double forecast, double reward,
               double exclusive_share) {
        // Online Newton steps on the log loss, with a diagonal Hessian.
        const double adjusted =
            shifted(forecast, weights_[0] * before[0] + weights_[1] * before[1]);
        for (std::size_t i = 0; i < before.size(); ++i) {
            information_[i] +=
                adjusted * (1 - adjusted) * square(before[i]) - (information_[i] - 1) / kMemory;
            weights_[i] = bounded(weights_[i] + (reward - adjusted) * before[i] / information_[i],
                                  0, kMaxWeight);
        }
        update_trust();

        const double error = reward - forecast;
        const auto n_arms = static_cast<int>(streaks_.size());
        const double spillover = -exclusive_share * error / std::max(1, n_arms - 1);
        for (int other = 0; other < n_arms; ++other) {
            for (std::size_t i = 0; i < before.size(); ++i) {
                streaks_[other][i] =
                    kKept[i] * streaks_[other][i] + kGain[i] * (other == arm ? error : spillover);
            }
        }
    }

    void transfer(Archive& archive) {
        for (Streak& streak : streaks_) {
            for (double& value : streak) archive.value(value, -kMaxStreak, kMaxStreak);
        }
        for (double& weight : weights_) archive.value(weight, 0, kMaxWeight);
        for (double& information : information_) archive.value(information, 0.5, kMaxSum);
        update_trust();
    }

private:
    static constexpr Streak kKept{0.5, 0.97};  // memories of about 2 and 30 rounds
    static constexpr Streak kGain{0.5, 0.1};
    static constexpr double kMemory = 10000;  // of the weights, in rounds
    static constexpr double kMaxWeight = 20;
    // Only what exceeds this many standard errors is used, so a shuffled stream pays nothing.
    static constexpr double kStandardErrors = 2;

    static double shifted(double forecast, double log_odds) {
        return forecast / (forecast + (1 - forecast) * std::exp(-log_odds));
    }

    void update_trust() {
        for (std::size_t i = 0; i < trusted_.size(); ++i) {
            trusted_[i] = std::max(0.0, weights_[i] - kStandardErrors / std::sqrt(information_[i]));
        }
    }

    std::vector<Streak> streaks_;
    Streak weights_{};
    Streak information_{1, 1};
    Streak trusted_{};
};

}  // namespace adaptive
NEURALBANDIT_END
