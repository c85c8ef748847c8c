#include "neuralbandit/adaptive/replay.hpp"

#include <algorithm>

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// A context is never split: one that starts in the ring may run on past its end. It holds at most
// this many values, as does the stretch that it then leaves unused at the ring's start.
constexpr int kOverhang = Replay::kMaxContextSize;

}  // namespace

// Reserved memory is not resident until it is written, and growing in place never pauses to copy.
Replay::Replay() {
    rounds_.reserve(kMaxRounds);
    slots_.reserve(kMaxValues + kOverhang);
    values_.reserve(kMaxValues + kOverhang);
}

void Replay::prefetch(const Round& round) const {
    const RawContext stored = context(round);
    for (const int i : {0, stored.size / 2, stored.size}) __builtin_prefetch(stored.values + i);
    for (const int i : {0, stored.size}) __builtin_prefetch(stored.slots + i);
}

void Replay::add(const RawContext& context, int arm, float reward) {
    while (end_ - begin_ == kMaxRounds || held_values_ + context.size > kMaxValues) {
        held_values_ -= (*this)[begin_++].size;
    }
    const int start = next_start_;
    if (static_cast<int>(slots_.size()) < start + context.size) {
        slots_.resize(start + context.size);
        values_.resize(start + context.size);
    }
    std::copy_n(context.slots, context.size, slots_.data() + start);
    std::copy_n(context.values, context.size, values_.data() + start);
    next_start_ = (start + context.size) % kMaxValues;
    held_values_ += context.size;

    if (rounds_.size() < kMaxRounds) rounds_.emplace_back();
    rounds_[place_of(end_++)] = {start, context.size, arm, reward};
}

// Most values are indicators' ones. Those are saved as a negated slot, in a third of the space.
void Replay::transfer(Archive& archive, int n_slots, int n_arms) {
    archive.count(begin_);
    const int count = archive.length(end_ - begin_, kMaxRounds, sizeof(float));
    if (archive.loading()) origin_ = end_ = begin_;
    const std::int64_t first = begin_;
    std::vector<int> slots;
    std::vector<double> values;
    for (std::int64_t number = first; number < first + count; ++number) {
        Round round = archive.loading() ? Round{} : (*this)[number];
        const RawContext stored = context(round);
        archive.value(round.arm, 0, n_arms - 1);
        archive.value(round.reward, 0, 1);
        slots.assign(stored.slots, stored.slots + stored.size);
        values.assign(stored.values, stored.values + stored.size);
        for (int i = 0; i < stored.size; ++i) slots[i] *= values[i] == 1 ? -1 : 1;
        archive.resizable(slots, std::min(n_slots - 1, kMaxContextSize));
        archive.require_within(slots, 1 - n_slots, n_slots - 1);
        values.resize(slots.size(), 1);
        for (std::size_t i = 0; i < slots.size(); ++i) {
            if (slots[i] >= 0) archive.value(values[i], -kMaxMagnitude, kMaxMagnitude);
            slots[i] = std::abs(slots[i]);
        }
        if (archive.loading()) {
            add({static_cast<int>(slots.size()), slots.data(), values.data()}, round.arm,
                round.reward);
        }
    }
}

}  // namespace adaptive
NEURALBANDIT_END
