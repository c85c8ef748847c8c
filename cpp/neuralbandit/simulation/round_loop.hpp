// The one round loop. Of a block, the policy sees only the context, what is on offer and the
// rewards of what it played.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "neuralbandit/policies/candidate_table.hpp"
#include "neuralbandit/simulation/late_rewards.hpp"

namespace neuralbandit {

// Consecutive rounds. The tables have a row per round and a column per arm, or per candidate on
// offer. The Python layer has checked their shapes and ranges.
struct Block {
    Rows contexts;
    int n_columns = 0;
    const double* rewards = nullptr;
    const double* means = nullptr;            // if known
    const std::uint8_t* available = nullptr;  // if not all are
    const std::int64_t* oracle = nullptr;     // its column in each round; else the best one

    std::optional<Rows> descriptions;      // a row for each candidate of the block
    const std::int64_t* names = nullptr;   // one for each candidate of the block
    const std::int64_t* offers = nullptr;  // a table of candidates; else each has its own column

    int n_slots = 1;
    const double* position_biases = nullptr;  // for each round and slot, a factor on its reward
    const std::int64_t* delays = nullptr;     // for each round, the rounds until its rewards come

    bool has_candidates() const { return descriptions.has_value() || names != nullptr; }
};

// Since the start of the run, and added to round by round, so that block size changes no bit.
struct Totals {
    double reward = 0;
    double regret = 0;
    double oracle_reward = 0;  // this and the next are expectations where means are known
    double random_reward = 0;
};

// Where to write. The first two take a value per round of the block. The last three take one per
// round and slot, and are null without a trace.
struct Records {
    double* reward_so_far = nullptr;
    double* regret_so_far = nullptr;
    std::int64_t* columns = nullptr;
    double* probabilities = nullptr;
    double* rewards = nullptr;
};

// One run of one policy. Each call stops at the end of a TimeSlice.
class RoundLoop {
public:
    // Plays rounds [begin, end) of the block, and returns the first round not played.
    std::int64_t play(Policy& policy, const Block& block, std::int64_t begin, std::int64_t end,
                      const Records& records);
    // Teaches the rewards that are still on their way, and returns whether none is left.
    bool finish(Policy& policy);

    const Totals& totals() const { return totals_; }

private:
    // Who holds an arm. Name n plays as arm n modulo the number of arms.
    struct Holder {
        std::int64_t name = -1;
        std::int64_t last_offered = -1;
    };

    void play_arms(Policy& policy, const Block& block, std::int64_t round, const Records& records);
    void play_offer(Policy& policy, const Block& block, std::int64_t round, const Records& records);
    Span<int> available_columns(const Block& block, std::int64_t round);
    void make_offer(Policy& policy, const Block& block, std::int64_t round, Span<int> columns);
    int arm_of(Policy& policy, std::int64_t name);
    void add_benchmarks(const Block& block, std::int64_t round, Span<int> columns, double played);

    Totals totals_;
    std::int64_t rounds_ = 0;
    LateRewards late_rewards_;
    std::vector<Holder> holders_;
    CandidateTable table_;

    // Scratch.
    RowReader reader_;
    std::vector<int> columns_;
    std::vector<Candidate> offered_;
    std::vector<Decision> decisions_;
    std::vector<double> best_worths_;
    std::vector<double> best_biases_;
};

}  // namespace neuralbandit
