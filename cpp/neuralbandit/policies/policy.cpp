#include "neuralbandit/policies/policy.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>

NEURALBANDIT_BEGIN

namespace {

void check_every_row(const Rows& rows) {
    RowReader reader;
    for (std::int64_t row = 0; row < rows.count; ++row) reader.read(rows, row);
}

}  // namespace

Policy::Policy(const Setup& setup)
    : n_features_(setup.n_features),
      all_arms_(setup.n_arms),
      identity_(setup.identity),
      memory_limit_(setup.memory_limit),
      last_reset_(setup.n_arms) {
    std::iota(all_arms_.begin(), all_arms_.end(), 0);
}

void Policy::check_features(const Rows& rows) const {
    if (rows.n_features != n_features_) {
        reject("context has ", rows.n_features, " features, but this policy was built for ",
               n_features_);
    }
    if (rows.count == 0) reject("the matrix of contexts has no rows");
}

void Policy::check_arm(std::int64_t arm) const {
    if (arm < 0 || arm >= n_arms()) {
        reject("arm ", arm, " is unknown: this policy has arms 0 to ", n_arms() - 1);
    }
}

void Policy::choose(const Request& request, Decision& decision) {
    decision.probability = 1;
    decision.memo.clear();
    decision.identity = identity_;
    decision.resets = resets_;
    on_choose(request, decision);
    decision.probability = std::min(decision.probability, 1.0);  // sums can round to just above
}

void Policy::learn(const Context& context, const Decision& decision, double reward) {
    check_arm(decision.arm);
    if (!(reward >= 0 && reward <= 1)) reject("reward must be in [0, 1], but is ", reward);
    if (!(decision.probability > 0 && decision.probability <= 1)) {
        reject("a decision's probability must be in (0, 1], but is ", decision.probability);
    }
    if (decision.identity != identity_) {
        on_learn(context, {decision.arm, decision.probability, {}, 0, resets_}, reward);
    } else if (!was_reset_since(decision, decision.arm)) {
        on_learn(context, decision, reward);
    }
}

void Policy::scores(const Rows& rows, double* scores) {
    check_every_row(rows);
    on_row_scores(rows, scores);
}

void Policy::probabilities(const Request& request, double* probabilities) {
    std::fill_n(probabilities, n_arms(), 0.0);
    on_probabilities(request, probabilities);
    for (const int arm : request.available) probabilities[arm] = std::min(probabilities[arm], 1.0);
}

void Policy::probabilities(const Rows& rows, Arms available, double* probabilities) {
    check_every_row(rows);
    const std::int64_t size = rows.count * n_arms();
    std::fill_n(probabilities, size, 0.0);
    on_row_probabilities(rows, available, probabilities);
    for (std::int64_t i = 0; i < size; ++i) probabilities[i] = std::min(probabilities[i], 1.0);
}

void Policy::on_row_scores(const Rows& rows, double* scores) {
    RowReader reader;
    for (std::int64_t row = 0; row < rows.count; ++row) {
        on_scores(reader.read(rows, row), scores + row * n_arms());
    }
}

void Policy::on_row_probabilities(const Rows& rows, Arms available, double* probabilities) {
    RowReader reader;
    for (std::int64_t row = 0; row < rows.count; ++row) {
        on_probabilities({reader.read(rows, row), available}, probabilities + row * n_arms());
    }
}

int Policy::add_arm() {
    if (n_arms() >= kMaxArms) reject("a policy can have at most ", kMaxArms, " arms");
    on_add_arm();
    last_reset_.push_back(0);
    all_arms_.push_back(n_arms());
    return all_arms_.back();
}

void Policy::reset_arm(int arm) {
    check_arm(arm);
    ++resets_;
    on_reset_arm(arm);
    last_reset_[arm] = resets_;
}

void Policy::write(Writer& writer) const {
    writer.write(identity_);
    writer.write(resets_);
    writer.write(last_reset_.data(), last_reset_.size());
    on_write(writer);
}

void Policy::read(Reader& reader) {
    identity_ = reader.read_within<std::uint32_t>(1, UINT32_MAX);
    resets_ = reader.read_within<std::uint64_t>(0, INT64_MAX);
    for (std::uint64_t& reset : last_reset_) reset = reader.read_within<std::uint64_t>(0, resets_);
    on_read(reader);
    Reader::require(reader.remaining() == 0, "it is longer than the configuration calls for");
}

std::vector<double> Policy::inspect(std::string_view name) const {
    reject("this policy has no ", name);
}

void Policy::require_memory(double bytes) const {
    if (bytes <= memory_limit_) return;
    throw MemoryLimit(message(std::fixed, std::setprecision(1), "this policy would need ",
                              bytes / 1e9, " GB of memory, but the limit is ", memory_limit_ / 1e9,
                              " GB; use fewer features or arms, or a smaller model"));
}

void Policy::reject_memo() {
    reject("the decision is damaged; pass what choose() returned, unchanged");
}

NEURALBANDIT_END
