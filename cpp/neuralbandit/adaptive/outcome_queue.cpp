#include "neuralbandit/adaptive/outcome_queue.hpp"

#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

namespace {

constexpr std::int64_t kHarmlessDisorder = 16;  // in turns
constexpr int kMaxOutcomes = 1 << 20;

}  // namespace

bool OutcomeQueue::must_wait(std::int64_t turn) {
    if (turn > turns_) return false;  // made after the state that this was loaded from
    lag_ += (static_cast<double>(turns_ - turn) - lag_) / kBriefTime;
    if (turn < awaited_) return false;
    const std::int64_t gap = turn - awaited_;
    const bool harmless =
        held_.empty() && passed_ + gap <= kHarmlessDisorder && turns_ - turn <= kHarmlessDisorder;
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
        held_.emplace(turn, Held{outcome, copy(outcome.context), copy(outcome.description)})
            ->second;
    held_values_ += held.size();
}

bool OutcomeQueue::is_full() const {
    return held_.size() > kMaxOutcomes || held_values_ > std::int64_t{16} * kMaxOutcomes;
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

void OutcomeQueue::transfer(Archive& archive, std::uint32_t version, int n_features, int n_arms) {
    for (std::int64_t* count : {&turns_, &awaited_, &passed_}) archive.count(*count);
    archive.value(lag_, 0, kMaxCount);
    const auto transfer_one = [&](std::int64_t& turn, Held& held) {
        Outcome& rest = held.rest;
        archive.value(turn, 1, turns_);
        std::int64_t unused = 0;
        if (version == kUnitRewardVersion) archive.count(unused);
        archive.value(rest.arm, kNoArm, n_arms - 1);
        archive.value(rest.position, 0, kMaxSlots - 1);
        archive.value(rest.probability, std::numeric_limits<double>::denorm_min(), 1);
        archive.value(rest.feedback.reward, -kLargest, kLargest);
        if (version != kUnitRewardVersion) archive.value(rest.feedback.exposure, 0, 1);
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

}  // namespace neuralbandit::adaptive
