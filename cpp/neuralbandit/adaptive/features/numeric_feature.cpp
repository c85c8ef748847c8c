#include "neuralbandit/adaptive/features/numeric_feature.hpp"

#include <utility>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/base/context.hpp"

namespace neuralbandit::adaptive {

namespace {

constexpr double kDensePresence = 0.7;   // a feature set more often than this is centred
constexpr double kSpreadQuantile = 0.7;  // for a normal law, about one standard deviation
constexpr int kManyValues = 5;           // with fewer, knots add nothing

// A value is out of scale if it is this many spreads away, or this many times too small.
constexpr double kFar = 4;
constexpr double kSmall = 20;
constexpr double kJump = 12;  // spreads; a value that is nearer has most likely walked there

double spread_of(std::vector<double>& distances) {
    const auto spread = distances.begin() +
                        static_cast<int>(kSpreadQuantile * static_cast<double>(distances.size()));
    std::nth_element(distances.begin(), spread, distances.end());
    return *spread;
}

}  // namespace

void Scale::transfer(Archive& archive) {
    archive.value(centre, -kMaxMagnitude, kMaxMagnitude);
    archive.value(factor, 0, kLargest);
}

void NumericFeature::observe(double value, const Scale& scale, std::int64_t round,
                             std::int64_t number, Random& random) {
    if (++count_ <= kLastFit) {
        if (sample_.size() < kSampleSize) {
            sample_.push_back({value, number});
        } else if (const int place = random.below(static_cast<int>(count_)); place < kSampleSize) {
            sample_[place] = {value, number};
        }
    }
    const double standardised = bounded(scale.standardise(value), -kHuge, kHuge);
    const double previous = std::exchange(previous_, {standardised, number}).value;
    if (standardised == previous || count_ <= kSettledCount) return;  // a repeat is no news

    const bool far = std::abs(standardised) > kFar;
    const bool small =
        kSmall * std::abs(value) * scale.factor < 1 + std::abs(scale.centre) * scale.factor;
    if (too_far_ == 0) far_since_ = round;
    if (too_small_ == 0) small_since_ = round;
    // A policy that prefers small values of a description sees few others, so those take longer to
    // count, and one other value undoes many.
    too_far_ = bounded(too_far_ + (far ? 1 : -1), 0, kSettledCount);
    if (!small || standardised < previous)  // the hours after midnight are small, but only rise
        too_small_ = bounded(too_small_ + (small ? 1 : -kSettledCount / 4), 0, 2 * kSettledCount);
}

bool NumericFeature::has_left_its_scale() const {
    return too_far_ == kSettledCount || too_small_ == 2 * kSettledCount;
}

bool NumericFeature::has_outgrown_it() const {
    return too_far_ == kSettledCount && std::abs(previous_.value) < kJump;
}

// The old values and the latest then both lie near the centre.
void NumericFeature::widen(Scale& scale) {
    if (scale.centre != 0) {
        scale.centre = bounded(scale.centre + std::copysign(kFar, previous_.value) / scale.factor,
                               -kMaxMagnitude, kMaxMagnitude);
    }
    scale.factor /= kFar;
    for (int i = 0; i < kKnots; ++i)
        knots_[i] = static_cast<float>(kFar * (i / (kKnots - 1.0) - 0.5));
    too_far_ = too_small_ = keeps_knots_ = 0;
}

void NumericFeature::restart(std::int64_t round) {
    sample_.clear();
    count_ = earlier_ = too_far_ = too_small_ = 0;
    next_fit_ = 2;
    keeps_knots_ = many_values_;
    since_ = round;
}

bool NumericFeature::refit(Scale& scale, std::int64_t round, std::vector<double>& scratch) {
    const bool settled = next_fit_ > kSettledCount;
    next_fit_ = count_ < kLastFit ? 2 * next_fit_ : kMaxCount;
    scratch.clear();
    for (const Sampled& one : sample_) scratch.push_back(one.value);
    if (next_fit_ == kMaxCount) sample_ = std::vector<Sampled>();
    if (scratch.empty()) return false;

    std::sort(scratch.begin(), scratch.end());
    const bool dense =
        static_cast<double>(earlier_ + count_) >
        kDensePresence * static_cast<double>(std::max<std::int64_t>(round - since_, 8));
    const double median = (scratch[(scratch.size() - 1) / 2] + scratch[scratch.size() / 2]) / 2;
    Scale fitted{dense ? median : 0, 0};
    // Values at the centre encode as zero, so only the others need a scale and knots.
    scratch.erase(std::remove(scratch.begin(), scratch.end(), fitted.centre), scratch.end());
    if (scratch.empty()) return false;
    const std::size_t last = scratch.size() - 1;
    std::array<double, kKnots> quantiles{};
    for (std::size_t i = 0; i < kKnots; ++i) quantiles[i] = scratch[last * i / (kKnots - 1)];
    int distinct = 1;
    for (std::size_t i = 0; i < last; ++i)
        distinct += static_cast<int>(scratch[i] != scratch[i + 1]);
    for (double& value : scratch) value = std::abs(value - fitted.centre);
    fitted.factor = std::min(1 / spread_of(scratch), kLargest);

    constexpr int kLow = kKnots / 8;
    constexpr int kHigh = kKnots - 1 - kLow;
    if (keeps_knots_ != 0 && knots_[kHigh] > knots_[kLow]) {
        if (quantiles[kHigh] == quantiles[kLow]) return false;
        scale.factor = std::min(
            (knots_[kHigh] - knots_[kLow]) / (quantiles[kHigh] - quantiles[kLow]), kLargest);
        scale.centre = dense ? bounded(quantiles[kLow] - knots_[kLow] / scale.factor,
                                       -kMaxMagnitude, kMaxMagnitude)
                             : 0;
        return false;
    }
    // A narrower sample is no reason to rescale, since a policy narrows the descriptions it sees.
    const bool wrong = settled && (2 * fitted.factor < scale.factor ||
                                   std::abs(scale.standardise(fitted.centre)) > 2);
    if (!settled || wrong) scale = fitted;
    many_values_ |= static_cast<std::uint8_t>(distinct >= kManyValues);
    for (std::size_t i = 0; i < kKnots; ++i) {
        knots_[i] = static_cast<float>(bounded(scale.standardise(quantiles[i]), -kHuge, kHuge));
    }
    return wrong;
}

void NumericFeature::transfer(Archive& archive) {
    archive.values(knots_);
    archive.require(std::is_sorted(knots_.begin(), knots_.end()));
    if (archive.is_snapshot()) return;
    archive.value(many_values_, 0, 1);
    archive.value(keeps_knots_, 0, 1);
    sample_.resize(archive.length(sample_.size(), kSampleSize, sizeof(Sampled)));
    for (Sampled& one : sample_) {
        archive.value(one.value, -kMaxMagnitude, kMaxMagnitude);
        archive.values(&one.number, 1);
    }
    for (std::int64_t* count :
         {&count_, &next_fit_, &earlier_, &since_, &far_since_, &small_since_}) {
        archive.count(*count);
    }
    archive.value(too_far_, 0, kSettledCount);
    archive.value(too_small_, 0, 2 * kSettledCount);
    archive.values(&previous_.value, 1);
    archive.values(&previous_.number, 1);
}

}  // namespace neuralbandit::adaptive
