// What moves all arms together, as a shift in their log odds: the hour, an outage, bots. Kalman
// filters that assume different speeds track it, and are mixed by how well they have been doing
// (interacting multiple models: Blom and Bar-Shalom, 1988). So it stands still in a steady world,
// follows a cycle, and catches a jump within a few rewards.
#pragma once

#include <array>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/base/archive.hpp"

namespace neuralbandit::adaptive {

class Level {
public:
    double value() const { return level_.mean; }
    double variance() const { return level_.variance; }
    // The variance that it gains in a round, apart from jumps.
    double drift() const;

    // How much a round now says about the arms, from 0 to 1. Far above the usual rate, most clicks
    // are bots', and in an outage there are none.
    double weight() const;
    bool is_silent() const;

    // `forecast` is of the log odds without the level.
    void learn(const Belief& forecast, Response response);
    // Whatever it is now is to count as usual.
    void accept();
    // What looked like a move of the level was none.
    void move_to(double value);

    void transfer(Archive& archive);

private:
    // Variance a round: standing still, a trend over weeks, a daily cycle, and a jump.
    static constexpr std::array<double, 4> kDrifts{0, 3e-6, 1e-4, 3e-2};

    std::array<Belief, kDrifts.size()> filters_{};
    std::array<double, kDrifts.size()> chances_{1, 0, 0, 0};
    Belief level_;

    double usual_ = 0;         // its mean over the latest rewards
    double usual_rate_ = 0.5;  // of reward, at that level
    double rewards_ = 0;       // that those rest on
    double missing_ = 0;       // rewards that were due at that level, since the last one came
};

}  // namespace neuralbandit::adaptive
