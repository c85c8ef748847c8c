#pragma once

#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/span.hpp"

NEURALBANDIT_BEGIN

// One of the available arms, each with chance probabilities[arm].
inline int draw_arm(Arms available, const double* probabilities, Random& random) {
    double chance = random.uniform();
    for (const int arm : available) {
        chance -= probabilities[arm];
        if (chance < 0) return arm;
    }
    return available[available.size() - 1];
}

NEURALBANDIT_END
