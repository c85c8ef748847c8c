#include "neuralbandit/adaptive/outcome_queue.hpp"

#include "neuralbandit/adaptive/reward/reward_scale.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

constexpr std::int64_t kHarmlessDisorder = 16;  // in turns
constexpr double kMaxPatience = 1 << 16;        // in decisions
constexpr double kPatienceMemory = 10;          // in waits of that length
// What one straggler can add. So it does not wait for the latest one in 500, however late that is.
constexpr double kPatienceStep = 50;

}  // namespace

std::int64_t OutcomeQueue::next_turn() {
    passed_ = 0;
    patience_ = std::max(patience_ - 1 / kPatienceMemory, 0.0);
    return ++turns_;
}

bool OutcomeQueue::must_wait(std::int64_t turn) {
    if (turn > turns_) return false;  // made after the state that this was loaded from
    if (turn < awaited_) {
        // A straggler. Waiting is worth it only if it has fallen well behind the others.
        if (awaited_ - turn > 2 * kHarmlessDisorder) {
            patience_ = bounded(1.25 * static_cast<double>(turns_ - turn), patience_,
                                std::min(patience_ + kPatienceStep, kMaxPatience));
        }
        return false;
    }
    const std::int64_t gap = turn - awaited_;
    const bool harmless = held_.empty() && patience_ < 1 && passed_ + gap <= kHarmlessDisorder &&
                          turns_ - turn <= kHarmlessDisorder;
    if (gap > 0 && !harmless) return true;
    passed_ += gap;
    awaited_ = turn + 1;
    return false;
}

void OutcomeQueue::hold(std::int64_t turn, const Outcome& outcome) {
    const auto copy = [](const Context& from) {
        return Features{{from.indices, from.indices + from.size},
                        {from.exact, from.exact + from.size}};
    };
    const Held& held =
        held_
            .emplace(turn, Held{outcome, copy(outcome.context), copy(outcome.description), turns_})
            ->second;
    held_values_ += held.size();
}

// The first outcome is due when its turn has come, when it has waited enough, or to make room.
std::int64_t OutcomeQueue::last_due(int ahead) const {
    const auto& [turn, first] = *held_.begin();
    const bool full = held_.size() > kMaxOutcomes || held_values_ > kMaxValues;
    return full || static_cast<double>(turns_ + ahead - first.arrived) > patience_ ? turn
                                                                                   : awaited_;
}

void OutcomeQueue::drop_first() {
    awaited_ = std::max(awaited_, held_.begin()->first + 1);
    held_values_ -= held_.begin()->second.size();
    held_.erase(held_.begin());
}

void OutcomeQueue::forget_arm(int arm) {
    for (auto held = held_.begin(); held != held_.end();) {
        const bool forgotten = held->second.rest.arm == arm;
        held_values_ -= forgotten ? held->second.size() : 0;
        held = forgotten ? held_.erase(held) : std::next(held);
    }
}

Outcome OutcomeQueue::Held::outcome() const {
    Outcome outcome = rest;
    outcome.context = context.view();
    outcome.description = description.view();
    return outcome;
}

void OutcomeQueue::Features::transfer(Archive& archive, int n_features) {
    archive.resizable(indices, n_features);
    archive.require_within(indices, 0, n_features - 1);
    archive.require(std::adjacent_find(indices.begin(), indices.end(), std::greater_equal<>()) ==
                    indices.end());
    values.resize(indices.size());
    archive.values(values);
    archive.require_within(values, -kMaxMagnitude, kMaxMagnitude);
}

void OutcomeQueue::transfer(Archive& archive, int n_features, int n_arms) {
    for (std::int64_t* count : {&turns_, &awaited_, &passed_}) archive.count(*count);
    archive.value(patience_, 0, kMaxPatience);
    const auto transfer_one = [&](std::int64_t& turn, Held& held) {
        Outcome& rest = held.rest;
        archive.value(turn, 1, turns_);
        archive.value(held.arrived, 0, turns_);
        archive.value(rest.arm, kNoArm, n_arms - 1);
        archive.value(rest.position, 0, kMaxSlots - 1);
        archive.value(rest.probability, std::numeric_limits<double>::denorm_min(), 1);
        archive.value(rest.feedback.reward, -RewardScale::kMaxReward, RewardScale::kMaxReward);
        std::vector<double> numbers;
        rest.memo.write(turn, numbers);
        archive.resizable(numbers, Memo::kMaxSize);
        archive.require(rest.memo.read(numbers).has_value());
        held.context.transfer(archive, n_features);
        held.description.transfer(archive, kMaxDescriptionFeatures);
    };
    const int count = archive.length(held_.size(), kMaxOutcomes, sizeof(double));
    for (auto& [turn, held] : held_) {
        std::int64_t saved = turn;
        transfer_one(saved, held);
    }
    while (static_cast<int>(held_.size()) < count) {
        std::int64_t turn = 0;
        Held held;
        transfer_one(turn, held);
        held_values_ += held.size();
        held_.emplace(turn, std::move(held));
    }
}

}  // namespace adaptive
NEURALBANDIT_END
