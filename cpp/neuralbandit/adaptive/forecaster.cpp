#include "neuralbandit/adaptive/forecaster.hpp"

#include "neuralbandit/nn/sigmoid.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// Until then scales move, so the linear model learns the first rounds again, and the level waits.
constexpr std::int64_t kYouth = 96;
constexpr int kRelearnedAtOnce = 4;
constexpr std::int64_t kUndoRounds = 50000;
constexpr std::int64_t kRescalingRounds = 1000;  // within which a change of unit is noticed
constexpr double kLeastTrust = 0.02;
constexpr double kLeastJudged = 1.0 / 16;  // of the rounds, on which a network without say is asked
constexpr float kMinDeviation = 1e-4F;
constexpr double kMaxBlindShare = 0.15;

double within_reach(double forecast) {
    return bounded(forecast, logistic(-kMaxLogOdds), logistic(kMaxLogOdds));
}

double log_odds_of(double forecast) { return logit(within_reach(forecast)); }

}  // namespace

Forecaster::Forecaster(int n_features, std::uint64_t seed)
    : contexts_(n_features, Random(seed, Purpose::kReplay).branch(1)),
      descriptions_(kMaxDescriptionFeatures, Random(seed, Purpose::kReplay).branch(2)),
      network_(seed),
      trainer_(seed),
      random_(Random(seed, Purpose::kReplay).branch(3)) {
    network_.reserve_inputs(Scaler::most_inputs(n_features));
    grow_models();
}

double Forecaster::largest_size(int n_features, int n_arms) {
    return Replay::kMaxBytes + n_features * NumericFeature::kBytes +
           Network::bytes(Scaler::most_inputs(n_features), n_arms) +
           ContextWeights::largest_size(n_features, n_arms);
}

void Forecaster::set_context(const Context& context) {
    LastContext& last = last_context_;
    const Span<int> indices(context.indices, context.size);
    const Span<double> values(context.exact, context.size);
    if (!last.is_set ||
        !std::equal(indices.begin(), indices.end(), last.indices.begin(), last.indices.end()) ||
        !std::equal(values.begin(), values.end(), last.values.begin())) {
        last.indices.assign(indices.begin(), indices.end());
        last.values.assign(values.begin(), values.end());
        last.is_set = true;
        last.network_is_set = false;
        context_row_.clear();
        contexts_.encode_plain(contexts_.look_up(context), Scaler::kNow, context_row_);
    }
    linear_.set_context(context_row_.row(0));
}

void Forecaster::set_network(const Context& context) {
    if (!std::exchange(last_context_.network_is_set, true)) {
        network_row_.clear();
        contexts_.encode_with_knots(contexts_.look_up(context), Scaler::kNow, network_row_);
        network_.set_context(network_row_.row(0));
    }
    network_.set_heads(false);
}

Opinions Forecaster::opinions_on(int arm, bool described, double earned, bool with_exclusive,
                                 double linear, double independent) {
    const bool exclusive =
        with_exclusive && network_.has_exclusive_head() && network_.has_started(arm);
    return {linear, independent,
            exclusive ? bounded(network_.exclusive_chance(arm), 0, 1) : independent,
            described ? 1 : earned / (earned + kFamiliarReward)};
}

Opinions Forecaster::ask_network(int arm, const EncodedDescription& description, double linear,
                                 double earned, bool with_exclusive) {
    return opinions_on(arm, description.plain.size > 0, earned, with_exclusive, logistic(linear),
                       logistic(network_.independent_log_odds(arm, description)));
}

