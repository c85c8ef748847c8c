#include "neuralbandit/adaptive/encoder.hpp"

#include <algorithm>

#include "neuralbandit/adaptive/maths.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

constexpr int kFitsPerRound = 4;  // keeps a call short when many columns fall due at once
constexpr std::int64_t kReviewPeriod = 128;  // rounds between reviews, each of one slot in turn
constexpr double kSizeMemory = 1000;         // in rounds
// Knots wait for a usable sample, and are not for wide contexts such as images.
constexpr std::int64_t kRoundsBeforeKnots = 64;
constexpr double kMaxSizeForKnots = 100;
// Fine detail overfits a few rounds, so the knots' inputs fade in: to half strength by this round.
constexpr double kKnotFadeIn = 20000;
constexpr double kKnotStrength = 0.6;

}  // namespace

Encoder::Encoder(int n_features, bool knots, std::uint64_t seed)
    : knots_(knots),
      random_(Random(seed, Purpose::kReplay).branch(1)),
      slots_(1),
      knot_inputs_(1),
      slot_of_feature_(n_features),
      is_set_(1) {
    slots_.reserve(n_features + 1);
}

RawContext Encoder::look_up(const Context& context) {
    if (static_cast<int>(found_slots_.size()) < context.size) {
        found_slots_.resize(context.size);
        found_values_.resize(context.size);
    }
    int size = 0;
    for (int i = 0; i < context.size; ++i) {
        found_slots_[size] = slot_of_feature_[context.indices[i]];
        found_values_[size] = context.exact[i];
        size += static_cast<int>(found_slots_[size] != 0);
    }
    return {size, found_slots_.data(), found_values_.data()};
}

void Encoder::observe(const Context& context) {
    ++rounds_;
    typical_size_ +=
        (context.size - typical_size_) / std::min(static_cast<double>(rounds_), kSizeMemory);
    rescaled_.clear();
    int fits = 0;
    for (int i = 0; i < context.size; ++i) {
        const double value = context.exact[i];
        if (slot_of_feature_[context.indices[i]] == 0) add_slot(context.indices[i], value);
        const int index = slot_of_feature_[context.indices[i]];
        Slot& slot = slots_[index];
        if (slot.column < 0) {
            ++slot.count;
            if (value == slot.first_value) continue;
            slot.column = static_cast<int>(columns_.size());
            const double presence = static_cast<double>(slot.count) / static_cast<double>(rounds_);
            columns_.emplace_back(slot.first_value, std::min(presence, 1.0), rounds_ - 1);
        }
        columns_[slot.column].observe(value, random_);
        if (columns_[slot.column].is_due() && fits++ < kFitsPerRound) refit(index);
    }
    if (rounds_ % kReviewPeriod == 0) {
        const auto index = static_cast<int>(rounds_ / kReviewPeriod % n_slots());
        if (slots_[index].column >= 0) refit(index);
    }
}

void Encoder::add_slot(int feature, double value) {
    slot_of_feature_[feature] = n_slots();
    Slot& slot = slots_.emplace_back();
    slot.feature = feature;
    slot.first_value = value;
    slot.input = add_inputs(1, false);
    is_set_.push_back(0);
    update_scale(n_slots() - 1);
}

int Encoder::add_inputs(int count, bool knots) {
    knot_inputs_.resize(knot_inputs_.size() + count, knots ? 1 : 0);
    return n_inputs() - count;
}

void Encoder::refit(int slot) {
    Column& column = columns_[slots_[slot].column];
    if (column.refit(rounds_, scratch_)) rescaled_.push_back(slot);
    update_scale(slot);
    if (knots_ && slots_[slot].first_knot == 0 && column.has_many_values() &&
        n_knotted_ < kMaxKnotted && rounds_ >= kRoundsBeforeKnots &&
        typical_size_ < kMaxSizeForKnots) {
        slots_[slot].first_knot = add_inputs(kKnots, true);
        ++n_knotted_;
    }
}

