#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "neuralbandit/base/variant.hpp"

NEURALBANDIT_BEGIN

// The shape and the step of one network per arm: sigmoid hidden layers and one sigmoid output.
struct Model {
    std::vector<int> hidden;
    double learning_rate = 0;
    bool bias = false;
    std::optional<std::uint64_t> seed;  // without one, the weights follow the policy's seed
};

NEURALBANDIT_END