// From the linear model's forecasts to the blend's.
void Forecaster::blend_page(Span<Candidate> candidates, Forecasts& forecasts) {
    blended_ = forecasts.log_odds;
    apply_sigmoid(blended_.data(), candidates.size());
    apply_sigmoid(independent_.data(), candidates.size());
    for (int i = 0; i < candidates.size(); ++i) {
        const int arm = candidates[i].arm;
        const double blended = within_reach(blend_.forecast(opinions_on(
            arm, is_described(arm, candidates[i].description), arm == kNoArm ? 0 : earned_[arm],
            blend_.exclusive_share() > 0, blended_[i], independent_[i])));
        blended_[i] = static_cast<float>(blended / (1 - blended));
    }
    std::fill(blended_.begin() + candidates.size(), blended_.end(), 1.0F);
    // Only play tests the network's say, so a candidate that it lowers gets the doubt about that.
    const Packet doubt =
        broadcast(static_cast<float>(blend_.share_variance() / square(blend_.network_share())));
    for (int i = 0; i < candidates.size(); i += kLanes) {
        const Packet blended = simd::plog(load(&blended_[i]));
        const Packet fall =
            simd::pmin(simd::psub(blended, load(&forecasts.log_odds[i])), broadcast(0));
        const Packet deviation = load(&forecasts.deviations[i]);
        store(&forecasts.log_odds[i], blended);
        store(&forecasts.deviations[i], simd::psqrt(simd::pmadd(simd::pmul(fall, fall), doubt,
                                                                simd::pmul(deviation, deviation))));
    }
}

void Forecaster::forecast(const Context& context, Span<Candidate> candidates,
                          Forecasts& forecasts) {
    set_context(context);
    const double share = blend_.network_share();
    if (share > 0) set_network(context);
    forecasts.resize(candidates.size());
    independent_.resize(forecasts.log_odds.size());
    forecasts.blind_share =
        std::min(kLoggingShare, kLoggingCost * (1 - scale_.mean())) +
        (level_.is_silent() ? kSilentShare : 0) +
        std::min(kCornerShare * share * (1 - scale_.dispersion()) / std::sqrt(scale_.rounds() + 1),
                 kMaxBlindShare);
    for (int i = 0; i < candidates.size(); ++i) {
        const int arm = candidates[i].arm;
        const EncodedDescription description =
            description_cache_.encode(candidates[i], i, descriptions_);
        const Belief belief = linear_.forecast(arm, description);
        forecasts.log_odds[i] = static_cast<float>(belief.mean);
        forecasts.deviations[i] =
            std::max(std::sqrt(static_cast<float>(belief.variance)), kMinDeviation);
        if (share > 0) independent_[i] = network_.independent_log_odds(arm, description);
    }
    if (share > 0) blend_page(candidates, forecasts);
    for (int i = 0; i < candidates.size(); ++i) {
        const int arm = candidates[i].arm;
        const bool has_streak = streaks_.count() && arm != kNoArm;
        forecasts.log_odds[i] += static_cast<float>(
            level_.value() + (has_streak ? streaks_.shift(streaks_.of(arm)) : 0));
    }
}

Hindsight Forecaster::hindsight(const Forecasts& forecasts, int candidate, int arm) const {
    double total = 0;
    for (int first = 0; first < forecasts.size; first += kLanes) {
        std::array<float, kLanes> chances;  // NOLINT(*-member-init)
        store(chances.data(), simd::psub(load(&forecasts.log_odds[first]),
                                         broadcast(static_cast<float>(level_.value()))));
        sigmoid_of_packets<1>(chances.data());
        for (int i = 0; i < std::min(kLanes, forecasts.size - first); ++i) total += chances[i];
    }
    Hindsight hindsight;
    hindsight.edge = bounded(
        forecasts.log_odds[candidate] - level_.value() - log_odds_of(total / forecasts.size),
        -kMaxLogOdds, kMaxLogOdds);
    if (streaks_.count() && arm != kNoArm) hindsight.streak = streaks_.of(arm);
    return hindsight;
}

// Also teaches the former level, which must be its own for the contest to be fair.
double Forecaster::former_log_odds(Former& former, const Outcome& outcome,
                                   const EncodedDescription& description, double shift,
                                   double reward) {
    former.linear.set_context(context_row_.row(0));
    Worked<double> joint_variance;  // the description's own is the present model's
    Belief belief =
        former.linear.forecast(outcome.arm, {description.plain, {}, 0, &joint_variance});
    if (blend_.network_share() > 0) {
        network_.set_heads(former.arm == kAllArms);
        const double earned = outcome.arm == kNoArm ? 0 : earned_[outcome.arm];
        belief.mean = log_odds_of(blend_.forecast(
            ask_network(outcome.arm, description, belief.mean,
                        earned + (outcome.arm == former.arm ? former.earned : 0), true)));
    }
    belief.mean += shift;
    const double log_odds = belief.mean + former.level.value();
    former.level.learn(belief, reward, scale_.dispersion());
    return log_odds;
}

