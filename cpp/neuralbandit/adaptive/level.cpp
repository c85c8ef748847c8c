#include "neuralbandit/adaptive/level.hpp"

#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

namespace {

// In log odds below the usual level.
constexpr double kDeepest = 7;      // a thousandth of the rate is as good as none
constexpr double kOutageDepth = 2;  // more than a night takes off

}  // namespace

double Level::drift() const {
    double drift = 0;
    for (std::size_t i = 0; i + 1 < kDrifts.size(); ++i) drift += chances_[i] * kDrifts[i];
    return drift;
}

bool Level::is_silent() const { return missing_ > kSilence; }

double Level::weight() const {
    if (is_silent()) return 0;
    if (value() <= usual_) return 1;
    const double rise = 1 / (usual_rate_ + (1 - usual_rate_) * std::exp(usual_ - value()));
    // The usual level means little until it rests on some rewards.
    return bounded(square(kTrustedRise / rise), 1 / (1 + square(rewards_ / kSilence)), 1);
}

void Level::learn(const Belief& forecast, Response response) {
    const double usual = logistic(forecast.mean + usual_);
    const double news = weight() * std::max(response.successes, 0.0);
    usual_rate_ += (usual - usual_rate_) / std::min(kShortTime, 1 + rewards_ / usual_rate_);
    rewards_ = std::min(rewards_ + std::min(news, 1.0), 2 * kShortTime);
    usual_ += (value() - usual_) * std::min(news, 1.0) / (1 + rewards_);
    missing_ = response.successes != 0
                   ? 0
                   : std::min(missing_ + std::min(usual * response.trials, 1.0), 2 * kSilence);

    if (value() < usual_ - kOutageDepth) {  // it will most likely end all at once
        chances_[0] += 2 / kShortTime;
        filters_[0].mix({usual_, kLevelVariance}, 2 / kShortTime / chances_[0]);
    }
    const double jumps_ended = chances_.back() / kBriefTime;
    chances_.back() -= jumps_ended;
    const double entering = (kLevelHazard + jumps_ended) / kDrifts.size();
    const double expected = logistic(forecast.mean + value());
    double total = 0;
    for (std::size_t i = 0; i < kDrifts.size(); ++i) {
        Belief& filter = filters_[i];
        chances_[i] += entering;
        if (entering > 0) filter.mix(level_, entering / chances_[i]);
        filter.variance = std::min(filter.variance + kDrifts[i], kVagueVariance);
        const double own = logistic(forecast.mean + filter.mean);
        total += chances_[i] *= response.likelihood_ratio(own, expected);
        filter.learn(response, own, forecast.variance);
        filter.mean = std::max(filter.mean, usual_ - kDeepest);
    }
    level_ = {};
    for (std::size_t i = 0; i < kDrifts.size(); ++i)
        level_.mean += (chances_[i] /= total) * filters_[i].mean;
    for (std::size_t i = 0; i < kDrifts.size(); ++i)
        level_.variance +=
            chances_[i] * (filters_[i].variance + square(filters_[i].mean - value()));
}

void Level::accept() {
    usual_ = value();
    missing_ = 0;
}

void Level::move_to(double value) {
    level_.mean = value;
    filters_.fill(level_);
    missing_ = 0;
}

void Level::transfer(Archive& archive) {
    level_.transfer(archive);
    for (Belief& filter : filters_) filter.transfer(archive);
    for (double& chance : chances_) archive.value(chance, 0, 1);
    archive.value(usual_, -kMaxLogOdds, kMaxLogOdds);
    archive.value(usual_rate_, logistic(-kMaxLogOdds) / 2, 1);
    archive.value(rewards_, 0, 2 * kShortTime);
    archive.value(missing_, 0, kMaxSum);
}

}  // namespace neuralbandit::adaptive
