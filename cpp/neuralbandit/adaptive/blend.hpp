// How much weight the network has against the linear model, and its exclusive head against its
// independent one. Each is judged by its forecasts of rewards that it had not yet seen.
#pragma once

#include <cstdint>

#include "neuralbandit/adaptive/reward/reward_scale.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

// One candidate's expected reward according to each, before the level and the slot.
struct Predictions {
    double linear = 0;
    double independent = 0;
    double exclusive = 0;
    double familiarity = 0;  // how well the network knows the candidate, from 0 to 1
};

class Blend {
public:
    // It is 0 until it has been shown to matter: a network adds noise, and asking it takes time.
    // It need show less as responses get common, and nothing where exactly one arm seems to pay.
    double network_share() const {
        const double excess = share_ - kLeastWeight;
        const double needed = square(kStandardErrors * miss_rate_) * (1 - exclusive_share_);
        return excess > 0 && square(excess) * information_ > needed ? std::min(share_, 1.0) : 0;
    }
    double exclusive_share() const { return exclusive_share_; }  // of the network's part

    double share_variance() const { return 1 / information_; }
    bool suggests_labels() const { return exclusive_odds_ > kFirstExclusiveOdds; }
    bool has_given_up_on_exclusive() const { return exclusive_odds_ < -kMaxExclusiveOdds / 2; }

    // How much a round can teach the network, from a little on rare clicks to 1.
    double richness(const RewardScale& scale) const {
        return std::max({scale.commonness(), exclusive_share_, kIdleShare});
    }

    // How far the network, with all the weight, would move the linear model's forecast.
    double dissent(const Predictions& predictions) const {
        auto [linear, independent, exclusive, familiarity] = predictions;
        // The softmax may vouch for an arm that has not yet paid, as where all the others miss,
        // but may not bury it.
        const double rise = exclusive_share_ * std::max(exclusive - linear, 0.0);
        exclusive += (1 - familiarity) * std::max(independent - exclusive, 0.0);
        const double move = independent - linear + exclusive_share_ * (exclusive - independent);
        return familiarity * move + (1 - familiarity) * rise;
    }
    double forecast(const Predictions& predictions) const {
        return within_reach(predictions.linear + network_share() * dissent(predictions));
    }

    // An online Newton step on the log loss. `expected` is the whole forecast, level and all.
    void learn_share(const Predictions& predictions, double expected, Response response,
                     double rounds) {
        const double blended = forecast(predictions);
        const double unused = std::min(share_, 1.0) - network_share();
        double slope = bounded(dissent(predictions) / (blended * (1 - blended)), -3, 3);
        // What the network adds to all forecasts for a while tells no candidates apart.
        usual_slope_ += (slope - usual_slope_) * rounds / (rounds + kBriefTime);
        slope -= usual_slope_;
        miss_rate_ += (1 - expected - miss_rate_) * rounds / (rounds + kBriefTime);
        age_ += rounds;
        information_ -= (information_ - kFirstInformation) * rounds /
                        (rounds + bounded(kBlendMemory * age_, kBriefTime, kLongTime));
        const double curvature = rounds * response.information(expected) * square(slope);
        information_ += curvature;
        // The error is of the weight in use, and the step is from the estimate.
        const double gradient = rounds * response.error(expected) * slope - curvature * unused;
        share_ = bounded(share_ + bounded(gradient / information_, -0.4, 0.4), -kSlack, 1 + kSlack);
    }

    void learn_heads(const Predictions& predictions, double level, Response response, double rounds,
                     const RewardScale& scale) {
        const double lift = std::exp(level);
        const auto loss = [&](double prediction) {
            return square(response.error(lifted(prediction, lift)));
        };
        const double advantage = loss(predictions.independent) - loss(predictions.exclusive);
        const bool fractional =
            response.trials != 1 ||
            (response.successes != 0 && response.successes != 1);  // which no label ever is
        // Rare rewards are more likely clicks than labels, so there the head must earn its weight.
        const double benefit = kExclusiveBenefit * scale.noise() * square(scale.commonness()) -
                               (exclusive_share_ > 0 ? kRarityCost * (1 - scale.commonness()) : 0);
        set_exclusive_odds(exclusive_odds_ +
                           kEvidenceRate * rounds * (advantage + benefit - (fractional ? 1 : 0)));
    }

    // After a change, what was settled is open again.
    void reopen() {
        age_ = 0;
        information_ = kFirstInformation;
        set_exclusive_odds(bounded(exclusive_odds_, -8, 8));
    }

    void transfer(Archive& archive, std::uint32_t version) {
        if (version != kUnitRewardVersion) {
            archive.real(usual_slope_);
            archive.value(miss_rate_, 0, 1);
        }
        archive.value(share_, -kSlack, 1 + kSlack);
        archive.value(information_, kFirstInformation / 2, kMaxSum);
        archive.value(age_, 0, kMaxSum);
        archive.value(exclusive_odds_, -kMaxExclusiveOdds, kMaxExclusiveOdds);
        set_exclusive_odds(exclusive_odds_);
    }

private:
    static constexpr double kFirstInformation = 4;  // so the first share is known to within a half
    static constexpr double kSlack = 0.15;  // so that noise does not lift a share off its bound
    static constexpr double kMaxExclusiveOdds = 30;  // so that the head that lost can come back
    static constexpr double kEvidenceRate = 0.3;     // a few dozen rounds decide between the heads

    void set_exclusive_odds(double odds) {
        exclusive_odds_ = bounded(odds, -kMaxExclusiveOdds, kMaxExclusiveOdds);
        exclusive_share_ = exclusive_odds_ < -4 ? 0 : logistic(exclusive_odds_);
    }

    double share_ = kFullWeight;
    double information_ = kFirstInformation;
    double usual_slope_ = 0;
    double miss_rate_ = 0;
    double age_ = 0;
    double exclusive_odds_ = kFirstExclusiveOdds;  // a logarithm
    double exclusive_share_ = logistic(kFirstExclusiveOdds);
};

}  // namespace neuralbandit::adaptive
