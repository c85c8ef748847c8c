// What is known of one numeric feature: a sample of its values, and the scale fitted to it.
// Quantiles do the fitting, so heavy tails and large offsets do no harm.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "neuralbandit/base/archive.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

constexpr int kKnots = 17;  // a power of two, plus one

struct Scale {
    static constexpr double kMaxFactor = 1e100;

    double centre = 0;  // stays 0 for a feature that is often 0, so that it stays sparse
    double factor = 1;

    static Scale of_indicator(double value) {
        return {0, std::min(1 / std::abs(value), kMaxFactor)};
    }
    double standardise(double value) const { return (value - centre) * factor; }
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

class Column {
public:
    static constexpr int kSampleSize = 512;  // 32 values between knots
    static constexpr double kBytes = (kSampleSize + 32) * sizeof(double);

    // `usual` is the one value that the feature has had so far, in a share `presence` of rounds.
    Column(double usual, double presence, std::int64_t round);

    const Scale& scale() const { return scale_; }
    bool has_many_values() const { return many_values_ != 0; }

    // Takes a non-zero value.
    void observe(double value, Random& random);
    // A young column is refitted each time that its count doubles.
    bool is_due() const { return count_ >= next_fit_; }
    // A settled one keeps its scale until the values have clearly moved, because the models'
    // weights depend on it. Returns true if they have.
    bool refit(std::int64_t round, std::vector<double>& scratch);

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

    void transfer(Archive& archive);

private:
    Scale scale_;
    std::array<float, kKnots> knots_{};  // quantiles of the standardised values
    std::uint8_t many_values_ = 0;

    std::vector<double> sample_;
    std::int64_t count_ = 1;
    std::int64_t next_fit_ = 0;
    // The share of rounds in which the feature is set is measured from here.
    std::int64_t window_round_;
    std::int64_t window_count_ = 0;
    double presence_;
};

}  // namespace adaptive
NEURALBANDIT_END
