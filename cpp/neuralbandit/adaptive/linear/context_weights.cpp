#include "neuralbandit/adaptive/linear/context_weights.hpp"

namespace neuralbandit::adaptive {

namespace {

// Refits take on average at most this many multiplications a round.
constexpr double kRefitWork = 3000;
constexpr double kMaxVisits = 8;          // a round
constexpr double kLeastWandering = 1e-3;  // less is left to add up, which halves the work

int most_joint(std::size_t n_arms) {
    return static_cast<int>(
        bounded(std::sqrt(kMaxEntries / static_cast<double>(n_arms + 1)), kJointStep, kMaxJoint));
}

}  // namespace

ContextWeights::ContextWeights(double intercept_variance) {
    intercepts_.expect(intercept_variance);
    prior_.variances.fill(intercepts_.typical());
    start_sweep();
}

double ContextWeights::largest_size(int n_features, int n_arms) {
    const double lone = std::min<double>(1.0 * n_features * n_arms, kMaxEntries);
    return n_arms * JointWeights::bytes(std::min(n_features, most_joint(n_arms)) + kJointStep) +
           4 * lone * sizeof(LoneWeight);
}

void ContextWeights::grow(int n_places, double share) {
    if (n_places == prior_.size + static_cast<int>(lone_.size())) return;
    joint_family_.expect(kFeatureVariance * share);
    lone_family_.follow(joint_family_);
    const int most = most_joint(arms_.size());
    if (lone_.empty() && prior_.size < most) {
        std::fill(&prior_.variances[prior_.size], prior_.variances.end(), joint_family_.typical());
        prior_.size = std::min(n_places, most);
        start_sweep();
    }
    lone_.resize(n_places - prior_.size);
}

void ContextWeights::set_context(Inputs& inputs, const SparseRow& row) const {
    inputs.joint.set(row, prior_);
    inputs.lone.clear();
    for (int i = 0; i < row.size && !lone_.empty(); ++i) {
        if (row.indices[i] >= prior_.size)
            inputs.lone.emplace_back(row.indices[i] - prior_.size, row.values[i]);
    }
}

double ContextWeights::shared(const Inputs& inputs) const {
    double sum = JointWeights().forecast(inputs.joint, prior_).mean;
    for (const auto& [place, value] : inputs.lone) sum += value * lone_[place].mean;
    return sum;
}

Belief ContextWeights::forecast(const Inputs& inputs, int arm, const Drift& drift) const {
    const Arm& own = arms_[arm + 1];
    Belief sum = own.joint.forecast(inputs.joint, prior_);
    for (const auto& [place, value] : inputs.lone) {
        const LoneFeature& feature = lone_[place];
        const LoneWeight weight = feature.arms.find(arm + 1, own.born);
        const Belief belief = weight.belief(feature.mean, feature.relative * lone_family_.typical(),
                                            drift.since(weight.taught));
        sum += {value * belief.mean, value * value * belief.variance};
    }
    return sum;
}

double ContextWeights::shared_variance(const Inputs& inputs, int arm, const Drift& drift) const {
    const Arm& own = arms_[arm + 1];
    const float* values = inputs.joint.dense();
    const auto width = static_cast<int>(std::sqrt(mean_covariance_.size()));
    double variance = width == 0 ? kVagueVariance : 0;
    for (int i = 0; i < width; ++i) {
        for (int j = 0; j < width; ++j)
            variance += values[i] * mean_covariance_[i * width + j] * values[j];
    }
    // The arm's forecast follows the prior's as far as its own data have not narrowed it.
    variance *= square(std::min(own.joint.forecast(inputs.joint, prior_).variance /
                                    JointWeights().forecast(inputs.joint, prior_).variance,
                                1.0));
    const double prior_precision = 1 / lone_family_.typical_shared();
    for (const auto& [place, value] : inputs.lone) {
        const LoneFeature& feature = lone_[place];
        const float spread = feature.relative * lone_family_.typical();
        double precision = prior_precision;
        for (const LoneWeight& weight : feature.arms.cells())
            precision += weight.data.mass / (1 + spread * weight.data.mass);
        const LoneWeight weight = feature.arms.find(arm + 1, own.born);
        const double slope = weight.belief(0, spread, drift.since(weight.taught)).variance / spread;
        variance += square(value * slope) / precision;
    }
    return std::max(variance, 0.0);
}

void ContextWeights::learn(const Inputs& inputs, int arm, const Observation& observation,
                           const Drift& drift) {
    Arm& own = arms_[arm + 1];
    if (own.joint.is_empty()) {
        taught_.push_back(arm + 1);
        turnover_.add_newcomer();
        restarted_ = own.refitted = drift.round();
    }
    turnover_.add_round(observation.weight);
    const Belief joint = own.joint.forecast(inputs.joint, prior_);
    own.joint.learn(inputs.joint, prior_, joint, observation.of_part(joint.variance));

    for (const auto& [place, value] : inputs.lone) {
        LoneFeature& feature = lone_[place];
        if (!feature.arms.has(arm + 1)) {
            if (n_lone_weights_ >= kMaxEntries) continue;
            ++n_lone_weights_;
        }
        LoneWeight& weight = feature.arms.find_or_add(arm + 1, own.born);
        const float variance = feature.relative * lone_family_.typical();
        const float wandered = drift.since(weight.taught);
        weight.learn(value, weight.belief(feature.mean, variance, wandered), observation,
                     wandered * variance, drift.round());
        feature.count = std::min<int>(feature.count + 1, kShortTime / kRefitGrowth);
        if (--feature.until_fit <= 0) fit_prior(feature);
    }
    sweep(drift);
}

void ContextWeights::fit_prior(LoneFeature& feature) {
    Evidence evidence;
    for (const LoneWeight& weight : feature.arms.cells()) {
        if (weight.key >= 0 && weight.taught >= arms_[weight.key].born) evidence.add(weight.data);
    }
    const PriorFamily::Prior prior =
        lone_family_.learn(evidence, static_cast<double>(lone_.size()));
    feature.mean = prior.mean;
    feature.relative = prior.variance / lone_family_.typical();
    feature.until_fit =
        std::max(static_cast<int>(kRefitGrowth * feature.count), feature.arms.size());
}

// Visits the taught arms in turn, a few in a call, and refits the prior after the last.
void ContextWeights::sweep(const Drift& drift) {
    const auto age = static_cast<double>(drift.round() - restarted_);
    const double period = bounded(kRefitGrowth * age, 1, kShortTime / 2);
    const double work = 2 * square(prior_.size) * prior_.width() + 300 * prior_.size;
    const auto n_arms = static_cast<double>(taught_.size());
    // What the arms share is learnt only here, so a young model cannot wait for the budget.
    const double affordable = std::max(kRefitWork / work, 4 * n_arms / (age + 1));
    visits_due_ += std::min({n_arms / period, affordable, kMaxVisits});
    for (; visits_due_ >= 1; --visits_due_) {
        if (visited_ < static_cast<int>(taught_.size())) visit(arms_[taught_[visited_++]], drift);
        if (visited_ >= static_cast<int>(taught_.size())) fit_joint_prior();
    }
}

void ContextWeights::visit(Arm& arm, const Drift& drift) {
    const bool has_wandered = drift.since(arm.refitted) > kLeastWandering;
    arm.joint.refit(prior_, has_wandered ? drift.since(arm.refitted) : 0, covariance_);
    if (has_wandered) arm.refitted = drift.round();
    const int width = prior_.width();
    std::array<double, kMaxJoint> precisions{};
    for (int j = 0; j < prior_.size; ++j) precisions[j] = 1.0 / prior_.variances[j];
    for (int i = 0; i < prior_.size; ++i) {
        const Measurement measurement = arm.joint.measurement(i, prior_, covariance_);
        if (measurement.mass > 0) sweep_.evidence[i].add(measurement);
        sweep_.moment[i] += precisions[i] * arm.joint.pull(i, covariance_);
        double* mass = &sweep_.mass[i * width];
        for (int j = 0; j < width; ++j)
            mass[j] -= precisions[i] * covariance_[i * width + j] * precisions[j];
        mass[i] += precisions[i];
    }
}

// The means are those of the exact posterior, with each arm's own part integrated out.
void ContextWeights::fit_joint_prior() {
    const int width = prior_.width();
    const Belief expected = expected_intercepts_.variance > 0
                                ? expected_intercepts_
                                : Belief{prior_.means[0], kVagueVariance};
    JointVector variances{intercepts_.fit(sweep_.evidence[0]).variance};
    for (int j = 1; j < prior_.size; ++j) {
        const PriorFamily::Prior fitted = joint_family_.learn(sweep_.evidence[j], prior_.size - 1);
        variances[j] = fitted.variance;
        sweep_.mass[j * width + j] += 1 / fitted.mean_variance;
    }
    // Weights that are learnt apart can stand in for an arm's intercept, and so seem to matter.
    if (!lone_.empty()) lone_family_.follow(joint_family_);
    sweep_.mass[0] += 1 / expected.variance;
    sweep_.moment[0] += expected.mean / expected.variance;
    invert(sweep_.mass.data(), prior_.size, width);
    mean_covariance_.assign(sweep_.mass.begin(), sweep_.mass.end());
    mean_covariance_.resize(static_cast<std::size_t>(width) * width);
    JointVector pulls{};
    for (int i = 0; i < prior_.size; ++i) {
        double mean = 0;
        for (int j = 0; j < prior_.size; ++j) mean += sweep_.mass[i * width + j] * sweep_.moment[j];
        mean = bounded(mean, -kMaxLogOdds, kMaxLogOdds);
        pulls[i] = static_cast<float>(mean - prior_.means[i]) / prior_.variances[i];
        prior_.means[i] = static_cast<float>(mean);
        prior_.variances[i] = variances[i];
    }
    // All arms follow at once, or they would differ by when each was visited.
    for (const int place : taught_) arms_[place].joint.shift(pulls, prior_);
    start_sweep();
}

void ContextWeights::start_sweep() {
    visited_ = 0;
    sweep_.evidence.assign(prior_.size, Evidence());
    sweep_.mass.assign(static_cast<std::size_t>(prior_.size) * prior_.width(), 0);
    sweep_.moment.assign(prior_.size, 0);
}

void ContextWeights::forget_arm(int arm, const Drift& drift) {
    if (!arms_[arm + 1].joint.is_empty()) {
        const auto found = std::find(taught_.begin(), taught_.end(), arm + 1);
        visited_ -= static_cast<int>(found - taught_.begin() < visited_);
        taught_.erase(found);
        expected_intercepts_ = {prior_.means[0], kNameVariance};
    }
    arms_[arm + 1] = {{}, drift.round() + 1, 0};
}

void ContextWeights::reopen_arm(int arm, const Drift& drift) {
    Arm& own = arms_[arm + 1];
    if (own.joint.is_empty()) return;
    own.born = drift.round() + 1;
    own.joint.loosen(0, kVagueVariance);
    own.joint.refit(prior_, kVagueVariance, covariance_);
}

void ContextWeights::forget_arms(const Drift& drift) {
    for (const int place : taught_) arms_[place] = {{}, drift.round() + 1, 0};
    taught_.clear();
    restarted_ = drift.round();
    start_sweep();
}

void ContextWeights::forget_feature(int place) {
    if (place >= prior_.size) {
        n_lone_weights_ -= lone_[place - prior_.size].arms.size();
        lone_[place - prior_.size] = {};
        return;
    }
    prior_.means[place] = 0;
    prior_.variances[place] = joint_family_.typical();
    for (const int arm : taught_) arms_[arm].joint.forget(place, prior_);
    start_sweep();
}

void ContextWeights::transfer(Archive& archive, std::uint32_t version, int n_places) {
    const auto n_arms = static_cast<int>(arms_.size());
    prior_.transfer(archive);
    archive.require(prior_.size <= n_places);
    joint_family_.transfer(archive, version);
    lone_family_.transfer(archive, version, &joint_family_);
    if (version != kUnitRewardVersion) {
        intercepts_.transfer(archive, version);
        expected_intercepts_.transfer(archive);
        archive.resizable(mean_covariance_, prior_.width() * prior_.width());
    }
    turnover_.transfer(archive);
    double unused = 0;  // the variance of the means, which was not learnt
    if (version == kUnitRewardVersion) archive.real(unused);
    for (Arm& arm : arms_) {
        arm.joint.transfer(archive, prior_);
        archive.value(arm.born, 1, kMaxCount);
        archive.count(arm.refitted);
    }
    lone_.resize(n_places - prior_.size);
    n_lone_weights_ = 0;
    for (LoneFeature& feature : lone_) {
        archive.value(feature.mean, -kMaxLogOdds, kMaxLogOdds);
        archive.value(feature.relative, 1e-9F, 1e9F);
        for (int* count : {&feature.count, &feature.until_fit}) archive.value(*count, 0, 1 << 20);
        feature.arms.transfer(archive, n_arms);
        n_lone_weights_ += feature.arms.size();
    }
    if (archive.is_snapshot()) return;

    archive.resizable(taught_, n_arms);
    archive.require_within(taught_, 0, n_arms - 1);
    if (archive.loading()) {
        std::vector<int> listed(n_arms);
        for (const int place : taught_) ++listed[place];
        for (int place = 0; place < n_arms; ++place)
            archive.require(listed[place] == (arms_[place].joint.is_empty() ? 0 : 1));
        start_sweep();
    }
    archive.value(visited_, 0, static_cast<int>(taught_.size()));
    archive.value(visits_due_, 0, 1);
    archive.count(restarted_);
    for (Evidence& evidence : sweep_.evidence) evidence.transfer(archive);
    archive.values(sweep_.mass);
    archive.values(sweep_.moment);
}

}  // namespace neuralbandit::adaptive
