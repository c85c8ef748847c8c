// Picking one of several: by chance, or the best.
#pragma once

#include <algorithm>

#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/span.hpp"

namespace neuralbandit {

// A position below `count`, each with chance probability_of(position).
template <typename Probability>
int draw_position(int count, const Probability& probability_of, Random& random) {
    const double chance = random.uniform();
    double total = 0;
    int position = 0;
    // Counts without branching, since the draw cannot be predicted.
    for (int i = 0; i + 1 < count; ++i) position += (total += probability_of(i)) <= chance ? 1 : 0;
    return position;
}

// One of the available arms, each with chance probabilities[arm].
inline int draw_arm(Arms available, const double* probabilities, Random& random) {
    const auto probability_of = [&](int i) { return probabilities[available[i]]; };
    return available[draw_position(available.size(), probability_of, random)];
}

// The position below `count` with the highest score_of(position). Ties go to the first.
template <typename Score>
int best_position(int count, const Score& score_of) {
    int best = 0;
    auto highest = score_of(0);
    for (int i = 1; i < count; ++i) {
        const auto score = score_of(i);
        best = score > highest ? i : best;
        highest = std::max(highest, score);
    }
    return best;
}

// The same, of scores that lie `stride` apart.
template <typename Score>
int best_position(const Score* scores, int count, std::ptrdiff_t stride = 1) {
    return best_position(count, [&](int i) { return scores[i * stride]; });
}

// The available arm with the highest score_of(arm).
template <typename Score>
int best_arm(Arms available, const Score& score_of) {
    return available[best_position(available.size(),
                                   [&](int i) { return score_of(available[i]); })];
}

}  // namespace neuralbandit
