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
template <typename Array>
Array chances_of(const Array& logarithms) {
    const Array chances = (logarithms - logarithms.maxCoeff()).max(std::log(kTiny)).exp();
    return chances / chances.sum();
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
            columns.col(j) = chances_of<Grid>(
                log_normal(log_variances()[j] - square(kPriorSpread) / 2, kPriorSpread));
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

PriorFamily::PriorFamily(Hyperprior hyperprior, std::optional<double> mean_variance)
    : hyperprior_(hyperprior) {
    log_likelihoods_.setZero(Grid::SizeAtCompileTime, mean_variance ? 1 : kSplits);
    own_ = by_split(variances());
    shared_ = (1.15F * variances()).replicate(1, own_.cols()) - own_;  // arms always share a little
    if (mean_variance) shared_.fill(static_cast<float>(*mean_variance));
    expect(expected_);
}

// Each split gives the arms' own parts a third of the one before, which is a step down the grid. In
// the last they have none.
PriorFamily::Table PriorFamily::by_split(const Grid& by_own_variance) const {
    Table table =
        Table::Constant(Grid::SizeAtCompileTime, log_likelihoods_.cols(), by_own_variance[0]);
    for (Eigen::Index split = 0; split < std::min<Eigen::Index>(table.cols(), kSplits - 1); ++split)
        table.col(split).tail(table.rows() - split) = by_own_variance.head(table.rows() - split);
    return table;
}

float PriorFamily::mean_under(const Table& chances, const Table& variances) {
    return static_cast<float>(bounded((chances * variances).sum() / chances.sum(), 1e-6, 1e3));
}

void PriorFamily::expect(double variance) {
    expected_ = variance;
    const auto centre = static_cast<float>(std::log(variance));
    const Grid beyond = (log_variances() - centre - static_cast<float>(hyperprior_.above))
                            .max(centre - static_cast<float>(hyperprior_.below) - log_variances());
    const Grid chances = chances_of<Grid>(log_normal(centre, kPriorSpread) - 8 * beyond.max(0.0F));
    Table table = chances.replicate(1, own_.cols());
    if (table.cols() == kSplits) {
        table.row(0) += static_cast<float>(kUselessOdds);
        for (const int split : {0, kSplits - 1})
            table.col(split) *= static_cast<float>(kWholeSplitOdds);
    }
    log_prior_ = table.log();
    update();
}

void PriorFamily::follow(const PriorFamily& kin) {
    const Table evidence = kin.log_likelihoods_ - kin.log_likelihoods_.maxCoeff();
    log_prior_ = kin.log_prior_ + evidence.max(static_cast<float>(-kKinship));
    update();
}

void PriorFamily::update() {
    chances_ = kernel().lazyProduct(chances_of<Table>(log_prior_ + log_likelihoods_).matrix());
    typical_ = mean_under(chances_, own_);
}

// The mean is integrated out.
PriorFamily::Prior PriorFamily::fit(const Evidence& evidence, Table& likelihoods) const {
    const Table moment = by_split(evidence.moment_);
    const Table share = 1 / (1 + shared_ * by_split(evidence.mass_));
    const Table means = shared_ * share * moment;
    likelihoods = chances_of<Table>((by_split(evidence.fit_) + share.log() + means * moment) / 2);
    const Table chances = likelihoods * chances_;
    const double mean = bounded((chances * means).sum() / chances.sum(), -kMaxLogOdds, kMaxLogOdds);
    return {static_cast<float>(mean), mean_under(chances, own_), mean_under(chances, shared_)};
}

PriorFamily::Prior PriorFamily::fit(const Evidence& evidence) const {
    Table likelihoods;
    return fit(evidence, likelihoods);
}

// Features come in turn, so a sum that forgets at this rate stands for the sum over them all.
PriorFamily::Prior PriorFamily::learn(const Evidence& evidence, double n_features) {
    Table likelihoods;
    const Prior prior = fit(evidence, likelihoods);
    const Table news = Table(kernel().transpose().lazyProduct(likelihoods.matrix())).log();
    if (!news.allFinite()) return prior;
    const auto kept = static_cast<float>(1 - 1 / bounded(n_features, 1, kBriefTime));
    log_likelihoods_ = kept * log_likelihoods_ + news - news.maxCoeff();
    update();
    return prior;
}

void PriorFamily::transfer(Archive& archive, std::uint32_t version, const PriorFamily* kin) {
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
    if (version == kUnitRewardVersion)
        log_likelihoods_ = by_split(log_normal(std::log(typical), 1));
    kin != nullptr ? follow(*kin) : expect(expected_);
    typical_ = typical;
}

}  // namespace neuralbandit::adaptive
