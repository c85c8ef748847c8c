#include "neuralbandit/simulation/round_loop.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

NEURALBANDIT_BEGIN

namespace {

constexpr std::chrono::milliseconds kTimeSlice{50};
constexpr int kRoundsPerClockReading = 16;

Arms available_arms(const Block& block, std::int64_t round, std::vector<int>& buffer) {
    buffer.clear();
    for (int arm = 0; arm < block.n_arms; ++arm) {
        if (block.available[round * block.n_arms + arm] != 0) buffer.push_back(arm);
    }
    if (buffer.empty()) reject("row ", round, " of the block has no available arm");
    return buffer;
}

void add_round(const Block& block, std::int64_t round, Arms available, int played, Totals& totals) {
    const double* rewards = block.rewards + round * block.n_arms;
    const double* worth = block.means != nullptr ? block.means + round * block.n_arms : rewards;
    double best = 0;
    double sum = 0;
    for (const int arm : available) {
        best = std::max(best, worth[arm]);
        sum += worth[arm];
    }
    const double oracle = block.oracle != nullptr ? worth[block.oracle[round]] : best;
    totals.reward += rewards[played];
    totals.regret += oracle - worth[played];
    totals.oracle_reward += oracle;
    totals.random_reward += sum / available.size();
}

}  // namespace

std::int64_t play(Policy& policy, const Block& block, std::int64_t begin, std::int64_t end,
                  Totals& totals, const Records& records) {
    policy.check_features(block.contexts);
    if (block.n_arms != policy.n_arms()) {
        reject("the stream has ", block.n_arms, " arms, but this policy has ", policy.n_arms());
    }
    const bool tracing = records.arms != nullptr;
    const auto deadline = std::chrono::steady_clock::now() + kTimeSlice;
    RowReader reader;
    std::vector<int> some_arms;
    Decision decision;

    for (std::int64_t round = begin; round < end; ++round) {
        const Context context = reader.read(block.contexts, round);
        const Arms available = block.available != nullptr ? available_arms(block, round, some_arms)
                                                          : policy.all_arms();

        policy.choose({context, available, tracing}, decision);
        const double reward = block.rewards[round * block.n_arms + decision.arm];
        policy.learn(context, decision, reward);

        add_round(block, round, available, decision.arm, totals);
        records.reward_so_far[round] = totals.reward;
        records.regret_so_far[round] = totals.regret;
        if (tracing) {
            records.arms[round] = decision.arm;
            records.probabilities[round] = decision.probability;
            records.rewards[round] = reward;
        }
        if (round % kRoundsPerClockReading == 0 && std::chrono::steady_clock::now() > deadline) {
            return round + 1;
        }
    }
    return end;
}

NEURALBANDIT_END
