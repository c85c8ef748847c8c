// How large and how noisy rewards are. The other parts measure themselves by this, which is what
// lets one configuration serve 4% clicks, 90% hits and real-valued rewards.
#pragma once

#include <cstdint>

#include "neuralbandit/adaptive/maths.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class RewardScale {
public:
    // The reward of a miss need not be 0. Everything else sees rewards with the miss moved to 0,
    // so that one below a miss is negative.
    double miss() const { return miss_; }
    void set_miss(double miss) {
        *this = {};
        miss_ = miss;
    }
    double above_miss(double reward) const { return std::max(unclipped(reward), -1.0); }
    // Losses have shown that it was no miss: they outweigh the gains, or much of them is clipped.
    bool has_wrong_miss() const { return miss_ > 0 && mean_ < clipped_ / kMaxClippedShare; }
    double restore(double above_miss) const { return miss_ + above_miss * (1 - miss_); }

    double rounds() const { return static_cast<double>(rounds_); }
    double mean() const { return mean_; }
    // The mean squared error of the forecasts.
    double noise() const { return noise_; }
    // A reward's variance over that of a coin with the same mean: exactly 1 for rewards of 0 or 1.
    double dispersion() const { return std::max(noise_ / (noise_ + interior_), kMinDispersion); }
    // Falls from 1 as rewards become rare events, of which a round says little.
    double commonness() const { return bounded(4 * std::max(mean_, 1 - dispersion()), 0, 1); }

    void observe(double raw_reward, double forecast) {
        const double reward = above_miss(raw_reward);
        const auto rounds = static_cast<double>(++rounds_);
        const double blend = 1 / std::min(rounds + 1, kMemory);
        // The first forecasts can be off by far more than the noise, so their errors fade faster.
        const double quick = std::max(blend, (1 - dispersion()) * 4 / (rounds + 4));
        mean_ += blend * (reward - mean_);
        clipped_ += blend * (reward - unclipped(raw_reward) - clipped_);
        noise_ = bounded(noise_ + quick * (square(reward - forecast) - noise_), kMinNoise, 1);
        interior_ += blend * (std::max(reward * (1 - reward), 0.0) - interior_);
    }

    void transfer(Archive& archive) {
        archive.value(miss_, 0, kMaxMiss);
        archive.count(rounds_);
        archive.value(mean_, -1, 1);
        archive.value(clipped_, 0, 2 / (1 - kMaxMiss));
        archive.value(noise_, kMinNoise, 1);
        archive.value(interior_, 0, 1);
    }

    static constexpr double kMaxMiss = 0.9999;

private:
    static constexpr double kMemory = 3000;  // in rounds: about a hundred clicks
    static constexpr double kMinNoise = 1e-14;
    static constexpr double kMinDispersion = 1e-5;
    static constexpr double kMaxClippedShare = 0.2;  // of the mean

    double unclipped(double reward) const { return (reward - miss_) / (1 - miss_); }

    double miss_ = 0;
    std::int64_t rounds_ = 0;
    double mean_ = 0.5;
    double clipped_ = 0;  // the mean of what above_miss() cuts from losses
    double noise_ = 0.25;
    double interior_ = 0;  // the mean of r(1 - r)
};

}  // namespace adaptive
NEURALBANDIT_END
