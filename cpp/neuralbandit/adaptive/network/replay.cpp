#include "neuralbandit/adaptive/network/replay.hpp"

#include <algorithm>
#include <array>

#include "neuralbandit/adaptive/reward/reward_scale.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit::adaptive {

namespace {

constexpr int kBlockValues = 1 << 14;
constexpr int kRoundsPerBlock = 4;  // at least, so that little of a block is wasted

// Most values are indicators' ones. Those are saved as a negated place, in a third of the space.
struct SavedFeatures {
    std::vector<int> places;
    std::vector<double> values;

    void save(Archive& archive, const RawFeatures& stored) {
        places.resize(std::max<std::size_t>(places.size(), 1 + stored.size));
        values.resize(places.size());
        places[0] = stored.size;
        int n_values = 0;
        for (int i = 0; i < stored.size; ++i) {
            const bool is_one = (values[n_values] = stored.values[i]) == 1;
            places[1 + i] = is_one ? -stored.places[i] : stored.places[i];
            n_values += static_cast<int>(!is_one);
        }
        archive.values(places.data(), 1 + stored.size);
        archive.values(values.data(), n_values);
    }

    RawFeatures load(Archive& archive, int n_places) {
        archive.resizable(places, n_places - 1);
        archive.require_within(places, 1 - n_places, n_places - 1);
        values.assign(places.size(), 1);
        for (std::size_t i = 0; i < places.size(); ++i) {
            archive.require(places[i] != 0);
            if (places[i] > 0) archive.value(values[i], -kMaxMagnitude, kMaxMagnitude);
            places[i] = std::abs(places[i]);
        }
        return {static_cast<int>(places.size()), places.data(), values.data()};
    }
};

// Returns whether it has a description.
bool transfer_round(Archive& archive, std::uint32_t version, Replay::Round& round, int n_arms) {
    auto described = static_cast<std::uint8_t>(round.description_size >= 0);
    if (version == kUnitRewardVersion) {
        float reward = 0;
        archive.packed(round.number, round.arm, round.position, reward, round.offset, round.weight,
                       described);
        archive.require(reward >= 0 && reward <= 1);
        round.reward = reward;
    } else {
        archive.packed(round.number, round.arm, round.position, round.reward, round.exposure,
                       round.size_forecast, round.offset, round.weight, described);
    }
    archive.require(round.number >= 0 && kNoArm <= round.arm && round.arm < n_arms &&
                    0 <= round.position && round.position < kMaxSlots && described <= 1);
    archive.require(std::abs(round.reward) <= kLargest && std::abs(round.offset) <= kMaxLogOdds &&
                    std::abs(round.size_forecast) <= 2 * kMaxLogOdds);
    archive.require_within(std::array{round.exposure, round.weight}, 0.0F, 1.0F);
    return described != 0;
}

}  // namespace

// Reserved memory is not resident until it is written, and growing in place never pauses to copy.
Replay::Replay() {
    rounds_.reserve(kMaxRounds);
    priorities_.reserve(kMaxRounds);
}

void Replay::prefetch(const Round& round) const {
    const RawFeatures all = features(round, 0, size_of(round));
    __builtin_prefetch(all.places);
    __builtin_prefetch(all.places + all.size);
    for (const int halves : {0, 1, 2}) __builtin_prefetch(all.values + halves * all.size / 2);
}

void Replay::make_room(int size) {
    const Block& open = blocks_[open_block_];
    if (open.used + size <= static_cast<int>(open.values.size())) return;
    const auto is_free = [&](const Block& block) { return block.last_round < begin_; };
    open_block_ =
        static_cast<int>(std::find_if(blocks_.begin(), blocks_.end(), is_free) - blocks_.begin());
    if (open_block_ == static_cast<int>(blocks_.size())) blocks_.emplace_back();
    Block& block = blocks_[open_block_];
    block.used = 0;
    block.values.resize(std::max(kBlockValues, kRoundsPerBlock * size));
    block.places.resize(block.values.size());
}

void Replay::add(const Played& played, const RawFeatures& context, const RawFeatures& description) {
    Round round{played, 0, 0, context.size, description.size};
    while (end_ - begin_ == kMaxRounds || held_values_ + size_of(round) > kMaxValues) {
        held_values_ -= size_of((*this)[begin_]);
        (*this)[begin_++] = {};
    }
    held_values_ += size_of(round);
    make_room(size_of(round));
    Block& block = blocks_[open_block_];
    round.block = open_block_;
    round.start = block.used;
    for (const RawFeatures& part : {context, description}) {
        if (part.size <= 0) continue;
        std::copy_n(part.places, part.size, &block.places[block.used]);
        std::copy_n(part.values, part.size, &block.values[block.used]);
        block.used += part.size;
    }
    block.last_round = end_;
    if (rounds_.size() < kMaxRounds) {
        rounds_.emplace_back();
        priorities_.emplace_back();
    }
    (*this)[end_++] = round;
}

std::int64_t Replay::find(std::int64_t number) {
    if (numbered_.empty()) numbered_end_ = 0;
    numbered_.resize(kMaxRounds, -1);
    for (numbered_end_ = std::max(numbered_end_, begin_); numbered_end_ < end_; ++numbered_end_)
        numbered_[(*this)[numbered_end_].number % kMaxRounds] = numbered_end_;
    const std::int64_t round = numbered_[number % kMaxRounds];
    return number > 0 && round >= begin_ && (*this)[round].number == number ? round : -1;
}

void Replay::transfer(Archive& archive, std::uint32_t version, int n_context_places,
                      int n_description_places, int n_arms) {
    archive.count(begin_);
    const int count = archive.length(end_ - begin_, kMaxRounds, 3 * sizeof(double));
    if (archive.loading()) origin_ = end_ = begin_;
    const std::int64_t first = begin_;
    SavedFeatures contexts;
    SavedFeatures descriptions;
    for (std::int64_t number = first; number < first + count; ++number) {
        Round round = archive.loading() ? Round{} : (*this)[number];
        const bool is_described = transfer_round(archive, version, round, n_arms);
        if (archive.loading()) {
            const RawFeatures raw = contexts.load(archive, n_context_places);
            add(round, raw,
                is_described ? descriptions.load(archive, n_description_places) : RawFeatures{-1});
        } else {
            contexts.save(archive, context(round));
            if (is_described) descriptions.save(archive, description(round));
        }
        archive.values(&priority(number), 1);
    }
}

}  // namespace neuralbandit::adaptive