void Forecaster::judge_network(const Outcome& outcome, const Opinions& opinions, double expected,
                               double reward, double trust, double rounds) {
    blend_.learn_share(opinions, expected, reward, trust / scale_.dispersion(), rounds);
    if (trust == 1)
        blend_.learn_heads(opinions, level_.value(), reward, outcome.probability, rounds, scale_);
}

// A linear model without a say supplies only the doubt, which most rounds hardly lower.
bool Forecaster::is_worth_teaching(const Belief& linear) {
    const double say = (1 - blend_.network_share()) / (1 - kFullSay);
    return say >= 1 || linear.variance / scale_.dispersion() > kIdleDoubt ||
           random_.uniform() < std::max(square(say), kIdleLessons);
}

Comparison Forecaster::learn(const Outcome& outcome) {
    const int arm = outcome.arm;
    const double reward = scale_.above_miss(outcome.reward);
    const double dispersion = scale_.dispersion();
    const double trust = level_.trust();
    const double slot = attention_.shift(outcome.position);
    const double offset = bounded(level_.value() + slot, -kMaxLogOdds, kMaxLogOdds);

    set_context(outcome.context);
    const bool asks_network = blend_.network_share() > 0;
    EncodedDescription description =
        description_cache_.encode({arm, outcome.description, 0}, 0, descriptions_);
    description.n_unknown = 0;
    const Belief linear = linear_.forecast(arm, description);
    const auto ask = [&] {
        set_network(outcome.context);
        return ask_network(arm, description, linear.mean, arm == kNoArm ? 0 : earned_[arm], true);
    };
    const Opinions opinions = asks_network ? ask() : Opinions{};
    const double blended = asks_network ? log_odds_of(blend_.forecast(opinions)) : linear.mean;
    // The streak is as it was, so that it is trusted only as far as it survives the delay.
    const Streak streak =
        arm == kNoArm ? Streak{} : outcome.hindsight.streak.value_or(streaks_.of(arm));
    const double shift = slot + streaks_.shift(streak);
    const double log_odds = blended + shift + level_.value();
    const double expected = logistic(log_odds);

    Comparison comparison{arm,
                          outcome.probability,
                          reward,
                          dispersion,
                          trust,
                          log_odds,
                          outcome.hindsight.edge ? *outcome.hindsight.edge : 0.0,
                          level_.value(),
                          level_.drift(),
                          std::nullopt};
    if (!outcome.hindsight.edge) comparison.edge = linear.mean - linear_.shared();
    if (former_ && replay_.end() >= former_->until) former_.reset();
    if (former_)
        comparison.former_log_odds = former_log_odds(*former_, outcome, description, shift, reward);
    if (replay_.end() >= kYouth)
        level_.learn({blended + shift, linear.variance}, reward, dispersion);

    if (trust >= kLeastTrust) {
        // A network without a say is asked only now and then, mostly after a surprise.
        const double chance = bounded(std::abs(reward - expected) / dispersion, kLeastJudged, 1);
        if (asks_network) {
            judge_network(outcome, opinions, expected, reward, trust, 1);
        } else if (random_.uniform() < chance) {
            judge_network(outcome, ask(), expected, reward, trust, 1 / chance);
        }
        attention_.learn(outcome.position, reward, expected, trust / dispersion);
        scale_.observe(outcome.reward, expected);
        if (arm != kNoArm) {
            const double others = std::max(static_cast<double>(earned_.size()) - 1, 1.0);
            streaks_.learn(arm, streak, blended + offset, reward,
                           blend_.exclusive_share() / others);
            earned_[arm] += trust * bounded(reward / dispersion, 0, 1);
        }
        record(outcome, offset, trust);
        comparison.alarm_is_explained =
            contexts_.has_changed_unit() && former_ &&
            replay_.end() < former_->until - kUndoRounds + kRescalingRounds;
        if (is_worth_teaching(linear)) teach_linear(replay_.end() - 1);
        for (int i = 0; i < kRelearnedAtOnce && relearn_from_ < relearn_to_; ++i)
            teach_linear(relearn_from_++);
        review_youth();
        trainer_.train(network_, {replay_, eras_, contexts_, descriptions_, blend_, scale_},
                       std::abs(reward - expected));
    }
    last_context_.is_set = false;
    return comparison;
}

