#include "neuralbandit/adaptive/features/scaler.hpp"

#include <algorithm>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

namespace {

// Knots are not for wide contexts such as images.
constexpr double kMaxSizeForKnots = 100;
constexpr double kStrengthStep = 1.0 / 32;  // so that encodings last, and weak knots cost nothing

}  // namespace

Scaler::Scaler(int max_features, Random random)
    : max_features_(max_features), random_(random), features_(1), histories_(1), knot_inputs_(1) {}

RawFeatures Scaler::look_up(Workspace& work, const Context& context) const {
    if (static_cast<int>(work.places.size()) < context.size) {
        work.places.resize(context.size);
        work.values.resize(context.size);
    }
    int size = 0;
    for (int i = 0; i < context.size; ++i) {
        work.places[size] = place_of(context.indices[i]);
        work.values[size] = context.exact[i];
        size += static_cast<int>(work.places[size] != 0);
    }
    return {size, work.places.data(), work.values.data()};
}

void Scaler::observe(const Context& context, std::int64_t round, std::int64_t number) {
    ++rounds_;
    typical_size_ +=
        (context.size - typical_size_) / std::min(static_cast<double>(rounds_), kShortTime);
    rescaled_.clear();
    has_changed_unit_ = false;
    int sorted = 0;
    for (int i = 0; i < context.size; ++i) {
        const double value = context.exact[i];
        int place = place_of(context.indices[i]);
        if (place == 0) place = add_place(context.indices[i]);
        Feature& feature = features_[place];
        if (feature.is_numeric == 0) {
            History& history = histories_[place];
            const Scale indicator = Scale::of_indicator(value);
            if (history.count == 0) {
                feature.scale = indicator;
                history.born = rounds_ - 1;
                ++version_;
            }
            if (indicator.factor == feature.scale.factor) {
                ++history.count;
                continue;
            }
            if (feature.numeric < 0) {
                feature.numeric = static_cast<int>(numerics_.size());
                numerics_.emplace_back();
            }
            numerics_[feature.numeric] = NumericFeature(history.count, history.born);
            feature.is_numeric = 1;
            ++version_;
        }
        observe_numeric(place, value, round, number, sorted);
    }
}

void Scaler::observe_numeric(int place, double value, std::int64_t round, std::int64_t number,
                             int& sorted) {
    Feature& feature = features_[place];
    NumericFeature& numeric = numerics_[feature.numeric];
    if (numeric.has_outgrown_it()) {
        numeric.widen(feature.scale);
        rescaled_.push_back(place);
        list_if_centred(place);
        ++version_;
    } else if (numeric.has_left_its_scale()) {
        // Most likely the unit has changed, so what was learnt holds for the rescaled values.
        History& history = histories_[place];
        history.former = feature.scale;
        history.former_since = std::exchange(feature.since, numeric.left_at());
        numeric.restart(rounds_ - 1);
        has_changed_unit_ = true;
    }
    numeric.observe(value, feature.scale, round, number, random_);
    // Many fits may fall due at once, so the values that a round sorts are limited.
    if (!numeric.is_due() || sorted >= kLastFit) return;

    if (numeric.refit(feature.scale, rounds_, scratch_)) rescaled_.push_back(place);
    ++version_;
    sorted += static_cast<int>(scratch_.size());
    list_if_centred(place);
    if (feature.first_knot == 0 && numeric.has_many_values() && n_knotted_ < kMaxKnotted &&
        rounds_ >= kSettledCount && typical_size_ < kMaxSizeForKnots) {
        feature.first_knot = add_inputs(kKnots, true);
        ++n_knotted_;
    }
}

void Scaler::earn_detail(double amount) {
    detail_ += amount;
    const double steps =
        std::floor(kKnotStrength * detail_ / (detail_ + kMediumTime) / kStrengthStep);
    const auto strength = static_cast<float>(steps * kStrengthStep);
    if (std::exchange(strength_, strength) != strength) ++version_;
}

int Scaler::add_place(int index) {
    if (index >= static_cast<int>(places_.size())) places_.resize(index + 1);
    places_[index] = n_places();
    features_.emplace_back().input = add_inputs(1, false);
    histories_.emplace_back().index = index;
    return places_[index];
}

int Scaler::add_inputs(int count, bool knots) {
    knot_inputs_.resize(knot_inputs_.size() + count, knots ? 1 : 0);
    return n_inputs() - count;
}

void Scaler::forget(int place, std::int64_t round) {
    Feature& feature = features_[place];
    ++version_;
    feature.scale = {};
    feature.since = round;
    feature.is_numeric = 0;
    if (feature.numeric >= 0) numerics_[feature.numeric] = {};
    histories_[place] = {histories_[place].index, 0, 0, {}, round};
    list_if_centred(place);
}

