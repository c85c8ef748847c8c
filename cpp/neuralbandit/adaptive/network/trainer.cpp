#include "neuralbandit/adaptive/network/trainer.hpp"

#include <algorithm>
#include <cmath>

namespace neuralbandit::adaptive {

namespace {

// Small batches react sooner; large ones cost less a replay.
constexpr int kSmallBatch = 32;
constexpr double kLeastEven = 3;  // in priority; it bounds the draws that a batch takes

constexpr double kMaxAveragedSteps = 500;

std::uint8_t priority_of(double surprise) {
    return static_cast<std::uint8_t>(bounded(surprise, 0, 1) * Replay::kMaxPriority);
}

double replays_a_round(const TrainingSet& set, double age) {
    // The network must keep up enough to show when it has something to add.
    const double use = std::max({square(set.blend.network_share() / kFullWeight), kIdleShare,
                                 kShortTime / (kShortTime + age)});
    return bounded(kReplayScale / std::sqrt(age), kMinReplays, kMaxReplays) * std::min(use, 1.0) *
           set.blend.richness(set.scale);
}

}  // namespace

void Eras::transfer(Archive& archive, std::int64_t rounds) {
    archive.value(present, 0, rounds);
    archive.value(former, 0, present);
    archive.values(arms);
    archive.require_within(arms, std::int64_t{0}, rounds);
}

void Trainer::unsettle(bool wholly) {
    steady_steps_ = wholly ? 0 : std::min<std::int64_t>(steady_steps_, kMaxAveragedSteps);
}

// Rounds since the last step may fill half of a batch. The rest is drawn at random, and at most
// half of that from the former era. Each is taken with a chance that follows its priority.
void Trainer::pick_rounds(const TrainingSet& set, int count) {
    Replay& replay = set.replay;
    const std::int64_t end = replay.end();
    const std::int64_t oldest = std::max(set.eras.former, replay.begin());
    const std::int64_t present = std::min(std::max(set.eras.present, oldest), end - 1);
    const double even = std::max(mean_priority_, kLeastEven);
    const auto is_short_of = [&](int size) { return static_cast<int>(picks_.size()) < size; };
    const auto consider = [&](std::int64_t round, double chance) {
        const double priority = replay.priority(round) + even;
        if (chance * (Replay::kMaxPriority + even) >= priority) return;
        replay.prefetch(round);
        picks_.push_back({round, static_cast<float>((mean_priority_ + even) / priority)});
    };
    picks_.clear();
    const bool takes_all = end - last_step_round_ <= count / 2;
    for (std::int64_t round = end - 1;
         round >= std::max(last_step_round_, present) && is_short_of(count / 2); --round) {
        if (takes_all) {
            picks_.push_back({round, 1});
        } else {
            consider(round, random_.uniform());
        }
    }
    last_step_round_ = end;

    std::int64_t total = 0;
    int draws = 0;
    const auto draw_until = [&](int size, std::int64_t from, std::int64_t to) {
        for (; is_short_of(size); ++draws) {
            const std::uint64_t bits = random_.bits();
            const auto span = static_cast<std::uint64_t>(to - from);
            const std::int64_t round =
                from + static_cast<std::int64_t>((bits >> 32U) * span >> 32U);
            total += replay.priority(round);
            consider(round, static_cast<std::uint32_t>(bits) * 0x1p-32);
        }
    };
    const std::int64_t room = count - static_cast<int>(picks_.size());
    const std::int64_t former = room * (present - oldest) / std::max<std::int64_t>(1, end - oldest);
    draw_until(count - static_cast<int>(bounded(static_cast<double>(former), 0, count / 2.0)),
               present, end);
    if (oldest < present) draw_until(count, oldest, present);
    mean_priority_ += (static_cast<double>(total) / std::max(draws, 1) - mean_priority_) /
                      static_cast<double>(std::min<std::int64_t>(steps_, 8));
}

void Trainer::fill_batch(const TrainingSet& set) {
    const Replay& replay = set.replay;
    const auto is_void = [&](const Pick& pick) {
        replay.prefetch(replay[pick.round]);
        return !set.eras.holds(pick.round, replay[pick.round]);
    };
    picks_.erase(std::remove_if(picks_.begin(), picks_.end(), is_void), picks_.end());
    batch_.contexts.clear();
    batch_.descriptions.clear();
    batch_.targets.clear();
    for (const auto [number, weight] : picks_) {
        const Replay::Round& round = replay[number];
        set.contexts.encode_with_knots(work_, replay.context(round), number, batch_.contexts);
        set.descriptions.encode_with_knots(work_, replay.description(round), number,
                                           batch_.descriptions);
        // A late success whose failure has left the replay is given a trial, so its loss is
        // bounded.
        const double exposure = round.exposure > 0 ? round.exposure : 1;
        Response response = set.scale.response(round.reward, exposure);
        response.successes = bounded(response.successes, 0, 1);
        response.trials = std::max(response.trials, response.successes);
        batch_.targets.push_back(
            {round.arm, response, round.offset, weight * round.weight, number < set.eras.present});
    }
    batch_.exclusive_share = static_cast<float>(set.blend.exclusive_share());
    // Without weight, the exclusive head only needs to stay in the race.
    const int period = set.blend.has_given_up_on_exclusive() ? 16 : 4;
    batch_.trains_exclusive = batch_.exclusive_share > 0 || steps_ % period == 0;
}

StepSize Trainer::step_size(const TrainingSet& set) const {
    const auto seen = static_cast<double>(set.replay.end());
    const double rise = (kFirstRate * kMediumTime + kPeakRate * seen) / (kMediumTime + seen);
    const double fall = std::max<double>(kIdleShare, 1 / std::sqrt(1 + seen / kLongTime));
    const double rate = rise * fall;
    const double overfitting = (1 - set.blend.network_share()) * std::min(set.scale.noise(), 0.25);
    const double decay = kDecay * (1 + kOverfittingDecay * overfitting) / (1 + seen / kMediumTime);
    return {static_cast<float>(rate), static_cast<float>(rate * decay)};
}

// A long window needs no update on every step.
void Trainer::update_average(Network& network) {
    const double window =
        bounded(kAveragedShare * static_cast<double>(++steady_steps_), 1, kMaxAveragedSteps);
    int period = 1;
    while (period < 16 && 8 * period <= window) period *= 4;
    if (steps_ % period == 0) network.update_average(period / window);
}

void Trainer::train(Network& network, const TrainingSet& set, std::int64_t round, double surprise) {
    Replay& replay = set.replay;
    replay.priority(round) = priority_of(surprise);
    const auto age = static_cast<double>(replay.end() - set.eras.present);
    const int count = kSmallBatch * (age < kShortTime ? 1 : age < kLongTime ? 2 : 4);
    credit_ = std::min<double>(credit_ + replays_a_round(set, age), 2 * count);
    if (credit_ < count) return;
    credit_ -= count;

    const double commonness = set.scale.commonness();
    if (static_cast<double>(replay.end()) * commonness * square(commonness) > kNarrowRounds &&
        set.blend.network_share() > kFullWeight)
        network.widen();
    ++steps_;
    pick_rounds(set, count);
    fill_batch(set);
    network.train(batch_, step_size(set));
    for (std::size_t i = 0; i < picks_.size(); ++i)
        replay.priority(picks_[i].round) = priority_of(network.surprise(static_cast<int>(i)));
    update_average(network);
}

void Trainer::transfer(Archive& archive) {
    archive.random(random_);
    archive.value(credit_, 0, 1000);
    for (std::int64_t* count : {&steps_, &steady_steps_, &last_step_round_}) archive.count(*count);
    archive.value(mean_priority_, 0, Replay::kMaxPriority);
}

}  // namespace neuralbandit::adaptive
