#include "neuralbandit/adaptive/linear/prior.hpp"

#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

namespace {

using Grid = Evidence::Grid;
using Kernel = Eigen::Matrix<float, Grid::SizeAtCompileTime, Grid::SizeAtCompileTime>;

Grid log_variances() { return Grid::LinSpaced(std::log(1e-6F), std::log(20.0F)); }

const Grid& variances() {
    static const Grid grid = log_variances().exp();
    return grid;
}

// Never quite 0, so that the logarithm of any mixture is finite.
Grid chances_of(const Grid& logarithms) {
    const Grid chances = (logarithms - logarithms.maxCoeff()).max(std::log(kTiny)).exp();
    return chances / chances.sum();
}

float mean_variance_under(const Grid& chances) {
    return static_cast<float>(bounded((chances * variances()).sum() / chances.sum(), variances()[0],
                                      variances()[Grid::SizeAtCompileTime - 1]));
}

Grid log_normal(double centre, double spread) {
    return -((log_variances() - static_cast<float>(centre)) / static_cast<float>(spread)).square() /
           2;
}

// Column j is the law of a feature's variance, in a family whose mean variance is the grid's jth.
const Kernel& kernel() {
    static const Kernel matrix = [] {
        Kernel columns;
        for (int j = 0; j < columns.cols(); ++j) {
            columns.col(j) =
                chances_of(log_normal(log_variances()[j] - square(kPriorSpread) / 2, kPriorSpread));
        }
        return columns;
    }();
    return matrix;
}

}  // namespace

void Evidence::add(Measurement measurement) {
    const Grid share = 1 / (1 + variances() * measurement.mass);
    // Of the two forms of this term, the one that does not cancel when the mass is large.
    const float surprise = measurement.moment * measurement.moment / (measurement.mass + kTiny);
    fit_ += share.log() - surprise * share;
    mass_ += measurement.mass * share;
    moment_ += measurement.moment * share;
}

void Evidence::transfer(Archive& archive) {
    for (Grid* grid : {&fit_, &mass_, &moment_}) archive.values(*grid);
    archive.require((mass_ >= 0).all());
}

void PriorFamily::expect(double variance) {
    expected_ = variance;
    const auto centre = static_cast<float>(std::log(variance));
    const Grid beyond = (log_variances() - centre - static_cast<float>(hyperprior_.above))
                            .max(centre - static_cast<float>(hyperprior_.below) - log_variances());
    const Grid slab = chances_of(log_normal(centre, kPriorSpread) - 8 * beyond.max(0.0F));
    Grid chances = static_cast<float>(1 - hyperprior_.spike) * slab;
    chances[0] += static_cast<float>(hyperprior_.spike);
    log_prior_ = chances.log();
    update();
}

void PriorFamily::update() {
    chances_ = kernel().lazyProduct(chances_of(log_prior_ + log_likelihoods_).matrix());
    typical_ = mean_variance_under(chances_);
}

Belief PriorFamily::fit(const Evidence& evidence, double mean_variance, Grid& likelihoods) const {
    const Grid share = 1 / (1 + static_cast<float>(mean_variance) * evidence.mass_);
    const Grid means = static_cast<float>(mean_variance) * share * evidence.moment_;
    likelihoods = chances_of((evidence.fit_ + share.log() + means * evidence.moment_) / 2);
    const Grid chances = likelihoods * chances_;
    return {bounded((chances * means).sum() / chances.sum(), -kMaxLogOdds, kMaxLogOdds),
            mean_variance_under(chances)};
}

Belief PriorFamily::fit(const Evidence& evidence, double mean_variance) const {
    Grid likelihoods;
    return fit(evidence, mean_variance, likelihoods);
}

// Features come in turn, so a sum that forgets at this rate stands for the sum over them all.
Belief PriorFamily::learn(const Evidence& evidence, double mean_variance, double n_features) {
    Grid likelihoods;
    const Belief prior = fit(evidence, mean_variance, likelihoods);
    const Grid news = kernel().transpose().lazyProduct(likelihoods.matrix()).array().log();
    if (!news.allFinite()) return prior;
    const auto kept = static_cast<float>(1 - 1 / bounded(n_features, 1, kBriefTime));
    log_likelihoods_ = kept * log_likelihoods_ + news - news.maxCoeff();
    update();
    return prior;
}

void PriorFamily::transfer(Archive& archive, std::uint32_t version) {
    archive.value(expected_, kTiny, kHuge);
    if (version == kUnitRewardVersion) {  // it kept only a point estimate
        std::array<double, 2> unused{};
        archive.values(unused);
    } else {
        archive.values(log_likelihoods_);
        archive.require((log_likelihoods_.abs() < kHuge).all());
    }
    float typical = typical_;
    archive.value(typical, kTiny, kHuge);
    if (!archive.loading()) return;
    if (version == kUnitRewardVersion) log_likelihoods_ = log_normal(std::log(typical), 1);
    expect(expected_);
    typical_ = typical;
}

}  // namespace neuralbandit::adaptive
