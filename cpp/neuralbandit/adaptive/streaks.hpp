// In streams with an order in time, an arm that has just beaten its forecast often does so again.
// This keeps each arm's latest errors at two speeds, and learns how far to trust them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

using Streak = std::array<double, 2>;

class Streaks {
public:
    static constexpr double kMaxStreak = 20;  // errors of 1, for ever, stay far below

    void add_arm() { arms_.emplace_back(); }
    void forget_arm(int arm) { arms_[arm] = {}; }

    bool count() const { return trusted_[0] > 0 || trusted_[1] > 0; }
    Streak of(int arm) const {
        const Streak own = faded(arms_[arm]);
        return {own[0] + common_[0], own[1] + common_[1]};
    }
    // In the log odds.
    double shift(const Streak& streak) const {
        return trusted_[0] * streak[0] + trusted_[1] * streak[1];
    }

    // `before` is the arm's streak when it was chosen, and `log_odds` are without it. Where arms
    // exclude each other, `spillover` is the share of one's good news that is bad for each other.
    void learn(int arm, const Streak& before, double log_odds, Response response,
               double spillover) {
        // Online Newton steps on the log loss, with a diagonal Hessian.
        const double shifted =
            logistic(log_odds + weights_[0] * before[0] + weights_[1] * before[1]);
        const double error = response.error(logistic(log_odds));
        Streak own = faded(arms_[arm]);
        for (std::size_t i = 0; i < before.size(); ++i) {
            information_[i] += response.information(shifted) * square(before[i]) -
                               (information_[i] - 1) / kMediumTime;
            weights_[i] =
                bounded(weights_[i] + response.error(shifted) * before[i] / information_[i],
                        -kMaxStreak, kMaxStreak);
            own[i] = kKept[i] * own[i] + kGain[i] * (1 + spillover) * error;
            common_[i] = kKept[i] * common_[i] - kGain[i] * spillover * error;
        }
        arms_[arm] = {own, ++round_};
        update_trust();
    }

    void transfer(Archive& archive) {
        archive.count(round_);
        for (Arm& arm : arms_) {
            for (double& value : arm.streak) archive.value(value, -kMaxStreak, kMaxStreak);
            archive.value(arm.round, 0, round_);
        }
        for (double& value : common_) archive.value(value, -kMaxStreak, kMaxStreak);
        for (double& weight : weights_) archive.value(weight, -kMaxStreak, kMaxStreak);
        for (double& information : information_) archive.value(information, 0.5, kMaxSum);
        update_trust();
    }

private:
    static constexpr Streak kKept{0.5, 0.97};  // memories of about 2 and 30 rounds
    static constexpr Streak kGain{0.5, 0.1};
    static constexpr std::int64_t kForgotten = 256;  // rounds

    struct Arm {
        Streak streak{};
        std::int64_t round = 0;
    };

    Streak faded(const Arm& arm) const {
        if (round_ - arm.round >= kForgotten) return {};
        Streak streak = arm.streak;
        Streak kept = kKept;
        for (std::int64_t rounds = round_ - arm.round; rounds > 0; rounds /= 2) {
            if (rounds % 2 == 1) streak = {streak[0] * kept[0], streak[1] * kept[1]};
            kept = {square(kept[0]), square(kept[1])};
        }
        return streak;
    }

    // Only what exceeds some standard errors is used, so a shuffled stream pays nothing.
    void update_trust() {
        for (std::size_t i = 0; i < trusted_.size(); ++i)
            trusted_[i] = std::max(0.0, weights_[i] - kStandardErrors / std::sqrt(information_[i]));
    }

    std::int64_t round_ = 0;
    std::vector<Arm> arms_;
    Streak common_{};
    Streak weights_{};
    Streak information_{1, 1};
    Streak trusted_{};
};

}  // namespace neuralbandit::adaptive
