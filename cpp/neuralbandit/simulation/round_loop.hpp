// The one round loop. Of a block, the policy sees only the context, the available arms and the
// played arm's reward.
#pragma once

#include <cstdint>

#include "neuralbandit/policies/policy.hpp"

NEURALBANDIT_BEGIN

// Consecutive rounds. The tables have a row per round and a column per arm.
struct Block {
    Rows contexts;
    int n_arms = 0;
    const double* rewards = nullptr;
    const double* means = nullptr;            // if known
    const std::uint8_t* available = nullptr;  // if not all are
    const std::int64_t* oracle = nullptr;     // its arm in each round; else the best one
};

// Since the start of the run, and added to round by round, so that block size changes no bit.
struct Totals {
    double reward = 0;
    double regret = 0;
    double oracle_reward = 0;  // this and the next are expectations where means are known
    double random_reward = 0;
};

// Where to write, a value per round of the block. The last three are null without a trace.
struct Records {
    double* reward_so_far = nullptr;
    double* regret_so_far = nullptr;
    std::int64_t* arms = nullptr;
    double* probabilities = nullptr;
    double* rewards = nullptr;
};

// Plays rounds [begin, end) of the block, and returns the first round not played: it stops early
// after a few hundredths of a second, so that the caller can show progress and notice Ctrl-C.
std::int64_t play(Policy& policy, const Block& block, std::int64_t begin, std::int64_t end,
                  Totals& totals, const Records& records);

NEURALBANDIT_END
