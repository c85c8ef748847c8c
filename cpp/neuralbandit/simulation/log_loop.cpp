#include "neuralbandit/simulation/log_loop.hpp"

#include <algorithm>
#include <utility>

#include "neuralbandit/base/draw.hpp"
#include "neuralbandit/base/time_slice.hpp"

namespace neuralbandit {

namespace {

// Enough for a large catalogue. Candidates that never recur take no more memory than this many.
constexpr std::int64_t kCachedOptions = 1 << 15;

}  // namespace

LogLoop::LogLoop(NamedPolicy& named, LoggedRounds log, FeatureColumns contexts,
                 FeatureColumns descriptions, std::int64_t number, std::uint64_t seed)
    : named_(named),
      log_(std::move(log)),
      contexts_(std::move(contexts)),
      descriptions_(std::move(descriptions)),
      number_(number),
      random_(seed, Purpose::kExploration),
      cache_(std::min(descriptions_.n_rows(), kCachedOptions)) {}

Span<std::int32_t> LogLoop::offer_of(std::int64_t row) const {
    const std::int64_t* starts = log_.offer_starts + log_.offered[row];
    return {log_.members + starts[0], static_cast<int>(starts[1] - starts[0])};
}

std::int64_t LogLoop::play(std::int64_t begin, std::int64_t end, double*& chances) {
    const bool is_plain = descriptions_.is_empty() && log_.positions == nullptr;
    const TimeSlice slice;
    for (std::int64_t row = begin; row < end; ++row) {
        contexts_.read(row, context_);
        if (chances != nullptr) {
            score(row, chances);
            chances += offer_of(row).size();
        }
        if (number_ != 0) learn(row);
        if (slice.is_over(row, is_plain)) return row + 1;
    }
    return end;
}

void LogLoop::score(std::int64_t row, double* chances) {
    std::fill_n(chances, offer_of(row).size(), 0.0);
    list_options(row);
    const std::int64_t position = log_.positions != nullptr ? log_.positions[row] : 0;
    for (std::int64_t slot = 0; slot < position && !options_.empty(); ++slot) {
        if (log_.taken != nullptr) {
            const int place = log_.taken[log_.taken_starts[row] + slot];
            const auto found = std::find(places_.begin(), places_.end(), place);
            if (found != places_.end()) take_out(static_cast<int>(found - places_.begin()));
            continue;
        }
        // The policy fills the earlier slots itself. Averaged over these draws, what follows is
        // its chance of putting each candidate in this slot.
        named_.probabilities(context_, options_, option_chances_.data());
        const auto chance_of = [&](int option) { return option_chances_[option]; };
        take_out(draw_position(static_cast<int>(options_.size()), chance_of, random_));
    }
    if (options_.empty()) return;
    named_.probabilities(context_, options_, option_chances_.data());
    for (std::size_t i = 0; i < places_.size(); ++i) chances[places_[i]] = option_chances_[i];
}

void LogLoop::learn(std::int64_t row) {
    const std::int64_t candidate = offer_of(row)[static_cast<int>(log_.played[row])];
    if (log_.arms[candidate] == kLeftOut) return;
    const Option& option = option_of(candidate);
    Decision decision;
    decision.arm = option.arm;
    decision.probability = log_.probabilities[row];
    decision.number = number_;
    if (log_.positions != nullptr) decision.position = static_cast<int>(log_.positions[row]);
    named_.learn(context_, option.description ? &option.description->features : nullptr, decision,
                 {log_.rewards[row]});
}

void LogLoop::list_options(std::int64_t row) {
    if (listed_offer_ == log_.offered[row]) return;
    const Span<std::int32_t> offer = offer_of(row);
    options_.clear();
    places_.clear();
    for (int place = 0; place < offer.size(); ++place) {
        if (log_.arms[offer[place]] == kLeftOut) continue;
        options_.push_back(option_of(offer[place]));
        places_.push_back(place);
    }
    option_chances_.resize(options_.size());
    listed_offer_ = log_.offered[row];
}

void LogLoop::take_out(int option) {
    options_.erase(options_.begin() + option);
    places_.erase(places_.begin() + option);
    listed_offer_ = -1;
}

const Option& LogLoop::option_of(std::int64_t candidate) {
    CachedOption& cached = cache_[candidate % kCachedOptions];
    if (cached.candidate == candidate) return cached.option;
    descriptions_.read(candidate, description_);
    std::shared_ptr<Description> description;
    if (!description_.empty()) {
        description = std::make_shared<Description>();
        description->features = description_;
    }
    const auto arm = static_cast<int>(log_.arms[candidate]);
    const bool is_named = log_.named[candidate] >= 0 && !log_.names.empty();
    cached = {candidate,
              named_.option(arm == kNoArm ? nullptr : &named_.arm_at(arm),
                            is_named ? log_.names[log_.named[candidate]] : Name(), description)};
    return cached.option;
}

}  // namespace neuralbandit
