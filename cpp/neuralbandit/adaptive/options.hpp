#pragma once

#include "neuralbandit/base/variant.hpp"

NEURALBANDIT_BEGIN

// Not for users: these let the ablation take AdaptiveBandit apart.
struct AdaptiveOptions {
    int first_width = 256;  // both widths are multiples of 64
    int second_width = 128;
    bool network = true;
    bool linear = true;
    bool exclusive_head = true;
    bool caution = true;  // with the exclusive head, about arms that have not yet paid
    bool knots = true;
    bool averaging = true;
    bool streaks = true;
    bool optimism = true;
    bool neglect = true;
    bool detector = true;
    bool former_heads = true;
};

NEURALBANDIT_END
