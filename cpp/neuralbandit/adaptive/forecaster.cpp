// The forecaster's forecasts, and its saved state.
#include "neuralbandit/adaptive/forecaster.hpp"

#include "neuralbandit/nn/sigmoid.hpp"

namespace neuralbandit::adaptive {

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

void Forecaster::set_context(Workspace& work, const Context& context) const {
    const Span<int> indices(context.indices, context.size);
    const Span<double> values(context.exact, context.size);
    if (work.has_context &&
        std::equal(indices.begin(), indices.end(), work.indices.begin(), work.indices.end()) &&
        std::equal(values.begin(), values.end(), work.values.begin())) {
        return;
    }
    work.indices.assign(indices.begin(), indices.end());
    work.values.assign(values.begin(), values.end());
    work.has_context = true;
    work.has_activations = false;
    work.context_row.clear();
    contexts_.encode_plain(work.scaler, contexts_.look_up(work.scaler, context), Scaler::kNow,
                           work.context_row);
    use_context_row(work);
}

void Forecaster::use_context_row(Workspace& work) const {
    linear_.set_context(work.linear, work.context_row.row(0));
    work.baseline_row.clear();
    // Where exactly one arm pays, no visitor is keener than another.
    if (!blend_.suggests_labels()) Baseline::encode(work.context_row.row(0), work.baseline_row);
    work.baseline = baseline_.at(work.baseline_row.all());
}

void Forecaster::set_network(Workspace& work, const Context& context) const {
    if (!std::exchange(work.has_activations, true)) {
        work.network_row.clear();
        contexts_.encode_with_knots(work.scaler, contexts_.look_up(work.scaler, context),
                                    Scaler::kNow, work.network_row);
        network_.set_context(work.network, work.network_row.row(0));
    }
    network_.set_heads(work.network, false);
}

// How well the network knows a candidate, from 0 to 1. Of an arm or a bare name it knows only the
// rewards.
double Forecaster::familiarity(const EncodedDescription& description, double earned) const {
    if (description.plain.size == 0) return earned / (earned + kFamiliarReward);
    return description.is_name() ? blend_.richness(scale_) : 1;
}

Predictions Forecaster::predictions_of(Workspace& work, int arm, double familiarity,
                                       bool with_exclusive, double linear,
                                       double independent) const {
    const bool exclusive =
        with_exclusive && network_.has_exclusive_head() && network_.has_started(arm);
    return {linear, independent,
            exclusive ? bounded(network_.exclusive_chance(work.network, arm), 0, 1) : independent,
            familiarity};
}

Predictions Forecaster::ask_network(Workspace& work, int arm, const EncodedDescription& description,
                                    double linear, double earned) const {
    return predictions_of(work, arm, familiarity(description, earned), true, logistic(linear),
                          logistic(network_.independent_log_odds(work.network, arm, description)));
}

// From the linear model's forecasts to the blend's.
void Forecaster::blend_offer(Workspace& work, Span<Candidate> candidates,
                             Forecasts& forecasts) const {
    Floats& odds = work.blended = forecasts.log_odds;
    apply_sigmoid(odds.data(), candidates.size());
    apply_sigmoid(work.independent.data(), candidates.size());
    for (int i = 0; i < candidates.size(); ++i) {
        const int arm = candidates[i].arm;
        const double blended = blend_.forecast(predictions_of(work, arm, work.familiarities[i],
                                                              blend_.exclusive_share() > 0, odds[i],
                                                              work.independent[i]));
        odds[i] = static_cast<float>(blended / (1 - blended));
    }
    std::fill(odds.begin() + candidates.size(), odds.end(), 1.0F);
    // Only play tests the network's weight, so a candidate that it lowers gets the variance of
    // that.
    const Packet uncertainty =
        broadcast(static_cast<float>(blend_.share_variance() / square(blend_.network_share())));
    for (int i = 0; i < candidates.size(); i += kLanes) {
        const Packet blended = simd::plog(load(&odds[i]));
        const Packet fall =
            simd::pmin(simd::psub(blended, load(&forecasts.log_odds[i])), broadcast(0));
        const Packet deviation = load(&forecasts.deviations[i]);
        store(&forecasts.log_odds[i], blended);
        store(&forecasts.deviations[i], simd::psqrt(simd::pmadd(simd::pmul(fall, fall), uncertainty,
                                                                simd::pmul(deviation, deviation))));
    }
}

void Forecaster::forecast(Workspace& work, const Offer& offer, Forecasts& forecasts) const {
    const Span<Candidate> candidates = offer.candidates;
    set_context(work, offer.context);
    const bool asks_network = blend_.network_share() > 0;
    if (asks_network) set_network(work, offer.context);
    if (sizes_) sizes_->set_context(work.sizes, work.context_row.row(0));
    forecasts.resize(candidates.size(), sizes_.has_value());
    forecasts.dispersion = dispersion(work);
    for (Floats* array : {&work.independent, &work.familiarities})
        array->resize(forecasts.log_odds.size());
    for (int i = 0; i < candidates.size(); ++i) {
        const int arm = candidates[i].arm;
        const EncodedDescription description =
            work.descriptions.encode(candidates[i], i, descriptions_);
        const Belief belief = linear_.forecast(work.linear, arm, description);
        forecasts.log_odds[i] = static_cast<float>(belief.mean + work.baseline.shift);
        forecasts.deviations[i] = std::sqrt(static_cast<float>(belief.variance));
        if (asks_network) {
            work.independent[i] = network_.independent_log_odds(work.network, arm, description);
            work.familiarities[i] = static_cast<float>(familiarity(description, earned_by(arm)));
        }
        if (!sizes_) continue;
        const Belief size = sizes_->size_of(
            sizes_->forecast(work.sizes, &LinearModel::forecast, arm, description.uncached()));
        forecasts.sizes[i] = static_cast<float>(scale_.size(size.mean * scale_.unit()));
        forecasts.size_deviations[i] = std::sqrt(static_cast<float>(size.variance));
    }
    if (asks_network) blend_offer(work, candidates, forecasts);
    for (int i = 0; i < candidates.size(); ++i) {
        const auto streak = streaks_.count() ? streak_of(candidates[i].arm) : std::nullopt;
        forecasts.log_odds[i] +=
            static_cast<float>(level_.value() + (streak ? streaks_.shift(*streak) : 0));
    }
}

double Forecaster::expected_reward(const Forecasts& forecasts, int candidate) const {
    const double size = sizes_ ? forecasts.sizes[candidate] : 1;
    return scale_.low() + scale_.unit() * logistic(forecasts.log_odds[candidate]) * size;
}

// The distances that the chance and the size each give to an end are added in squares. The
// posterior knows nothing of a wrong model or of neglected arms' bad luck, so its 99% interval is
// given.
std::pair<double, double> Forecaster::interval(Workspace& work, const Offer& offer,
                                               const Forecasts& forecasts, int candidate) const {
    const int arm = offer.candidates[candidate].arm;
    const EncodedDescription description =
        work.descriptions.encode(offer.candidates[candidate], candidate, descriptions_);
    const Belief linear = linear_.posterior(work.linear, arm, description);
    const double log_odds = forecasts.log_odds[candidate];
    // The network's correction may be right or wrong, so it counts as a deviation.
    const double deviation =
        std::sqrt(linear.variance + level_.variance() +
                  square(log_odds - level_.value() - work.baseline.shift - linear.mean));
    const Belief size =
        sizes_ ? sizes_->forecast(work.sizes, &LinearModel::posterior, arm, description.uncached())
               : Belief{};
    const auto size_at = [&](double z) {
        if (!sizes_) return 1.0;
        const double mean = sizes_->size_of({size.mean + z * std::sqrt(size.variance), 0}).mean;
        return scale_.size(mean * scale_.unit());
    };
    const double chance = logistic(log_odds);
    const auto distance = [&](double z) {
        const double other = logistic(log_odds + (size_at(0) < 0 ? -z : z) * deviation);
        return scale_.unit() * std::hypot((other - chance) * size_at(0),
                                          std::max(other, chance) * (size_at(z) - size_at(0)));
    };
    const double expected = expected_reward(forecasts, candidate);
    const double lowest = scale_.has_losses() ? -kLargest : scale_.low();
    return {std::max(expected - distance(-2.58), lowest), expected + distance(2.58)};
}

Memo Forecaster::memo(const Forecasts& forecasts, int candidate, int arm) const {
    double total = 0;
    for (int first = 0; first < forecasts.size; first += kLanes) {
        std::array<float, kLanes> chances;  // NOLINT(*-member-init)
        store(chances.data(), simd::psub(load(&forecasts.log_odds[first]),
                                         broadcast(static_cast<float>(level_.value()))));
        apply_sigmoid(chances.data(), kLanes);
        for (int i = 0; i < std::min(kLanes, forecasts.size - first); ++i) total += chances[i];
    }
    Memo memo;
    memo.edge = bounded(forecasts.log_odds[candidate] - level_.value() -
                            logit(within_reach(total / forecasts.size)),
                        -kMaxLogOdds, kMaxLogOdds);
    memo.streak = streak_of(arm);
    return memo;
}

void Forecaster::transfer(Archive& archive, std::uint32_t version) {
    const bool is_old = version == kUnitRewardVersion;
    const auto transfer_linear = [&](LinearModel& linear) {
        linear.transfer(archive, version, contexts_, descriptions_);
    };
    contexts_.transfer(archive);
    descriptions_.transfer(archive);
    scale_.transfer(archive, version);
    level_.transfer(archive);
    position_bias_.transfer(archive);
    transfer_linear(linear_);
    if (!is_old) baseline_.transfer(archive);
    if (!is_old) blend_.transfer(archive, version);
    // The network is most of a snapshot's bytes, and is left out while it has no weight.
    if (is_old || !archive.is_snapshot() || blend_.network_share() > 0)
        network_.transfer(archive, contexts_.n_inputs(), descriptions_.n_inputs());
    if (is_old) blend_.transfer(archive, version);
    streaks_.transfer(archive);
    archive.values(earned_);
    archive.require_within(earned_, 0.0, kMaxSum);
    if (scale_.has_sizes()) {
        SizeModel& sizes = sizes_ ? *sizes_ : sizes_.emplace(n_arms(), scale_.has_losses());
        sizes.transfer(archive);
        sizes.for_each_linear(transfer_linear);
    }
    if (archive.is_snapshot()) return;

    if (!is_old) archive.value(delay_, 0, kMaxSum);
    if (!is_old) archive.value(newest_, 0, kMaxSum);
    replay_.transfer(archive, version, contexts_.n_places(), descriptions_.n_places(), n_arms());
    eras_.transfer(archive, replay_.end());
    trainer_.transfer(archive);
    archive.random(random_);
    std::array<std::int64_t, 2> unused{};  // how far it had got with learning rounds again
    if (is_old) archive.values(unused);

    auto has_former = static_cast<std::uint8_t>(former_.has_value());
    archive.value(has_former, 0, 1);
    if (has_former == 0) return;
    Former& former = former_ ? *former_ : former_.emplace(Former{LinearModel(n_arms()), {}, eras_});
    transfer_linear(former.linear);
    former.level.transfer(archive);
    former.eras.transfer(archive, replay_.end());
    archive.value(former.arm, kAllArms, n_arms() - 1);
    archive.value(former.earned, 0, kMaxSum);
    archive.count(former.until);
    if (is_old) former.blend = blend_;
    if (!is_old) former.blend.transfer(archive, version);
}

}  // namespace neuralbandit::adaptive
