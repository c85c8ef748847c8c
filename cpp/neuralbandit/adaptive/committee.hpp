// Blends the members' forecasts. Where the paper's committees draw one model with Exp3, this one
// sees every member's error on every round, so it can weigh them all, and far sooner.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "neuralbandit/adaptive/options.hpp"
#include "neuralbandit/adaptive/reward_level.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

// One arm's expected reward, according to each member.
struct Opinions {
    double independent;
    double exclusive;
    double linear;
};

class Committee {
public:
    explicit Committee(const AdaptiveOptions& options) : options_(options) { update_shares(); }

    double linear_share() const { return linear_share_; }
    double exclusive_share() const { return exclusive_share_; }  // of the network's part

    double network_forecast(const Opinions& opinions) const {
        return opinions.independent +
               exclusive_share_ * (opinions.exclusive - opinions.independent);
    }

    // `age` counts rounds since the last change; `probability` is that of the arm played.
    void learn(const Opinions& opinions, double reward, double probability,
               const RewardLevel& level, std::int64_t age) {
        const double noise = level.noise();
        // Exponentiated gradient (Kivinen and Warmuth, 1997) on the blend's squared error.
        const double disagreement = opinions.linear - network_forecast(opinions);
        const double error = reward - network_forecast(opinions) - linear_share_ * disagreement;
        const double rate =
            std::max(kFirstRate / std::sqrt(1 + static_cast<double>(age) / 30), kLastRate);
        linear_odds_ += bounded(rate * error * disagreement / noise, -1, 1);
        linear_odds_ = bounded(linear_odds_, -kMaxLinearOdds, kMaxLinearOdds);

        // The heads differ most on arms that are seldom played, so those rounds count for more.
        const double advantage =
            square(reward - opinions.independent) - square(reward - opinions.exclusive);
        const bool fractional = reward > 0 && reward < 1;  // which no label ever is
        // Rare rewards are more likely clicks than labels, so they earn less benefit of the doubt.
        const double benefit = kBenefitOfDoubt * noise * square(level.commonness());
        exclusive_odds_ += kEvidenceRate * (std::min(1 / probability, kMaxImportance) * advantage +
                                            benefit - (fractional ? 1 : 0));
        exclusive_odds_ = bounded(exclusive_odds_, -kMaxExclusiveOdds, kMaxExclusiveOdds);
        update_shares();
    }

    // After a change, what was settled is open again.
    void reopen() {
        exclusive_odds_ =
            bounded(exclusive_odds_, -2 * kFirstExclusiveOdds, 2 * kFirstExclusiveOdds);
        linear_odds_ = std::max(linear_odds_, 3 * kFirstLinearOdds);
        update_shares();
    }

    void transfer(Archive& archive) {
        archive.value(linear_odds_, -kMaxLinearOdds, kMaxLinearOdds);
        archive.value(exclusive_odds_, -kMaxExclusiveOdds, kMaxExclusiveOdds);
        update_shares();
    }

private:
    // All odds are logarithms. They are bounded so that a member that lost can come back.
    static constexpr double kFirstLinearOdds = -0.7;  // one member in three
    static constexpr double kMaxLinearOdds = 6;
    static constexpr double kFirstRate = 0.3;
    static constexpr double kLastRate = 0.01;
    // The exclusive head starts ahead and wins ties: it helps most in the first rounds, and where
    // it is wrong, that soon shows.
    static constexpr double kFirstExclusiveOdds = 4;
    static constexpr double kMaxExclusiveOdds = 30;
    static constexpr double kBenefitOfDoubt = 0.007;
    static constexpr double kEvidenceRate = 0.3;
    static constexpr double kMaxImportance = 20;

    void update_shares() {
        linear_share_ = options_.linear ? logistic(linear_odds_) : 0;
        if (!options_.network) linear_share_ = 1;
        exclusive_share_ = options_.exclusive_head ? logistic(exclusive_odds_) : 0;
    }

    AdaptiveOptions options_;
    double linear_odds_ = kFirstLinearOdds;
    double exclusive_odds_ = kFirstExclusiveOdds;
    double linear_share_ = 0;
    double exclusive_share_ = 0;
};

}  // namespace adaptive
NEURALBANDIT_END
