#include "neuralbandit/adaptive/trainer.hpp"

#include <algorithm>
#include <cmath>

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// Replays a round: many while data is scarce, falling as 1/√age to what speed allows.
constexpr double kMaxReplays = 24;
constexpr double kMinReplays = 2;
constexpr double kReplayScale = 800;
// Where the linear model does the work, the network saves up to this share of its own.
constexpr double kIdleSaving = 0.8;
constexpr double kRoundsBeforeSaving = 10000;
constexpr double kLeastNews = 0.3;

// Small batches react sooner; large ones cost less a replay.
constexpr int kSmallBatch = 32;
constexpr std::int64_t kSmallBatchAge = 1500;
constexpr std::int64_t kMediumBatchAge = 30000;

constexpr double kFresh = 0.5;  // the most of a batch that the latest rounds may take
constexpr int kRedraws = 8;     // for a round whose arm has been forgotten

// The rate starts low, which generalises best from a few rounds, peaks, and then falls as 1/√rounds
// to a floor that keeps the network able to move.
constexpr double kFirstRate = 0.002;
constexpr double kPeakRate = 0.006;
constexpr double kRiseRounds = 8000;
constexpr double kFallRounds = 30000;
constexpr double kMinRateShare = 0.1;
constexpr double kWarmUpSteps = 10;

// Weight decay guards against overfitting, so it fades as rounds add up. It is raised where
// rewards are noisy and the linear model forecasts them better.
constexpr double kDecay = 0.07;
constexpr double kDecayRounds = 10000;
constexpr double kOverfittingDecay = 150;

// The weights are averaged over this share of the steps since the last jump, up to a limit.
constexpr double kAveragedShare = 0.05;
constexpr double kMaxAveragedSteps = 500;
constexpr std::int64_t kStepsKeptForNewcomer = 1000;

// Below this share the exclusive head only needs to stay in the race, and trains on one step in 4.
constexpr double kIdleExclusiveShare = 0.02;

}  // namespace

Trainer::Trainer(const AdaptiveOptions& options, std::uint64_t seed)
    : options_(options), random_(seed, Purpose::kReplay) {}

void Trainer::forget_arm(int arm, std::int64_t before) {
    valid_from_[arm] = std::max(valid_from_[arm], before);
    steady_steps_ = std::min(steady_steps_, kStepsKeptForNewcomer);
}

void Trainer::start_era(std::int64_t since) {
    former_era_ = options_.former_heads ? era_ : std::max(era_, since);
    era_ = std::max(era_, since);
    steady_steps_ = 0;
    credit_ = 0;
}

int Trainer::batch_size() const {
    if (age() < kSmallBatchAge) return kSmallBatch;
    return age() < kMediumBatchAge ? 2 * kSmallBatch : 4 * kSmallBatch;
}

std::int64_t Trainer::draw(std::int64_t begin, std::int64_t end) {
    return begin + random_.below(static_cast<int>(end - begin));
}

// A batch holds the rounds since the last step, and a random draw of the rest, of
// which at most half is from the former era.
void Trainer::pick_rounds(int count) {
    const std::int64_t end = rounds();
    const std::int64_t oldest = std::max(former_era_, replay_.begin());
    const std::int64_t present = std::min(std::max(era_, oldest), end - 1);
    picked_.clear();
    for (std::int64_t round = std::max<std::int64_t>(
             {last_step_round_, present, end - static_cast<int>(count * kFresh)});
         round < end; ++round) {
        picked_.push_back(round);
    }
    last_step_round_ = end;

    const auto drawn_from = static_cast<int>(picked_.size());
    const std::int64_t former_count = std::min<std::int64_t>(
        (count - drawn_from) * (present - oldest) / std::max<std::int64_t>(1, end - oldest),
        count / 2);
    const auto draw_for = [&](int place) {
        return place >= count - former_count ? draw(oldest, present) : draw(present, end);
    };
    for (int place = drawn_from; place < count; ++place) {
        picked_.push_back(draw_for(place));
        replay_.prefetch(picked_.back());
    }
    for (int place = 0; place < count; ++place) {
        for (int i = 0; i < kRedraws && !is_valid(picked_[place]); ++i)
            picked_[place] = draw_for(place);
    }
}

