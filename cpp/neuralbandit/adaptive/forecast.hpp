// What passes between the forecaster, the explorer and the change detector.
#pragma once

#include <cstdint>
#include <optional>

#include "neuralbandit/adaptive/streaks.hpp"
#include "neuralbandit/nn/packet.hpp"
#include "neuralbandit/policies/policy.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

constexpr int kAllArms = -1;

// For each candidate on offer, in the first slot. The arrays are padded to whole packets.
struct Forecasts {
    int size = 0;
    Floats log_odds;
    Floats deviations;       // of those, leaving out what the candidates have in common
    double blind_share = 0;  // of traffic, to spread evenly for what the deviations cannot see

    void resize(int count) {
        size = count;
        log_odds.resize(padded(count));
        deviations.resize(padded(count), 1);
    }
};

// What was so when a decision was made. One from a log has none of it.
struct Hindsight {
    // The log odds of the chosen candidate, less those of a random pick from the offer.
    std::optional<double> edge;
    std::optional<Streak> streak;

    // A memo holds the edge, then the decision's turn if there is one or a streak, then the streak.
    static constexpr int kMaxSize = 4;

    void write(std::int64_t turn, std::vector<double>& memo) const {
        memo.assign(1, edge.value_or(0));
        if (turn != 0 || streak) memo.push_back(static_cast<double>(turn));
        if (streak) memo.insert(memo.end(), streak->begin(), streak->end());
    }

    // Returns the turn, or 0, or nothing if the memo is damaged.
    std::optional<std::int64_t> read(const std::vector<double>& memo) {
        const auto is_within = [&](std::size_t i, double low, double high) {
            return i >= memo.size() || (memo[i] >= low && memo[i] <= high);
        };
        if (memo.size() == 3 || memo.size() > kMaxSize ||
            !is_within(0, -kMaxLogOdds, kMaxLogOdds) || !is_within(1, 0, kMaxCount) ||
            !is_within(2, -Streaks::kMaxStreak, Streaks::kMaxStreak) ||
            !is_within(3, -Streaks::kMaxStreak, Streaks::kMaxStreak)) {
            return std::nullopt;
        }
        if (!memo.empty()) edge = memo[0];
        if (memo.size() == kMaxSize) streak = Streak{memo[2], memo[3]};
        return memo.size() > 1 ? static_cast<std::int64_t>(memo[1]) : 0;
    }
};

struct Outcome {
    Context context;
    Context description;
    int arm = kNoArm;
    int position = 0;
    double probability = 1;
    double reward = 0;
    std::int64_t number = 0;  // the caller's, or 0
    Hindsight hindsight;
};

// A reward beside what was forecast for it.
struct Comparison {
    int arm = kNoArm;
    double probability = 1;
    double reward = 0;
    double dispersion = 1;
    double trust = 1;
    double log_odds = 0;  // level and all
    double edge = 0;
    double level = 0;
    double level_drift = 0;
    std::optional<double> former_log_odds;  // by what was set aside at the last change
    bool alarm_is_explained = false;        // by a feature whose unit has changed
};

struct Alarm {
    int arm = kAllArms;
    std::int64_t rounds_ago = 0;  // when the change is thought to have come
    double level = 0;             // if all arms have changed: the level, given that
};

}  // namespace adaptive
NEURALBANDIT_END
