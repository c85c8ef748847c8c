#pragma once

#include <limits>

#include "neuralbandit/base/span.hpp"

NEURALBANDIT_BEGIN

// The available arm with the highest score(arm). Ties go to the lowest index.
template <typename Score>
int best_arm(Arms available, const Score& score) {
    int best = available[0];
    double highest = -std::numeric_limits<double>::infinity();
    for (const int arm : available) {
        const double value = score(arm);
        if (value > highest) {
            best = arm;
            highest = value;
        }
    }
    return best;
}

NEURALBANDIT_END