void Trainer::fill_batch(Encoder& encoder) {
    batch_.inputs.clear();
    batch_.targets.clear();
    for (const std::int64_t number : picked_) replay_.prefetch(replay_[number]);
    for (const std::int64_t number : picked_) {
        if (!is_valid(number)) continue;
        const Replay::Round& round = replay_[number];
        encoder.encode_with_knots(replay_.context(round), batch_.inputs);
        batch_.targets.push_back({round.arm, round.reward, number < era_});
    }
}

StepSize Trainer::step_size(double overfitting) const {
    const auto seen = static_cast<double>(rounds());
    const double rise = (kFirstRate * kRiseRounds + kPeakRate * seen) / (kRiseRounds + seen);
    const double fall = std::max<double>(kMinRateShare, 1 / std::sqrt(1 + seen / kFallRounds));
    const double rate = rise * fall * std::min(1.0, static_cast<double>(steps_) / kWarmUpSteps);
    const double decay = kDecay * (1 + kOverfittingDecay * overfitting) / (1 + seen / kDecayRounds);
    return {static_cast<float>(rate), static_cast<float>(rate * decay)};
}

// A long window needs no update on every step.
void Trainer::update_average(Network& network) {
    const double window = bounded(kAveragedShare * static_cast<double>(++steady_steps_), 1,
                                  options_.averaging ? kMaxAveragedSteps : 1);
    int period = 1;
    while (period < 16 && 8 * period <= window) period *= 4;
    if (steps_ % period == 0) network.update_average(period / window);
}

double Trainer::replays_a_round(const Committee& committee, const RewardLevel& level) const {
    const auto seen = static_cast<double>(rounds());
    const double idleness = square(committee.linear_share()) * seen / (seen + kRoundsBeforeSaving);
    // A round of rare clicks holds little to learn.
    const double news = std::max({level.commonness(), committee.exclusive_share(), kLeastNews});
    return bounded(kReplayScale / std::sqrt(static_cast<double>(age())), kMinReplays, kMaxReplays) *
           std::min(news, 1 - kIdleSaving * idleness);
}

void Trainer::train(Network& network, Encoder& encoder, const Committee& committee,
                    const RewardLevel& level) {
    credit_ += replays_a_round(committee, level);
    const int count = batch_size();
    if (credit_ < count) return;
    credit_ -= count;

    ++steps_;
    pick_rounds(count);
    fill_batch(encoder);
    batch_.exclusive_share = static_cast<float>(committee.exclusive_share());
    batch_.trains_exclusive =
        options_.exclusive_head &&
        (committee.exclusive_share() > kIdleExclusiveShare || steps_ % 4 == 0);
    network.train(batch_, step_size(committee.linear_share() * std::min(level.noise(), 0.25)));
    update_average(network);
}

void Trainer::transfer(Archive& archive, const Encoder& encoder, const Network& network) {
    const auto n_arms = static_cast<int>(valid_from_.size());
    archive.random(random_);
    replay_.transfer(archive, encoder.n_slots(), n_arms);
    archive.values(valid_from_);
    archive.require_within(valid_from_, std::int64_t{0}, rounds());
    if (archive.loading()) {
        for (std::int64_t round = replay_.begin(); round < rounds(); ++round) {
            archive.require(network.has_started(replay_[round].arm));
        }
    }
    archive.value(era_, 0, rounds());
    archive.value(former_era_, 0, era_);
    archive.value(last_step_round_, 0, rounds());
    archive.value(credit_, 0, 1000);
    archive.count(steps_);
    archive.count(steady_steps_);
}

}  // namespace adaptive
NEURALBANDIT_END
