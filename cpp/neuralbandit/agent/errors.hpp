// Refusals that a caller acts on. Each is a ValueError of its own type in Python.
#pragma once

#include "neuralbandit/base/errors.hpp"

namespace neuralbandit {

struct UnknownArm : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

struct DuplicateArm : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

struct UnknownBudget : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

struct ForeignId : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

}  // namespace neuralbandit
