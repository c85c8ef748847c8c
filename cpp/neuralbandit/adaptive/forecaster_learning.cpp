// What outcomes, alarms and changes of arms do to the forecaster.
#include "neuralbandit/adaptive/forecaster.hpp"

namespace neuralbandit::adaptive {

// Also teaches the former level, which must be its own for the contest to be fair.
double Forecaster::former_log_odds(Workspace& work, Former& former, int arm,
                                   const EncodedDescription& description, double shift,
                                   Response response) {
    former.linear.set_context(work.former_linear, work.context_row.row(0));
    Belief belief = former.linear.forecast(work.former_linear, arm, description.uncached());
    belief.mean += work.baseline.shift;
    if (former.blend.network_share() > 0 && blend_.network_share() > 0) {
        network_.set_heads(work.network, former.arm == kAllArms);
        const double earned = earned_by(arm) + (arm == former.arm ? former.earned : 0);
        belief.mean =
            logit(former.blend.forecast(ask_network(work, arm, description, belief.mean, earned)));
    }
    belief.mean += shift;
    const double log_odds = belief.mean + former.level.value();
    former.level.learn(belief, response);
    return log_odds;
}

// A linear model without weight supplies only the variance, which most rounds hardly lower.
bool Forecaster::is_worth_teaching(const Belief& linear) {
    const double weight = (1 - blend_.network_share() * scale_.commonness()) / (1 - kFullWeight);
    return weight >= 1 || linear.variance / scale_.dispersion() > kIdleVariance ||
           random_.uniform() < std::max(square(weight), kIdleShare);
}

// Until delays are known, late responses look like a rise, which would favour the first arms. So
// the level waits. `round` is the one that a late update adds to, or -1.
void Forecaster::teach_level(const Belief& forecast, std::uint32_t ordinal, std::int64_t round,
                             Comparison& comparison) {
    const Response response = comparison.response;
    // It fades, since another caller may number its decisions afresh.
    newest_ = std::max(newest_ - newest_ / kLongTime, static_cast<double>(ordinal));
    if (is_stale(ordinal)) comparison.response = {0, 0};

    const auto rounds = static_cast<double>(replay_.end());
    if (response.successes != 0)
        delay_ += ((round < 0 ? 0 : rounds - static_cast<double>(round)) - delay_) / kSilence;
    comparison.is_settled = kDelaysToSettle * delay_ <= rounds;
    if (!comparison.is_settled) return level_.accept();
    if (replay_.end() >= kYouth && !is_stale(ordinal)) level_.learn(forecast, response);
}

Comparison Forecaster::learn(Workspace& work, const Outcome& outcome) {
    const int arm = outcome.arm;
    const auto [reward, exposure] = outcome.feedback;
    // A later update of a decision is added to its round, and teaches the difference.
    std::int64_t round = exposure < 1 ? replay_.find(outcome.number) : -1;
    const Played before = round < 0 ? Played{0, 0, 0} : replay_[round];
    // An order that is refunded was a response all the same, of next to no size.
    double total = bounded(before.reward + reward, -kLargest, kLargest);
    if (total == 0) total = std::abs(before.reward) / kLargest;
    const double exposed = std::min(before.exposure + exposure, 1.0);
    const Response response =
        scale_.response(total, exposed) - scale_.response(before.reward, before.exposure);
    set_context(work, outcome.context);
    const double dispersion = this->dispersion(work);
    const Response evidence = response * (1 / dispersion);
    const double weight = level_.weight();
    const double slot = position_bias_.shift(outcome.position);
    const double offset = bounded(level_.value() + slot, -kMaxLogOdds, kMaxLogOdds);

    const bool asks_network = blend_.network_share() > 0;
    const EncodedDescription description =
        work.descriptions.encode({arm, outcome.description, 0}, 0, descriptions_);
    Belief linear = linear_.forecast(work.linear, arm, description);
    const double edge = linear.mean - linear_.shared(work.linear);
    linear.mean += work.baseline.shift;
    const auto ask = [&] {
        set_network(work, outcome.context);
        return ask_network(work, arm, description, linear.mean, earned_by(arm));
    };
    const Predictions predictions = asks_network ? ask() : Predictions{};
    const double blended = asks_network ? logit(blend_.forecast(predictions)) : linear.mean;
    // The streak is as it was, so that it is trusted only as far as it survives the delay.
    std::optional<Streak> streak = streak_of(arm);
    if (streak && outcome.memo.streak) streak = outcome.memo.streak;
    const double shift = slot + (streak ? streaks_.shift(*streak) : 0);
    const double log_odds = blended + shift + level_.value();
    const double expected = logistic(log_odds);
    const double surprise = std::abs(response.error(expected));

    Comparison comparison{arm,
                          outcome.probability,
                          evidence,
                          dispersion,
                          weight,
                          log_odds,
                          outcome.memo.edge ? *outcome.memo.edge : edge,
                          level_.value(),
                          level_.drift(),
                          std::nullopt};
    if (former_ && replay_.end() >= former_->until) former_.reset();
    if (former_)
        comparison.former_log_odds =
            former_log_odds(work, *former_, arm, description, shift, evidence);
    teach_level({blended + shift, linear.variance}, outcome.ordinal, round, comparison);
    if (weight == 0) return comparison;

    // A network without weight is asked only now and then, mostly after a surprise.
    const double chance = asks_network ? 1 : bounded(surprise / dispersion, kIdleShare / 2, 1);
    if (asks_network || random_.uniform() < chance) {
        const Predictions judged = asks_network ? predictions : ask();
        blend_.learn_share(judged, expected, evidence * weight, 1 / chance);
        if (weight == 1) blend_.learn_heads(judged, level_.value(), response, 1 / chance, scale_);
    }
    position_bias_.learn(outcome.position, evidence * weight, expected);
    scale_.observe(response, expected);
    if (streak) {
        const double spillover = blend_.exclusive_share() / std::max(n_arms() - 1, 1);
        streaks_.learn(arm, *streak, blended + offset, response, spillover);
    }
    if (arm != kNoArm) earned_[arm] += weight * bounded(evidence.successes, 0, 1);

    work.has_context = false;
    const std::int64_t version = contexts_.version() + descriptions_.version();
    if (round < 0) round = record(work, outcome, offset, weight);
    Played& played = replay_[round];
    played.reward = total;
    played.exposure = static_cast<float>(exposed);
    comparison.alarm_is_explained = before.weight == 0 && contexts_.has_changed_unit() && former_ &&
                                    replay_.end() - eras_.present < kShortTime / 2;
    if (eras_.holds(round, played)) {
        const bool teaches_size = sizes_ && scale_.size(total) != scale_.size(before.reward);
        const bool teaches_linear = is_worth_teaching(linear);
        if (version == contexts_.version() + descriptions_.version()) {
            work.description_row.clear();
            work.description_row.append(description.plain);
        } else if (teaches_linear || teaches_size) {
            encode(work, round);
        }
        if (teaches_linear) teach_linear(work, played, response, is_stale(outcome.ordinal));
        if (teaches_size) teach_size(work, played, before.reward);
    }
    if (scale_.count(total, before.weight > 0 ? -1 : replay_.end())) fit_scale(work);
    if (before.weight == 0) revise_start(work);
    trainer_.train(network_, {replay_, eras_, contexts_, descriptions_, blend_, scale_}, round,
                   surprise);
    return comparison;
}

// Returns the round that it has added to the replay.
std::int64_t Forecaster::record(Workspace& work, const Outcome& outcome, double offset,
                                double weight) {
    // Fine detail is worth seeing only where rewards are common or quiet; else it fits their noise.
    const double clarity = square(std::max(scale_.mean(), 1 - scale_.dispersion()));
    const auto observe = [&](Space space, Scaler& scaler, const Context& features) {
        scaler.observe(features, replay_.end(), outcome.number);
        scaler.earn_detail(clarity);
        grow_models();
        for (const int place : scaler.rescaled()) forget_weights(space, place);
    };
    const bool described = is_described(outcome.arm, outcome.description);
    observe(Space::kContext, contexts_, outcome.context);
    if (described) observe(Space::kDescription, descriptions_, outcome.description);
    if (outcome.arm != kNoArm && !network_.has_started(outcome.arm))
        network_.start_arm(outcome.arm);
    replay_.add({outcome.number, 0, 0, outcome.arm, outcome.position, static_cast<float>(offset),
                 static_cast<float>(weight)},
                contexts_.look_up(work.scaler, outcome.context),
                described ? descriptions_.look_up(work.other_scaler, outcome.description)
                          : RawFeatures{-1});
    return replay_.end() - 1;
}

void Forecaster::grow_models() {
    for (const auto& [layer, scaler] : {std::pair(Network::kFirst, &contexts_),
                                        std::pair(Network::kDescription, &descriptions_)}) {
        for (int input = network_.layer(layer).rows(); input < scaler->n_inputs(); ++input)
            network_.start_input(layer, input, !scaler->is_knot(input));
    }
    for_each_linear([&](LinearModel& linear) { linear.grow(contexts_, descriptions_); });
}

// Sets the rows that the next two teach.
void Forecaster::encode(Workspace& work, std::int64_t round) const {
    work.has_context = false;
    work.context_row.clear();
    contexts_.encode_plain(work.scaler, replay_.context(replay_[round]), round, work.context_row);
    work.description_row.clear();
    descriptions_.encode_plain(work.scaler, replay_.description(replay_[round]), round,
                               work.description_row);
    use_context_row(work);
}

void Forecaster::teach_linear(Workspace& work, const Played& played, Response response,
                              bool is_stale) {
    linear_.learn(work.linear, played.arm, work.description_row.row(0), [&](Belief forecast) {
        forecast.mean += played.offset + work.baseline.shift;
        // Until the arms have been compared, what they share cannot be told from the played one's.
        if (replay_.end() >= std::max(kYouth, std::int64_t{2} * n_arms() * n_arms())) {
            baseline_.learn(work.baseline_row.all(), forecast, response * played.weight,
                            scale_.dispersion());
        }
        Observation observation =
            observe_log_odds(forecast, response * (played.weight / dispersion(work)));
        observation.is_stale = is_stale;
        return observation;
    });
}

// `before` is the reward that the round had taught so far.
void Forecaster::teach_size(Workspace& work, Played& played, double before) {
    if (!sizes_) return;
    sizes_->set_context(work.sizes, work.context_row.row(0));
    sizes_->learn(work.sizes, played.arm, work.description_row.row(0), scale_.size(before),
                  scale_.size(played.reward), played.weight, played.size_forecast);
}

// Teaches the linear model the rounds from this one on.
void Forecaster::relearn(Workspace& work, std::int64_t first) {
    for (std::int64_t round = std::max(first, replay_.begin()); round < replay_.end(); ++round) {
        const Played& played = replay_[round];
        if (!eras_.holds(round, played)) continue;
        encode(work, round);
        teach_linear(work, played, scale_.response(played.reward, played.exposure), false);
    }
}

// The first rounds were learnt with scales, and perhaps a baseline, that have since moved. A
// visitor waits meanwhile, so this stops while they are few.
void Forecaster::revise_start(Workspace& work) {
    const std::int64_t rounds = replay_.end();
    const double values = static_cast<double>(rounds) * std::max(contexts_.typical_size(), 12.0);
    const bool is_due = (rounds & (rounds - 1)) == 0 && values < kLongestTime &&
                        baseline_.is_in_use() && !blend_.suggests_labels();
    if (!is_due && rounds != kYouth / 4 && rounds != kYouth) return;
    Baseline baseline = baseline_;  // to which these rounds are no news
    linear_.forget_all();
    relearn(work, 0);
    baseline_ = std::move(baseline);
}

// They have come to mean something else.
void Forecaster::relearn_responses(Workspace& work) {
    linear_ = LinearModel(n_arms());
    linear_.grow(contexts_, descriptions_);
    level_ = {};
    position_bias_ = {};
    baseline_ = {};
    former_.reset();
    work.descriptions = {};
    network_.clear_heads();
    trainer_.unsettle(true);
    blend_.reopen();
    for (std::int64_t round = replay_.begin(); round < replay_.end(); ++round) {
        Played& played = replay_[round];
        if (!eras_.holds(round, played)) continue;
        const Response response = scale_.response(played.reward, played.exposure);
        position_bias_.learn(played.position, response, scale_.mean());
        played.offset = static_cast<float>(position_bias_.shift(played.position));
        scale_.observe(response, scale_.mean());
    }
    relearn(work, eras_.present);
}

void Forecaster::relearn_sizes(Workspace& work) {
    for (std::int64_t round = replay_.begin(); round < replay_.end(); ++round) {
        Played& played = replay_[round];
        if (played.reward == 0 || !eras_.holds(round, played)) continue;
        encode(work, round);
        teach_size(work, played, 0);
    }
}

void Forecaster::fit_scale(Workspace& work) {
    std::vector<double> rewards;
    rewards.reserve(replay_.end() - replay_.begin());
    for (std::int64_t round = replay_.begin(); round < replay_.end(); ++round) {
        if (replay_[round].weight > 0) rewards.push_back(replay_[round].reward);
    }
    const bool are_all = 4 * static_cast<std::int64_t>(rewards.size()) >= 3 * replay_.end();
    const RewardScale::Stale stale = scale_.fit(rewards, are_all);
    if (stale == RewardScale::Stale::kNothing) return;

    sizes_.reset();
    if (scale_.has_sizes()) sizes_.emplace(n_arms(), scale_.has_losses());
    grow_models();
    if (stale == RewardScale::Stale::kEverything) relearn_responses(work);
    if (!sizes_) return;
    rewards.erase(std::remove(rewards.begin(), rewards.end(), 0.0), rewards.end());
    for (double& reward : rewards) reward = scale_.size(reward);
    sizes_->expect(rewards);
    relearn_sizes(work);
}

void Forecaster::react(Workspace& work, const Alarm& alarm) {
    const std::int64_t end = replay_.end();
    const std::int64_t since = std::max({end - alarm.rounds_ago, eras_.present, replay_.begin()});
    linear_.calm();
    // One alarm soon after another may be the first change going back.
    const bool keeps_former = former_ && former_->arm == kAllArms &&
                              end - eras_.present < eras_.present - former_->eras.present;
    if (!keeps_former)
        former_ = {linear_, level_, eras_, alarm.arm, 0, end + std::llround(kLongestTime / 2),
                   blend_};
    blend_.reopen();
    trainer_.unsettle(alarm.arm == kAllArms);
    work.has_context = false;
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
        replay_[round].offset =
            static_cast<float>(bounded(alarm.level + position_bias_.shift(replay_[round].position),
                                       -kMaxLogOdds, kMaxLogOdds));
    }
    relearn(work, since);
}

