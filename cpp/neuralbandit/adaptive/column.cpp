#include "neuralbandit/adaptive/column.hpp"

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/base/context.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

constexpr std::int64_t kSampleMemory = 65536;  // in values; lets the sample follow a trend
constexpr std::int64_t kSettledCount = 4096;
constexpr std::int64_t kPresenceWindow = 4096;  // in rounds
constexpr double kDensePresence = 0.7;          // a feature set more often than this is centred
constexpr double kPresenceMargin = 0.15;        // so that one near the line does not flip
constexpr double kSpreadQuantile = 0.7;         // for a normal law, about one standard deviation
constexpr double kMaxKnot = 1e30;
constexpr int kManyValues = 5;  // with fewer, knots add nothing

bool differ_clearly(const Scale& old, const Scale& fitted) {
    const double ratio = fitted.factor / old.factor;
    return std::abs(old.standardise(fitted.centre)) > 1 || ratio > 3 || ratio < 1.0 / 3;
}

}  // namespace

Column::Column(double usual, double presence, std::int64_t round)
    : scale_(Scale::of_indicator(usual)), window_round_(round), presence_(presence) {
    sample_.reserve(kSampleSize);
    sample_.push_back(usual);
}

void Column::observe(double value, Random& random) {
    ++count_;
    ++window_count_;
    if (sample_.size() < kSampleSize) {
        sample_.push_back(value);
        return;
    }
    const int place = random.below(static_cast<int>(std::min(count_, kSampleMemory)));
    if (place < kSampleSize) sample_[place] = value;
}

bool Column::refit(std::int64_t round, std::vector<double>& scratch) {
    const bool settled = next_fit_ == kMaxCount;
    if (is_due()) next_fit_ = count_ < kSettledCount ? 2 * count_ : kMaxCount;

    // The last window's share counts as a few rounds of this one.
    constexpr double kCarriedRounds = 8;
    const std::int64_t rounds = std::max(round - window_round_, window_count_);
    const double presence = (static_cast<double>(window_count_) + kCarriedRounds * presence_) /
                            (static_cast<double>(rounds) + kCarriedRounds);
    if (rounds >= kPresenceWindow) {
        presence_ = presence;
        window_round_ = round;
        window_count_ = 0;
    }
    const bool dense = presence > kDensePresence - (scale_.centre != 0 ? kPresenceMargin : 0);

    scratch = sample_;
    std::sort(scratch.begin(), scratch.end());
    Scale fitted{dense ? scratch[scratch.size() / 2] : 0, scale_.factor};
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
    const auto spread =
        scratch.begin() + static_cast<int>(kSpreadQuantile * static_cast<double>(scratch.size()));
    std::nth_element(scratch.begin(), spread, scratch.end());
    fitted.factor = std::min(1 / *spread, Scale::kMaxFactor);

    const bool moved = differ_clearly(scale_, fitted);
    if (settled && !moved) return false;
    scale_ = fitted;
    many_values_ = static_cast<std::uint8_t>(distinct >= kManyValues);
    for (std::size_t i = 0; i < kKnots; ++i) {
        knots_[i] =
            static_cast<float>(bounded(scale_.standardise(quantiles[i]), -kMaxKnot, kMaxKnot));
    }
    return moved;
}

void Column::transfer(Archive& archive) {
    archive.value(scale_.centre, -kMaxMagnitude, kMaxMagnitude);
    archive.value(scale_.factor, 0, Scale::kMaxFactor);
    archive.values(knots_);
    archive.require(std::is_sorted(knots_.begin(), knots_.end()));
    archive.value(many_values_, 0, 1);
    archive.resizable(sample_, kSampleSize);
    archive.require(!sample_.empty());
    archive.require_within(sample_, -kMaxMagnitude, kMaxMagnitude);
    for (std::int64_t* count : {&count_, &next_fit_, &window_round_, &window_count_}) {
        archive.count(*count);
    }
    archive.value(presence_, 0, 1);
}

}  // namespace adaptive
NEURALBANDIT_END
