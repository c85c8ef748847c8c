// The scale of one numeric feature. Quantiles of its first values do the fitting, so heavy tails
// and large offsets do no harm. After that the scale stays, since weights depend on it, unless the
// values leave it, as when their unit changes, or when they are the time.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/maths.hpp"

namespace neuralbandit::adaptive {

constexpr int kKnots = 17;         // a power of two, plus one
constexpr int kSettledCount = 64;  // values, after which only a wrong scale is replaced
constexpr int kLastFit = 4096;

struct Scale {
    double centre = 0;  // stays 0 for a feature that is often 0, so that it stays sparse
    double factor = 0;

    static Scale of_indicator(double value) { return {0, std::min(1 / std::abs(value), kLargest)}; }
    double standardise(double value) const { return (value - centre) * factor; }
    void transfer(Archive& archive);
};

// Linear up to 2, then logarithmic, and never beyond 5.
inline float compress(double standardised) {
    const double size = std::abs(standardised);
    if (size <= 2) return static_cast<float>(standardised);
    const float log_excess = std::log(static_cast<float>(std::min(size - 1, 20.0)));
    return std::copysign(2 + log_excess, static_cast<float>(standardised > 0 ? 1 : -1));
}

struct KnotPosition {
    int below;
    float fraction;  // of the way to the next knot
};

class NumericFeature {
public:
    static constexpr int kSampleSize = 512;  // 32 values between knots
    static constexpr double kBytes = (kSampleSize + 16) * 16;

    NumericFeature() = default;
    // It has had one value so far, `count` times since round `since`.
    NumericFeature(std::int64_t count, std::int64_t since) : earlier_(count), since_(since) {}

    bool has_many_values() const { return many_values_ != 0; }

    // Takes a non-zero value, and the caller's number for its round.
    void observe(double value, const Scale& scale, std::int64_t round, std::int64_t number,
                 Random& random);
    // Whether the latest values do not fit the scale at all, and since when.
    bool has_left_its_scale() const;
    std::int64_t left_at() const { return too_far_ > too_small_ ? far_since_ : small_since_; }
    // If so, whether they have walked out of it, as a clock does, and not jumped.
    bool has_outgrown_it() const;
    void widen(Scale& scale);
    // Starts to fit a scale afresh: one under which the values have the quantiles that they had.
    void restart(std::int64_t round);

    // It is refitted each time that its count doubles.
    bool is_due() const { return count_ >= next_fit_; }
    // Returns true if a scale that had been settled was wrong, and has been replaced.
    bool refit(Scale& scale, std::int64_t round, std::vector<double>& scratch);

    KnotPosition locate(double standardised) const {
        const auto value = static_cast<float>(
            std::min<double>(std::max<double>(standardised, knots_.front()), knots_.back()));
        int below = 0;
        for (int step = kKnots / 2; step > 0; step /= 2) {
            below += step & -static_cast<int>(knots_[below + step] <= value);
        }
        const float gap = knots_[below + 1] - knots_[below];
        return {below, gap > 0 ? (value - knots_[below]) / gap : 0};
    }

    template <typename Predicate>
    void erase_values(const Predicate& is_erased) {
        const auto erased = [&](const Sampled& one) { return is_erased(one.number); };
        sample_.erase(std::remove_if(sample_.begin(), sample_.end(), erased), sample_.end());
        if (erased(previous_)) previous_ = {};
    }

    void transfer(Archive& archive);

private:
    struct Sampled {
        double value;
        std::int64_t number;
    };

    std::array<float, kKnots> knots_{};  // quantiles of the standardised values
    std::uint8_t many_values_ = 0;
    std::uint8_t keeps_knots_ = 0;  // it has been restarted, and the scale is fitted to them

    std::vector<Sampled> sample_;  // dropped after the last fit
    std::int64_t count_ = 0;
    std::int64_t next_fit_ = 1;
    std::int64_t earlier_ = 0;
    std::int64_t since_ = 0;

    // Running tallies of values that do not fit, each with the round at which it left zero.
    int too_far_ = 0;
    int too_small_ = 0;
    std::int64_t far_since_ = 0;
    std::int64_t small_since_ = 0;
    Sampled previous_{};  // standardised
};

}  // namespace neuralbandit::adaptive
