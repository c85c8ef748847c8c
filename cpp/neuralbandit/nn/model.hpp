#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace neuralbandit {

// The shape and the step of one network per arm: sigmoid hidden layers and one sigmoid output.
struct Model {
    std::vector<int> hidden;
    double learning_rate = 0;
    bool bias = false;
    std::optional<std::uint64_t> seed;  // without one, the weights follow the policy's seed
};

}  // namespace neuralbandit
