#include "neuralbandit/adaptive/reward/reward_scale.hpp"

#include <tuple>

#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

namespace {

// How many of the most extreme values, at each end, may be errors.
std::ptrdiff_t n_outliers(std::size_t count) {
    return static_cast<std::ptrdiff_t>(std::log1p(static_cast<double>(count)) / 2);
}

// Clips them to the least and the greatest of the others, and returns those.
std::pair<double, double> winsorise(std::vector<double>& values) {
    const auto least = values.begin() + n_outliers(values.size());
    const auto greatest = values.end() - 1 - n_outliers(values.size());
    std::nth_element(values.begin(), least, values.end());
    const double low = *least;
    std::nth_element(least, greatest, values.end());
    const double high = *greatest;
    for (double& value : values) value = bounded(value, low, high);
    return {low, high};
}

}  // namespace

Response RewardScale::response(double reward, double exposure) const {
    if (is_sparse_ != 0) return {reward != 0 ? 1.0 : 0.0, exposure};
    return {bounded((reward - exposure * low_) / unit_, exposure < 1 ? -1 : 0, 1), exposure};
}

bool RewardScale::is_outside(double reward) const {
    const double scaled = (reward - low_) / unit_;
    if (is_sparse_ == 0) return scaled < 0 || scaled > 1;
    const double slack = has_sizes() ? 1 + kRewardMargin : 1;
    return reward != 0 && (scaled < slack * least_size_ || scaled > slack * greatest_size_);
}

bool RewardScale::count(double reward, std::int64_t rounds) {
    if (is_outside(reward) && tolerated_-- == 0) return true;
    const bool is_plain = is_sparse_ != 0 && !has_sizes();
    return !is_plain && rounds > 0 && (rounds & (rounds - 1)) == 0;
}

RewardScale::Stale RewardScale::fit(std::vector<double> rewards, bool are_all) {
    tolerated_ = 0;
    std::vector<double> sizes = rewards;
    sizes.erase(std::remove(sizes.begin(), sizes.end(), 0.0), sizes.end());
    if (sizes.empty()) return Stale::kNothing;

    // The thresholds differ by the present form, so that it does not go back and forth.
    const auto [least, greatest] = winsorise(sizes);
    const bool are_rare = 3 * sizes.size() < (is_sparse_ != 0 ? 2 : 1) * rewards.size();
    const auto gains = std::count_if(sizes.begin(), sizes.end(), [](double r) { return r > 0; });
    const bool are_gains = 2 * static_cast<std::size_t>(gains) > sizes.size();
    const bool are_clicks = least == greatest && (is_sparse_ != 0 || are_rare);
    const bool suits_sparse = are_gains && (are_rare || are_clicks) && (is_sparse_ != 0 || are_all);
    const std::vector<double> unclipped = rewards;
    const Stale stale = suits_sparse ? fit_sparse(sizes, are_all) : fit_dense(rewards, are_all);

    const auto outside = std::count_if(unclipped.begin(), unclipped.end(),
                                       [&](double reward) { return is_outside(reward); });
    tolerated_ = outside / 2;
    return stale;
}

// The sizes have been winsorised.
RewardScale::Stale RewardScale::fit_sparse(std::vector<double>& sizes, bool are_all) {
    const auto [least, greatest] = std::minmax_element(sizes.begin(), sizes.end());
    const double lowest = *least == *greatest ? *least : std::min(*least, 0.0);
    const bool was_sparse = is_sparse_ != 0;
    const bool is_roomy = are_all && (1 + kRewardMargin) * *greatest < greatest_size_ * unit_;
    if (was_sparse && has_sizes() && !is_roomy && !is_outside(*least) && !is_outside(*greatest))
        return Stale::kNothing;
    double squares = 0;
    for (const double size : sizes) squares += square(size / *greatest);
    if (!was_sparse) *this = {};
    unit_ = *greatest * std::sqrt(squares / static_cast<double>(sizes.size()));
    least_size_ = lowest / unit_;
    greatest_size_ = *greatest / unit_;
    return was_sparse ? Stale::kSizes : Stale::kEverything;
}

RewardScale::Stale RewardScale::fit_dense(std::vector<double>& rewards, bool are_all) {
    const auto [least, greatest] = std::minmax_element(rewards.begin(), rewards.end());
    const std::pair extremes(*least, *greatest);
    std::vector<double> clipped = rewards;
    auto [low, high] = winsorise(clipped);
    if (low == high) std::tie(low, high) = std::pair(std::min(low, 0.0), std::max(high, 0.0));
    if (low == high) std::tie(low, high) = extremes;

    // Clipping is let be while its bias is within the standard error of the mean reward.
    double bias = 0;
    for (const double reward : clipped)
        bias += std::abs(reward - bounded(reward, low_, low_ + unit_)) / unit_;
    const bool is_biased = square(bias) > noise_ * static_cast<double>(rewards.size());
    const bool is_roomy = are_all && 4 * (high - low) < unit_;
    if (is_sparse_ == 0 && !is_biased && !is_roomy) return Stale::kNothing;

    // An end that many rewards share is a bound. Any other is given a margin, but not past 0:
    // from there the link is logarithmic, and the noise grows with the mean, as that of sizes does.
    const auto margin = [&, width = high - low](double end) {
        return std::count(rewards.begin(), rewards.end(), end) > 1 ? 0 : kRewardMargin * width;
    };
    *this = {};
    is_sparse_ = 0;
    low_ = std::max(low - margin(low), low < 0 ? -HUGE_VAL : 0);
    unit_ = std::min(high + margin(high), high > 0 ? HUGE_VAL : 0) - low_;
    return Stale::kEverything;
}

void RewardScale::observe(Response response, double forecast) {
    const double share = bounded(response.successes, 0, 1);
    const auto rounds = static_cast<double>(++rounds_);
    const double blend = 1 / std::min(rounds + 1, kShortTime);
    // The first forecasts can be off by far more than the noise, so their errors fade faster.
    const double quick = std::max(blend, (1 - dispersion()) * 4 / (rounds + 4));
    mean_ = bounded(mean_ + blend * response.error(mean_), 0, 1);
    noise_ += quick * (square(response.error(forecast)) - response.trials * noise_);
    noise_ = bounded(noise_, kTiny, 1);
    interior_ += blend * response.trials * (share * (1 - share) - interior_);
}

void RewardScale::transfer(Archive& archive, std::uint32_t version) {
    archive.value(low_, -2 * kLargest, 2 * kLargest);
    archive.count(rounds_);
    archive.value(mean_, -1, 1);
    archive.value(unit_, 0, 4 * kLargest);
    archive.value(noise_, 0, 1);
    archive.value(interior_, 0, 1);
    if (version == kUnitRewardVersion) {  // the range ended at 1, and something else stood there
        unit_ = 1 - low_;
        noise_ = std::max<double>(noise_, kTiny);
        is_sparse_ = static_cast<std::uint8_t>(low_ == 0 && interior_ == 0);
    } else {
        archive.value(is_sparse_, 0, 1);
        archive.real(least_size_);
        archive.value(greatest_size_, least_size_, kMaxSum);
        archive.count(tolerated_);
    }
    archive.require(unit_ > 0 && noise_ > 0);
}

}  // namespace neuralbandit::adaptive