void Scaler::list_if_centred(int place) {
    const auto found = std::lower_bound(centred_.begin(), centred_.end(), place);
    const bool listed = found != centred_.end() && *found == place;
    const bool centred = features_[place].scale.centre != 0;
    if (centred && !listed) centred_.insert(found, place);
    if (!centred && listed) centred_.erase(found);
}

inline double Scaler::standardise(int place, double value, std::int64_t round) const {
    const Feature& feature = features_[place];
    if (round >= feature.since) return feature.scale.standardise(value);
    const History& history = histories_[place];
    return round >= history.former_since ? history.former.standardise(value) : 0;
}

// Calls visit(place, value) for each place whose standardised value is not zero.
template <typename Visit>
void Scaler::for_each_standardised(Workspace& work, const RawFeatures& raw, std::int64_t round,
                                   Visit visit) const {
    std::size_t centred_found = 0;
    for (int i = 0; i < raw.size; ++i) {
        centred_found += static_cast<std::size_t>(features_[raw.places[i]].scale.centre != 0);
        const double value = standardise(raw.places[i], raw.values[i], round);
        if (value != 0) visit(raw.places[i], value);
    }
    if (centred_found == centred_.size()) return;
    work.is_set.resize(features_.size());
    for (int i = 0; i < raw.size; ++i) work.is_set[raw.places[i]] = 1;
    for (const int place : centred_) {
        if (work.is_set[place] == 0) visit(place, standardise(place, 0, round));
    }
    for (int i = 0; i < raw.size; ++i) work.is_set[raw.places[i]] = 0;
}

void Scaler::encode_plain(Workspace& work, const RawFeatures& raw, std::int64_t round,
                          SparseBatch& batch) const {
    if (raw.size < 0) return batch.close_row(batch.open_row(0));
    RowWriter row = batch.open_row(1 + raw.size + static_cast<int>(centred_.size()));
    row.add(0, 1);
    for_each_standardised(work, raw, round,
                          [&](int place, double value) { row.add(place, compress(value)); });
    batch.close_row(row);
}

void Scaler::encode_with_knots(Workspace& work, const RawFeatures& raw, std::int64_t round,
                               SparseBatch& batch) const {
    if (raw.size < 0) return batch.close_row(batch.open_row(0));
    const float strength = strength_;
    RowWriter row = batch.open_row(1 + 3 * (raw.size + static_cast<int>(centred_.size())));
    row.add(0, 1);
    for_each_standardised(work, raw, round, [&](int place, double value) {
        const Feature& feature = features_[place];
        if (feature.first_knot != 0 && feature.is_numeric != 0 && strength > 0) {
            const KnotPosition position = numerics_[feature.numeric].locate(value);
            row.add(feature.first_knot + position.below, strength * (1 - position.fraction));
            row.add(feature.first_knot + position.below + 1, strength * position.fraction);
        }
        row.add(feature.input, compress(value));
    });
    batch.close_row(row);
}

void Scaler::transfer(Archive& archive) {
    archive.random(random_);
    archive.count(rounds_);
    archive.value(detail_, 0, kMaxSum);
    earn_detail(0);
    archive.value(typical_size_, 0, max_features_ + 1);
    archive.resizable(knot_inputs_, most_inputs(max_features_));
    archive.require_within(knot_inputs_, 0, 1);
    const int n_numerics = archive.length(numerics_.size(), max_features_, kKnots * sizeof(float));
    numerics_.resize(n_numerics);
    for (NumericFeature& numeric : numerics_) numeric.transfer(archive);

    features_.resize(1 + archive.length(features_.size() - 1, max_features_, sizeof(Scale)));
    histories_.resize(features_.size());
    n_knotted_ = 0;
    for (int place = 1; place < n_places(); ++place) {
        Feature& feature = features_[place];
        History& history = histories_[place];
        archive.value(history.index, 0, max_features_ - 1);
        feature.scale.transfer(archive);
        archive.value(feature.input, 1, n_inputs() - 1);
        archive.value(feature.first_knot, 0, std::max(0, n_inputs() - kKnots));
        archive.value(feature.numeric, -1, n_numerics - 1);
        archive.value(feature.is_numeric, 0, feature.numeric < 0 ? 0 : 1);
        if (!archive.is_snapshot()) {
            history.former.transfer(archive);
            for (std::int64_t* count :
                 {&feature.since, &history.count, &history.born, &history.former_since}) {
                archive.count(*count);
            }
        }
        n_knotted_ += static_cast<int>(feature.first_knot != 0);
        if (!archive.loading()) continue;
        archive.require(place_of(history.index) == 0);
        places_.resize(std::max<std::size_t>(places_.size(), history.index + 1));
        places_[history.index] = place;
        list_if_centred(place);
    }
    archive.require(n_inputs() == n_places() + n_knotted_ * kKnots && n_knotted_ <= kMaxKnotted);
}

}  // namespace neuralbandit::adaptive