void Forecaster::undo(Workspace& work) {
    if (!former_) return;
    linear_ = std::move(former_->linear);
    level_ = former_->level;
    blend_ = former_->blend;
    eras_ = std::move(former_->eras);
    if (former_->arm == kAllArms) {
        network_.restore_heads();
        eras_.former = eras_.present;
    } else {
        earned_[former_->arm] += former_->earned;
    }
    former_.reset();
    work = {};  // what it holds is of the model that is dropped
}

void Forecaster::add_arm() {
    for_each_linear([](LinearModel& linear) { linear.add_arm(); });
    network_.add_arm();
    streaks_.add_arm();
    earned_.push_back(0);
    eras_.arms.push_back(0);
    if (former_) former_->eras.arms.push_back(0);
}

void Forecaster::reset_arm(int arm) {
    if (former_ && former_->arm == arm) former_.reset();
    for_each_linear([&](LinearModel& linear) { linear.forget_arm(arm); });
    network_.forget_arm(arm);
    streaks_.forget_arm(arm);
    earned_[arm] = 0;
    eras_.arms[arm] = replay_.end();
    if (former_) former_->eras.arms[arm] = replay_.end();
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
    forget_weights(space, place);
}

void Forecaster::forget_weights(Space space, int place) {
    for_each_linear([&](LinearModel& linear) { linear.forget_feature(space, place); });
    if (space == Space::kContext) baseline_.forget_feature(place);
}

}  // namespace neuralbandit::adaptive
