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

void Policy::check_candidate(int arm, const Context& description) const {
    if ((arm == kNoArm || description.size > 0) && !takes_descriptions()) {
        reject("this policy knows arms only by name, and cannot use candidates or their features; ",
               "AdaptiveBandit, LinUCB and ContextualThompson can");
    }
    if (arm != kNoArm) check_arm(arm);
    if (description.size > 0 &&
        description.indices[description.size - 1] >= kMaxDescriptionFeatures) {
        reject("a candidate can have at most ", kMaxDescriptionFeatures, " features");
    }
}

void Policy::begin(Decision& decision, std::int64_t number, int position) const {
    decision.probability = 1;
    decision.memo.clear();
    decision.identity = identity_;
    decision.resets = resets_;
    decision.number = number == 0 ? 0 : number + position;
    decision.position = position;
}

void Policy::choose(const Request& request, Decision& decision) {
    begin(decision, request.number, 0);
    on_choose(request, decision);
    decision.probability = std::min(decision.probability, 1.0);  // sums can round to just above
}

void Policy::rank(const Offer& offer, int n_slots, Decision* decisions) {
    for (const Candidate& one : offer.candidates) check_candidate(one.arm, one.description);
    for (int slot = 0; slot < n_slots; ++slot) begin(decisions[slot], offer.number, slot);
    on_rank(offer, n_slots, decisions);
    for (int slot = 0; slot < n_slots; ++slot) {
        Decision& decision = decisions[slot];
        decision.arm = offer.candidates[decision.candidate].arm;
        decision.probability = std::min(decision.probability, 1.0);
    }
}

void Policy::learn(const Context& context, const Decision& decision, double reward) {
    check_arm(decision.arm);
    learn(context, {}, decision, reward);
}

void Policy::learn(const Context& context, const Context& description, const Decision& decision,
                   double reward) {
    check_candidate(decision.arm, description);
    if (!(reward >= 0 && reward <= 1)) reject("reward must be in [0, 1], but is ", reward);
    if (!(decision.probability > 0 && decision.probability <= 1)) {
        reject("a decision's probability must be in (0, 1], but is ", decision.probability);
    }
    if (decision.position < 0 || decision.position >= kMaxSlots) {
        reject("a position must be from 0 to ", kMaxSlots - 1, ", but is ", decision.position);
    }
    if (decision.identity != identity_) {
        const Decision bare{
            decision.arm,       decision.probability, {}, 0, resets_, decision.number,
            decision.candidate, decision.position};
        on_learn_described(context, description, bare, reward);
    } else if (decision.arm == kNoArm || !was_reset_since(decision, decision.arm)) {
        on_learn_described(context, description, decision, reward);
    }
}

void Policy::scores(const Offer& offer, double* scores) {
    for (const Candidate& one : offer.candidates) check_candidate(one.arm, one.description);
    on_offer_scores(offer, scores);
}

void Policy::probabilities(const Offer& offer, double* probabilities) {
    for (const Candidate& one : offer.candidates) check_candidate(one.arm, one.description);
    on_offer_probabilities(offer, probabilities);
    for (int i = 0; i < offer.candidates.size(); ++i)
        probabilities[i] = std::min(probabilities[i], 1.0);
}

Arms Policy::arms_of(const Offer& offer) {
    offered_arms_.clear();
    for (const Candidate& one : offer.candidates) offered_arms_.push_back(one.arm);
    std::sort(offered_arms_.begin(), offered_arms_.end());
    return offered_arms_;
}

void Policy::on_rank(const Offer& offer, int n_slots, Decision* decisions) {
    arms_of(offer);
    // Taken out for the while, since a hook that is written in Python may ask about another offer.
    std::vector<int> unplaced = std::move(offered_arms_);
    for (int slot = 0; slot < n_slots; ++slot) {
        Decision& decision = decisions[slot];
        on_choose({offer.context, unplaced, offer.needs_probability, decision.number}, decision);
        unplaced.erase(std::find(unplaced.begin(), unplaced.end(), decision.arm));
        decision.candidate = 0;
        while (offer.candidates[decision.candidate].arm != decision.arm) ++decision.candidate;
    }
    offered_arms_ = std::move(unplaced);
}

void Policy::on_learn_described(const Context& context, const Context& /*description*/,
                                const Decision& decision, double reward) {
    on_learn(context, decision, reward);
}

void Policy::on_offer_scores(const Offer& offer, double* scores) {
    per_arm_.resize(n_arms());
    on_scores(offer.context, per_arm_.data());
    for (const Candidate& one : offer.candidates) *scores++ = per_arm_[one.arm];
}

void Policy::on_offer_probabilities(const Offer& offer, double* probabilities) {
    per_arm_.assign(n_arms(), 0.0);
    on_probabilities({offer.context, arms_of(offer)}, per_arm_.data());
    for (const Candidate& one : offer.candidates) *probabilities++ = per_arm_[one.arm];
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

void Policy::transfer(Archive& archive) {
    archive.section("policy", 1, [&](std::uint32_t /*version*/) {
        archive.value(identity_, 1, UINT32_MAX);
        archive.value(resets_, 0, INT64_MAX);
        for (std::uint64_t& reset : last_reset_) archive.value(reset, 0, resets_);
        on_transfer(archive);
    });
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
