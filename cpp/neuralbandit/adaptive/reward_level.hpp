// How large and how noisy rewards are. The other parts measure themselves by this, which is what
// lets one configuration serve 4% clicks, 90% hits and real-valued rewards.
#pragma once

#include <algorithm>
#include <cstdint>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/base/archive.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class RewardLevel {
public:
    double mean() const { return mean_; }
    // The mean squared error of the forecasts.
    double noise() const { return noise_; }
    // A reward's variance over that of a coin with the same mean: exactly 1 for rewards of 0 or 1.
    double dispersion() const { return noise_ / (noise_ + interior_); }
    // Falls from 1 as rewards become rare events, whose rates can differ only a little.
    double commonness() const { return std::min(1.0, 4 * std::max(mean_, 1 - dispersion())); }

    // `age` counts rounds since the last change.
    void observe(double reward, double forecast, std::int64_t age) {
        const double blend = std::max(1 / static_cast<double>(age + 2), 1 / kMemory);
        // The first forecasts can be off by far more than the noise, so their errors fade faster.
        const double quick = std::max(blend, (1 - dispersion()) * 4 / static_cast<double>(age + 5));
        mean_ = std::max(mean_ + blend * (reward - mean_), kFloor);
        noise_ = std::max(noise_ + quick * (square(reward - forecast) - noise_), kFloor);
        interior_ += blend * (reward * (1 - reward) - interior_);
    }

    void transfer(Archive& archive) {
        archive.value(mean_, kFloor, 1);
        archive.value(noise_, kFloor, 1);
        archive.value(interior_, 0, 1);
    }

private:
    static constexpr double kMemory = 3000;  // in rounds: about a hundred clicks
    static constexpr double kFloor = 1e-8;

    double mean_ = 0.5;
    double noise_ = 0.25;
    double interior_ = 0;  // the mean of r(1 - r)
};

}  // namespace adaptive
NEURALBANDIT_END