void Forecaster::record(const Outcome& outcome, double offset, double trust) {
    const bool described = is_described(outcome.arm, outcome.description);
    contexts_.observe(outcome.context, replay_.end(), outcome.number);
    if (described) descriptions_.observe(outcome.description, replay_.end(), outcome.number);
    // Fine detail is worth seeing only where rewards are common or quiet; else it fits their noise.
    const double clarity = square(std::max(scale_.mean(), 1 - scale_.dispersion()));
    contexts_.earn_detail(clarity);
    if (described) descriptions_.earn_detail(clarity);
    grow_models();
    for (const int place : contexts_.rescaled()) linear_.forget_context_feature(place);
    if (described) {
        for (const int place : descriptions_.rescaled()) linear_.forget_description_feature(place);
    }
    if (outcome.arm != kNoArm && !network_.has_started(outcome.arm))
        network_.start_arm(outcome.arm);
    replay_.add({outcome.number, outcome.arm, outcome.position, static_cast<float>(outcome.reward),
                 static_cast<float>(offset), static_cast<float>(trust)},
                contexts_.look_up(outcome.context),
                described ? descriptions_.look_up(outcome.description) : RawFeatures{-1});
}

void Forecaster::grow_models() {
    for (const auto& [layer, scaler] : {std::pair(Network::kFirst, &contexts_),
                                        std::pair(Network::kDescription, &descriptions_)}) {
        for (int input = network_.layer(layer).rows(); input < scaler->n_inputs(); ++input)
            network_.start_input(layer, input, !scaler->is_knot(input));
    }
    linear_.grow(contexts_, descriptions_);
    if (former_) former_->linear.grow(contexts_, descriptions_);
}

void Forecaster::teach_linear(std::int64_t round) {
    if (round < replay_.begin() || !eras_.holds(round, replay_[round])) return;
    const Replay::Round& played = replay_[round];
    context_row_.clear();
    contexts_.encode_plain(replay_.context(played), round, context_row_);
    description_row_.clear();
    descriptions_.encode_plain(replay_.description(played), round, description_row_);
    linear_.set_context(context_row_.row(0));
    linear_.learn(played.arm, description_row_.row(0), played.offset,
                  scale_.above_miss(played.reward), played.trust / scale_.dispersion());
}

// If most of the first rewards are the same, and none is lower, that is the reward of a miss.
void Forecaster::review_youth() {
    if (scale_.has_wrong_miss()) {
        scale_.set_miss(0);
        react({kAllArms, kYouth, 0});
        former_.reset();
    }
    if (replay_.end() != kYouth && replay_.end() != kYouth / 4) return;
    float lowest = 1;
    int count = 0;
    for (std::int64_t round = replay_.begin(); round < replay_.end(); ++round) {
        const float reward = replay_[round].reward;
        count = reward < lowest ? 1 : count + static_cast<int>(reward == lowest);
        lowest = std::min(lowest, reward);
    }
    const double miss = 2 * count > replay_.end() && lowest < RewardScale::kMaxMiss ? lowest : 0;
    if (miss != scale_.miss()) scale_.set_miss(miss);
    linear_.forget_all();
    relearn_from_ = 0;
    relearn_to_ = replay_.end();
}

void Forecaster::react(const Alarm& alarm) {
    const std::int64_t end = replay_.end();
    const std::int64_t since = std::max({end - alarm.rounds_ago, eras_.present, replay_.begin()});
    linear_.calm();
    // One alarm soon after another may be the first change going back.
    const bool keeps_former = former_ && former_->arm == kAllArms &&
                              end - eras_.present < eras_.present - former_->eras.present;
    if (!keeps_former) former_ = {linear_, level_, eras_, alarm.arm, 0, end + kUndoRounds};
    blend_.reopen();
    trainer_.unsettle(alarm.arm == kAllArms);
    last_context_.is_set = false;
    if (alarm.arm != kAllArms) {
        if (!keeps_former) former_->earned = earned_[alarm.arm];
        earned_[alarm.arm] = 0;
        eras_.arms[alarm.arm] = std::max(eras_.arms[alarm.arm], since);
        linear_.reopen_arm(alarm.arm);
        return;
    }
    if (!keeps_former) {
        eras_.former = eras_.present;
        network_.retire_heads();
    }
    eras_.present = since;
    network_.clear_heads();
    linear_.forget_all();
    level_.move_to(alarm.level);
    for (std::int64_t round = since; round < end; ++round) {
        replay_[round].offset = static_cast<float>(bounded(
            alarm.level + attention_.shift(replay_[round].position), -kMaxLogOdds, kMaxLogOdds));
    }
    relearn_from_ = since;
    relearn_to_ = end;
}

