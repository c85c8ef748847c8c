#pragma once

#include <algorithm>

#include "neuralbandit/base/draw.hpp"

namespace neuralbandit {

// Plays the greedy arm, or with chance gamma any available arm.
struct GammaGreedy {
    double gamma;

    int draw(int greedy, Arms available, Random& random) const {
        const double chance = random.uniform();
        if (chance >= gamma) return greedy;
        const auto position = static_cast<int>(chance / gamma * available.size());
        return available[std::min(position, available.size() - 1)];
    }

    // `greedy_chance` is the chance that the arm is the greedy one: 0 or 1 for a single model.
    double probability(double greedy_chance, Arms available) const {
        return (1 - gamma) * greedy_chance + gamma / available.size();
    }

    // Turns each available arm's chance of being the greedy one into its chance of being played.
    void spread(Arms available, double* chances) const {
        for (const int arm : available) chances[arm] = probability(chances[arm], available);
    }
};

}  // namespace neuralbandit
