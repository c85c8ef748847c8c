#include "neuralbandit/simulation/round_loop.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "neuralbandit/base/time_slice.hpp"

namespace neuralbandit {

namespace {

// What regret is measured in.
const double* worths_of(const Block& block, std::int64_t round) {
    return (block.means != nullptr ? block.means : block.rewards) + round * block.n_columns;
}

void trace(const Records& records, std::int64_t at, int column, double probability, double reward) {
    if (records.columns == nullptr) return;
    records.columns[at] = column;
    records.probabilities[at] = probability;
    records.rewards[at] = reward;
}

// Before any of the block is played, whichever arms the policy would pick.
void require_unit_rewards(const Block& block) {
    const double* end = block.rewards + block.contexts.count * block.n_columns;
    const double* outside =
        std::find_if(block.rewards, end, [](double reward) { return reward < 0 || reward > 1; });
    if (outside == end) return;
    reject("this policy needs rewards in [0, 1], but the stream pays ", *outside, " for arm ",
           (outside - block.rewards) % block.n_columns,
           "; scale them, or use AdaptiveBandit, which takes any reward");
}

}  // namespace

std::int64_t RoundLoop::play(Policy& policy, const Block& block, std::int64_t begin,
                             std::int64_t end, const Records& records) {
    policy.check_features(block.contexts);
    if (!block.has_candidates() && block.n_columns != policy.n_arms()) {
        reject("the stream has ", block.n_columns, " arms, but this policy has ", policy.n_arms());
    }
    if (begin == 0 && !policy.takes_any_reward()) require_unit_rewards(block);
    if (block.descriptions && begin == 0) table_.read(*block.descriptions);
    if (block.names != nullptr) holders_.resize(policy.n_arms());
    decisions_.resize(block.n_slots);
    const bool is_plain = !block.has_candidates() && block.position_biases == nullptr &&
                          block.delays == nullptr && late_rewards_.empty();
    const TimeSlice slice;

    for (std::int64_t round = begin; round < end; ++round) {
        if (is_plain) {
            play_arms(policy, block, round, records);
        } else {
            play_offer(policy, block, round, records);
        }
        ++rounds_;
        records.reward_so_far[round] = totals_.reward;
        records.regret_so_far[round] = totals_.regret;
        if (slice.is_over(round, is_plain)) return round + 1;
    }
    return end;
}

bool RoundLoop::finish(Policy& policy) {
    const TimeSlice slice;
    while (late_rewards_.teach_next(policy, INT64_MAX) && !slice.is_over()) continue;
    return late_rewards_.empty();
}

// The usual case of play_offer(), at a fraction of its cost: fixed arms, one slot, no delay.
void RoundLoop::play_arms(Policy& policy, const Block& block, std::int64_t round,
                          const Records& records) {
    const Context context = reader_.read(block.contexts, round);
    const Arms arms =
        block.available != nullptr ? available_columns(block, round) : policy.all_arms();
    Decision& decision = decisions_[0];

    policy.rank({context, policy.plain_candidates(arms, offered_), records.columns != nullptr}, 1,
                &decision);
    const double reward = block.rewards[round * block.n_columns + decision.arm];
    policy.learn(context, {}, decision, {reward});

    totals_.reward += reward;
    add_benchmarks(block, round, arms, worths_of(block, round)[decision.arm]);
    trace(records, round, decision.arm, decision.probability, reward);
}

void RoundLoop::play_offer(Policy& policy, const Block& block, std::int64_t round,
                           const Records& records) {
    const Context context = reader_.read(block.contexts, round);
    const Span<int> columns = available_columns(block, round);
    make_offer(policy, block, round, columns);
    const int n_filled = std::min(block.n_slots, columns.size());

    policy.rank({context, offered_, records.columns != nullptr}, n_filled, decisions_.data());

    const std::int64_t delay = block.delays != nullptr ? block.delays[round] : 0;
    double played = 0;
    for (int slot = 0; slot < n_filled; ++slot) {
        const Decision& decision = decisions_[slot];
        const std::int64_t at = round * block.n_slots + slot;
        const int column = columns[decision.candidate];
        const double bias = block.position_biases != nullptr ? block.position_biases[at] : 1;
        const double reward = bias * block.rewards[round * block.n_columns + column];
        late_rewards_.add(rounds_ + delay, context, offered_[decision.candidate].description,
                          decision, reward);
        totals_.reward += reward;
        played += bias * worths_of(block, round)[column];
        trace(records, at, column, decision.probability, reward);
    }
    for (int slot = n_filled; slot < block.n_slots; ++slot) {
        trace(records, round * block.n_slots + slot, -1, 0, 0);
    }
    add_benchmarks(block, round, columns, played);
    while (late_rewards_.teach_next(policy, rounds_)) continue;
}

Span<int> RoundLoop::available_columns(const Block& block, std::int64_t round) {
    columns_.clear();
    for (int column = 0; column < block.n_columns; ++column) {
        if (block.available == nullptr || block.available[round * block.n_columns + column] != 0) {
            columns_.push_back(column);
        }
    }
    if (columns_.empty()) reject("row ", round, " of the block has no available arm");
    return columns_;
}

void RoundLoop::make_offer(Policy& policy, const Block& block, std::int64_t round,
                           Span<int> columns) {
    offered_.clear();
    for (const int column : columns) {
        const int row = block.offers != nullptr
                            ? static_cast<int>(block.offers[round * block.n_columns + column])
                            : column;
        const int unnamed = block.descriptions ? kNoArm : column;
        const int arm = block.names != nullptr ? arm_of(policy, block.names[row]) : unnamed;
        offered_.push_back(block.descriptions ? table_.candidate(row, arm) : Candidate{arm, {}, 0});
    }
}

int RoundLoop::arm_of(Policy& policy, std::int64_t name) {
    const auto n_arms = static_cast<std::int64_t>(holders_.size());
    const auto arm = static_cast<int>(name % n_arms);
    Holder& holder = holders_[arm];
    if (holder.last_offered == rounds_) {
        if (holder.name == name) reject("round ", rounds_, " offers the name ", name, " twice");
        reject("round ", rounds_, " offers the names ", holder.name, " and ", name,
               ", which both play as arm ", arm, " of ", n_arms,
               "; give the stream more arms, or number the names consecutively");
    }
    if (holder.name != name && holder.name >= 0) policy.reset_arm(arm);
    holder = {name, rounds_};
    return arm;
}

// What the oracle and a random player would have earned. `played` is what the policy's choice was
// worth.
void RoundLoop::add_benchmarks(const Block& block, std::int64_t round, Span<int> columns,
                               double played) {
    const double* worths = worths_of(block, round);
    double oracle = worths[columns[0]];
    double sum = 0;
    for (const int column : columns) {
        oracle = std::max(oracle, worths[column]);
        sum += worths[column];
    }
    if (block.oracle != nullptr) oracle = worths[block.oracle[round]];
    if (block.position_biases != nullptr) {
        // The oracle puts the best candidates in the slots that are looked at most.
        const int n_filled = std::min(block.n_slots, columns.size());
        const double* biases = block.position_biases + round * block.n_slots;
        best_biases_.assign(biases, biases + n_filled);
        std::sort(best_biases_.begin(), best_biases_.end(), std::greater<>());
        best_worths_.clear();
        for (const int column : columns) best_worths_.push_back(worths[column]);
        std::partial_sort(best_worths_.begin(), best_worths_.begin() + n_filled, best_worths_.end(),
                          std::greater<>());
        oracle =
            std::inner_product(best_biases_.begin(), best_biases_.end(), best_worths_.begin(), 0.0);
        sum *= std::accumulate(biases, biases + n_filled, 0.0);
    }
    totals_.regret += oracle - played;
    totals_.oracle_reward += oracle;
    totals_.random_reward += sum / columns.size();
}

}  // namespace neuralbandit