void Forecaster::undo() {
    if (!former_) return;
    linear_ = std::move(former_->linear);
    level_ = former_->level;
    eras_ = std::move(former_->eras);
    if (former_->arm == kAllArms) {
        network_.restore_heads();
        eras_.former = eras_.present;
    } else {
        earned_[former_->arm] += former_->earned;
    }
    relearn_from_ = relearn_to_;
    description_cache_ = {};  // its work is of the model that is dropped
    former_.reset();
    last_context_.is_set = false;
}

void Forecaster::add_arm() {
    linear_.add_arm();
    network_.add_arm();
    streaks_.add_arm();
    earned_.push_back(0);
    eras_.arms.push_back(0);
    if (!former_) return;
    former_->linear.add_arm();
    former_->eras.arms.push_back(0);
}

void Forecaster::reset_arm(int arm) {
    linear_.forget_arm(arm);
    network_.forget_arm(arm);
    streaks_.forget_arm(arm);
    earned_[arm] = 0;
    eras_.arms[arm] = replay_.end();
    if (former_ && former_->arm == arm) former_.reset();
    if (!former_) return;
    former_->linear.forget_arm(arm);
    former_->eras.arms[arm] = replay_.end();
}

void Forecaster::forget_feature(Space space, int index) {
    const bool of_context = space == Space::kContext;
    Scaler& scaler = of_context ? contexts_ : descriptions_;
    const int place = scaler.place_of(index);
    if (place == 0) return;
    scaler.forget(place, replay_.end());
    scaler.for_each_input(place, [&](int input) {
        network_.start_input(of_context ? Network::kFirst : Network::kDescription, input,
                             !scaler.is_knot(input));
    });
    const auto forget = of_context ? &LinearModel::forget_context_feature
                                   : &LinearModel::forget_description_feature;
    (linear_.*forget)(place);
    if (former_) (former_->linear.*forget)(place);
    last_context_.is_set = false;
}

Belief Forecaster::inspect_linear(const Context& context, int arm) {
    set_context(context);
    return linear_.forecast(arm, {});
}

std::vector<double> Forecaster::inspect() const {
    return {blend_.network_share(), blend_.exclusive_share(), level_.value(), linear_.drift(),
            attention_.shift(1)};
}

void Forecaster::transfer(Archive& archive) {
    contexts_.transfer(archive);
    descriptions_.transfer(archive);
    scale_.transfer(archive);
    level_.transfer(archive);
    attention_.transfer(archive);
    linear_.transfer(archive, contexts_, descriptions_);
    network_.transfer(archive, contexts_.n_inputs(), descriptions_.n_inputs());
    blend_.transfer(archive);
    streaks_.transfer(archive);
    archive.values(earned_);
    archive.require_within(earned_, 0.0, kMaxSum);
    if (archive.is_snapshot()) return;

    const auto n_arms = static_cast<int>(earned_.size());
    replay_.transfer(archive, contexts_.n_places(), descriptions_.n_places(), n_arms);
    eras_.transfer(archive, replay_.end());
    trainer_.transfer(archive);
    archive.random(random_);
    archive.value(relearn_to_, 0, replay_.end());
    archive.value(relearn_from_, 0, relearn_to_);

    auto has_former = static_cast<std::uint8_t>(former_.has_value());
    archive.value(has_former, 0, 1);
    if (has_former == 0) return;
    Former& former = former_ ? *former_ : former_.emplace();
    if (archive.loading()) {
        former.eras = eras_;
        for (int arm = 0; arm < n_arms; ++arm) former.linear.add_arm();
    }
    former.linear.transfer(archive, contexts_, descriptions_);
    former.level.transfer(archive);
    former.eras.transfer(archive, replay_.end());
    archive.value(former.arm, kAllArms, n_arms - 1);
    archive.value(former.earned, 0, kMaxSum);
    archive.count(former.until);
}

}  // namespace adaptive
NEURALBANDIT_END