void Encoder::update_scale(int slot) {
    Slot& target = slots_[slot];
    target.scale = target.column < 0 ? Scale::of_indicator(target.first_value)
                                     : columns_[target.column].scale();
    const auto place = std::lower_bound(centred_.begin(), centred_.end(), slot);
    const bool listed = place != centred_.end() && *place == slot;
    if (target.scale.centre != 0 && !listed) centred_.insert(place, slot);
    if (target.scale.centre == 0 && listed) centred_.erase(place);
}

// Calls visit(slot, value) for each slot whose standardised value is not zero.
template <typename Visit>
void Encoder::for_each_standardised(const RawContext& context, Visit visit) {
    std::size_t centred_found = 0;
    for (int i = 0; i < context.size; ++i) {
        const Scale& scale = slots_[context.slots[i]].scale;
        centred_found += static_cast<std::size_t>(scale.centre != 0);
        const double value = scale.standardise(context.values[i]);
        if (value != 0) visit(context.slots[i], value);
    }
    if (centred_found == centred_.size()) return;
    for (int i = 0; i < context.size; ++i) is_set_[context.slots[i]] = 1;
    for (const int slot : centred_) {
        if (is_set_[slot] == 0) visit(slot, slots_[slot].scale.standardise(0));
    }
    for (int i = 0; i < context.size; ++i) is_set_[context.slots[i]] = 0;
}

void Encoder::encode_plain(const RawContext& context, SparseBatch& batch) {
    Entry* end = batch.open_row(1 + context.size + static_cast<int>(centred_.size()));
    *end++ = {0, 1};
    for_each_standardised(context,
                          [&](int slot, double value) { *end++ = {slot, compress(value)}; });
    batch.close_row(end);
}

void Encoder::encode_with_knots(const RawContext& context, SparseBatch& batch) {
    const auto rounds = static_cast<double>(rounds_);
    const auto strength = static_cast<float>(kKnotStrength * rounds / (rounds + kKnotFadeIn));
    Entry* end = batch.open_row(1 + 3 * (context.size + static_cast<int>(centred_.size())));
    *end++ = {0, 1};
    for_each_standardised(context, [&](int index, double value) {
        const Slot& slot = slots_[index];
        if (slot.first_knot != 0) {
            const KnotPosition position = columns_[slot.column].locate(value);
            *end++ = {slot.first_knot + position.below, strength * (1 - position.fraction)};
            *end++ = {slot.first_knot + position.below + 1, strength * position.fraction};
        }
        *end++ = {slot.input, compress(value)};
    });
    batch.close_row(end);
}

void Encoder::transfer(Archive& archive) {
    const auto n_features = static_cast<int>(slot_of_feature_.size());
    archive.random(random_);
    archive.count(rounds_);
    archive.value(typical_size_, 0, n_features + 1);
    archive.resizable(knot_inputs_, most_inputs(n_features));
    archive.require_within(knot_inputs_, 0, 1);
    const int n_columns = archive.length(columns_.size(), n_features, kKnots * sizeof(float));
    columns_.resize(n_columns, Column(1, 1, 0));
    for (Column& column : columns_) column.transfer(archive);

    slots_.resize(1 + archive.length(slots_.size() - 1, n_features, sizeof(double)));
    archive.require(n_slots() <= n_inputs());
    is_set_.resize(slots_.size());
    n_knotted_ = 0;
    for (int index = 1; index < n_slots(); ++index) {
        Slot& slot = slots_[index];
        archive.value(slot.feature, 0, n_features - 1);
        archive.value(slot.input, 1, n_inputs() - 1);
        archive.value(slot.column, -1, n_columns - 1);
        archive.value(slot.first_knot, 0, slot.column < 0 ? 0 : std::max(0, n_inputs() - kKnots));
        archive.value(slot.first_value, -kMaxMagnitude, kMaxMagnitude);
        archive.count(slot.count);
        archive.require(slot_of_feature_[slot.feature] == 0 && slot.first_value != 0);
        slot_of_feature_[slot.feature] = index;
        n_knotted_ += static_cast<int>(slot.first_knot != 0);
        update_scale(index);
    }
    archive.require(n_inputs() == n_slots() + n_knotted_ * kKnots && n_knotted_ <= kMaxKnotted);
}

}  // namespace adaptive
NEURALBANDIT_END
