#include "neuralbandit/adaptive/replay.hpp"

#include <algorithm>
#include <memory>

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

constexpr std::size_t kBlockWords = 1U << 15U;
constexpr std::size_t kContextsPerBlock = 8;  // at least, so that little of a block is wasted

}  // namespace

// Reserved memory is not resident until it is written, and growing in place never pauses to copy.
Replay::Replay() { rounds_.reserve(kMaxRounds); }

void Replay::prefetch(const Round& round) const {
    for (const int halves : {0, 1, 2, 3})
        __builtin_prefetch(round.values + halves * round.size / 2);
}

const double* Replay::store(const RawContext& context) {
    const std::size_t size = context.size;
    const std::size_t needed = size + (size + 1) / 2;
    if (blocks_.empty() || blocks_.back().words.size() + needed > blocks_.back().words.capacity())
        blocks_.emplace_back().words.reserve(std::max(kBlockWords, kContextsPerBlock * needed));
    Block& block = blocks_.back();
    block.last_round = end_;
    block.words.resize(block.words.size() + needed);
    double* const values = block.words.data() + (block.words.size() - needed);
    std::copy_n(context.values, size, values);
    std::uninitialized_copy_n(context.slots, size, reinterpret_cast<int*>(values + size));
    return values;
}

void Replay::add(const RawContext& context, int arm, float reward) {
    while (end_ - begin_ == kMaxRounds || held_values_ + context.size > kMaxValues) {
        held_values_ -= (*this)[begin_++].size;
    }
    while (!blocks_.empty() && blocks_.front().last_round < begin_) blocks_.pop_front();
    held_values_ += context.size;
    if (rounds_.size() < kMaxRounds) rounds_.emplace_back();
    rounds_[place_of(end_)] = {store(context), context.size, arm, reward};
    ++end_;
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
            archive.require(slots[i] != 0);
            if (slots[i] > 0) archive.value(values[i], -kMaxMagnitude, kMaxMagnitude);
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
