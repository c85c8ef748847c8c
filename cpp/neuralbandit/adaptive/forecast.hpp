// What passes between the forecaster, the explorer and the change detector.
#pragma once

#include <cstdint>
#include <optional>

#include "neuralbandit/adaptive/streaks.hpp"
#include "neuralbandit/nn/packet.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit::adaptive {

constexpr int kAllArms = -1;

// For each candidate on offer, in the first slot. The arrays are padded to whole packets.
struct Forecasts {
    int size = 0;
    Floats log_odds;
    Floats deviations;  // of those, leaving out what the candidates have in common
    Floats sizes;       // empty unless responses differ in size
    Floats size_deviations;
    double dispersion = 1;

    void resize(int count, bool has_sizes) {
        size = count;
        log_odds.resize(padded(count));
        deviations.resize(padded(count), 1);
        for (Floats* array : {&sizes, &size_deviations})
            array->resize(has_sizes ? padded(count) : 0);
    }
};

// What was so when a decision was made. One from a log has none of it.
struct Memo {
    // The log odds of the chosen candidate, less those of a random pick from the offer.
    std::optional<double> edge;
    std::optional<Streak> streak;

    // A memo holds the edge, then the decision's turn if there is one or a streak, then the streak.
    static constexpr int kMaxSize = 4;

    void write(std::int64_t turn, std::vector<double>& numbers) const {
        numbers.assign(1, edge.value_or(0));
        if (turn != 0 || streak) numbers.push_back(static_cast<double>(turn));
        if (streak) numbers.insert(numbers.end(), streak->begin(), streak->end());
    }

    // Returns the turn, or 0, or nothing if the memo is damaged.
    std::optional<std::int64_t> read(const std::vector<double>& numbers) {
        const auto is_within = [&](std::size_t i, double low, double high) {
            return i >= numbers.size() || (numbers[i] >= low && numbers[i] <= high);
        };
        if (numbers.size() == 3 || numbers.size() > kMaxSize ||
            !is_within(0, -kMaxLogOdds, kMaxLogOdds) || !is_within(1, 0, kMaxCount) ||
            !is_within(2, -Streaks::kMaxStreak, Streaks::kMaxStreak) ||
            !is_within(3, -Streaks::kMaxStreak, Streaks::kMaxStreak)) {
            return std::nullopt;
        }
        if (!numbers.empty()) edge = numbers[0];
        if (numbers.size() == kMaxSize) streak = Streak{numbers[2], numbers[3]};
        return numbers.size() > 1 ? static_cast<std::int64_t>(numbers[1]) : 0;
    }
};

struct Outcome {
    Context context;
    Context description;
    int arm = kNoArm;
    int position = 0;
    double probability = 1;
    Feedback feedback;
    std::int64_t number = 0;  // the caller's, or 0
    Memo memo;
    std::uint32_t ordinal = 0;  // as in a Decision, or 0
};

// A reward beside what was forecast for it.
struct Comparison {
    int arm = kNoArm;
    double probability = 1;
    Response response;  // over the dispersion
    double dispersion = 1;
    double weight = 1;    // the level's
    double log_odds = 0;  // level and all
    double edge = 0;
    double level = 0;
    double level_drift = 0;
    std::optional<double> former_log_odds;  // by what was set aside at the last change
    bool is_settled = true;                 // or else late responses are still catching up
    bool alarm_is_explained = false;        // by a feature whose unit has changed
};

struct Alarm {
    int arm = kAllArms;
    std::int64_t rounds_ago = 0;  // when the change is thought to have come
    double level = 0;             // if all arms have changed: the level, given that
};

}  // namespace neuralbandit::adaptive
