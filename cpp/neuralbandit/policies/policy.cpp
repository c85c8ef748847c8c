#include "neuralbandit/policies/policy.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>

#include "neuralbandit/base/time_slice.hpp"

namespace neuralbandit {

Policy::Policy(const Setup& setup)
    : random_(setup.seed, Purpose::kExploration),
      n_features_(setup.n_features),
      all_arms_(setup.n_arms),
      identity_(setup.identity),
      memory_limit_(setup.memory_limit),
      last_reset_(setup.n_arms) {
    std::iota(all_arms_.begin(), all_arms_.end(), 0);
    for (const int arm : all_arms_) every_arm_.push_back({arm, {}});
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

void Policy::require_descriptions() const {
    if (takes_descriptions()) return;
    reject("this policy knows arms only by name, and cannot use candidates or their features; ",
           "AdaptiveBandit, LinUCB and ContextualThompson can");
}

void Policy::check_candidate(int arm, const Context& description) const {
    if (arm == kNoArm || description.size > 0) require_descriptions();
    if (arm != kNoArm) check_arm(arm);
    if (description.size > 0 &&
        description.indices[description.size - 1] >= kMaxDescriptionFeatures) {
        reject("a candidate can have at most ", kMaxDescriptionFeatures, " features");
    }
}

void Policy::check_offer(const Offer& offer) const {
    if (offers_every_arm(offer)) return;
    for (const Candidate& one : offer.candidates) {
        check_candidate(one.arm, one.description);
        if (one.penalty != 0 && !takes_penalties()) {
            reject("this policy cannot weigh a cost against a reward; ",
                   "AdaptiveBandit, LinUCB and ContextualThompson can");
        }
    }
}

void Policy::check_feedback(Feedback feedback) const {
    const auto [reward, exposure] = feedback;
    if (!(reward >= 0 && reward <= 1)) {
        if (!std::isfinite(reward)) reject("reward must be a finite number, but is ", reward);
        if (!takes_any_reward()) {
            reject("reward must be in [0, 1], but is ", reward,
                   "; scale it, or use AdaptiveBandit, which takes any reward");
        }
    }
    if (exposure != 1 && !learns_early()) reject("this policy learns only from whole outcomes");
}

Span<Candidate> Policy::plain_candidates(Arms arms, std::vector<Candidate>& storage) const {
    if (arms.size() == n_arms()) return every_arm_;
    storage.clear();
    for (const int arm : arms) storage.push_back({arm, {}});
    return storage;
}

void Policy::rank(const Offer& offer, int n_slots, Decision* decisions) {
    check_offer(offer);
    for (int slot = 0; slot < n_slots; ++slot) {
        Decision& decision = decisions[slot];
        decision.probability = 1;
        decision.memo.clear();
        decision.identity = identity_;
        decision.resets = resets_;
        decision.number = offer.number == 0 ? 0 : offer.number + slot;
        decision.position = slot;
    }
    on_rank(offer, n_slots, decisions);
    for (int slot = 0; slot < n_slots; ++slot) {
        Decision& decision = decisions[slot];
        decision.arm = offer.candidates[decision.candidate].arm;
        decision.probability = std::min(decision.probability, 1.0);  // sums can round to just above
    }
}

void Policy::learn(const Context& context, const Context& description, const Decision& decision,
                   Feedback feedback) {
    check_candidate(decision.arm, description);
    check_feedback(feedback);
    if (!(decision.probability > 0 && decision.probability <= 1)) {
        reject("a decision's probability must be in (0, 1], but is ", decision.probability);
    }
    if (decision.position < 0 || decision.position >= kMaxSlots) {
        reject("a position must be from 0 to ", kMaxSlots - 1, ", but is ", decision.position);
    }
    if (decision.identity != identity_) {
        const Decision bare{decision.arm,
                            decision.probability,
                            {},
                            0,
                            resets_,
                            decision.number,
                            decision.candidate,
                            decision.position,
                            decision.ordinal};
        on_learn(context, description, bare, feedback);
    } else if (decision.arm == kNoArm || !was_reset_since(decision, decision.arm)) {
        on_learn(context, description, decision, feedback);
    }
}

void Policy::scores(const Offer& offer, double* scores) {
    check_offer(offer);
    on_scores(offer, scores);
}

void Policy::probabilities(const Offer& offer, double* probabilities) {
    check_offer(offer);
    on_probabilities(offer, probabilities);
    for (int i = 0; i < offer.candidates.size(); ++i)
        probabilities[i] = std::min(probabilities[i], 1.0);
}

void Policy::intervals(const Offer& offer, double* low, double* high) {
    check_offer(offer);
    on_intervals(offer, low, high);
}

void Policy::on_intervals(const Offer& /*offer*/, double* /*low*/, double* /*high*/) {
    reject("this policy gives no intervals for its rewards; AdaptiveBandit does");
}

std::int64_t Policy::evaluate(Measure measure, const Rows& rows, std::int64_t first, Arms available,
                              double* values) {
    constexpr std::int64_t kRowsAtOnce = 512;
    const bool is_score = measure == Measure::kScore;
    RowReader reader;
    const TimeSlice slice;
    do {
        const Rows some = rows.slice(first, std::min(kRowsAtOnce, rows.count - first));
        double* const begin = values + first * n_arms();
        double* const end = std::fill_n(begin, some.count * n_arms(), 0.0);
        for (std::int64_t i = 0; i < some.count; ++i) reader.read(rows, first++);  // checks it
        on_rows(measure, some, is_score ? all_arms() : available, begin);
        for (double* at = begin; !is_score && at != end; ++at) *at = std::min(*at, 1.0);
    } while (first < rows.count && !slice.is_over());
    return first;
}

void Policy::on_rows(Measure measure, const Rows& rows, Arms available, double* values) {
    RowReader reader;
    std::vector<Candidate> storage;
    const Span<Candidate> candidates = plain_candidates(available, storage);
    std::vector<double> offered(available.size());
    const auto hook = measure == Measure::kScore ? &Policy::on_scores : &Policy::on_probabilities;
    for (std::int64_t row = 0; row < rows.count; ++row, values += n_arms()) {
        (this->*hook)({reader.read(rows, row), candidates}, offered.data());
        for (int i = 0; i < available.size(); ++i) values[available[i]] = offered[i];
    }
}

void Policy::require_room_for_arms(int count) const {
    if (n_arms() + count > kMaxArms) reject("there can be at most 100,000 arms");
    if (count > 0) check_size(n_arms() + count);
}

int Policy::add_arm() {
    require_room_for_arms(1);
    on_add_arm();
    last_reset_.push_back(0);
    every_arm_.push_back({n_arms(), {}});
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

}  // namespace neuralbandit
