#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <vector>

#include "neuralbandit/base/context_list.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

// The caller's matrix of descriptions, read once, however often its rows are then offered.
class CandidateTable {
public:
    void read(const Rows& rows) {
        if (rows.n_features > kMaxDescriptionFeatures) {
            reject("a candidate can have at most ", kMaxDescriptionFeatures,
                   " features, but these have ", rows.n_features);
        }
        descriptions_.clear();
        editions_.clear();
        try {
            for (std::int64_t row = 0; row < rows.count; ++row) {
                const Context description = reader_.read(rows, row);
                descriptions_.add(description);
                editions_.push_back(hash_of(description));
            }
        } catch (const std::invalid_argument& error) {
            reject("in the candidates, ", error.what());
        }
    }

    int size() const { return descriptions_.size(); }
    Candidate candidate(int row, int arm) const {
        const Context description = descriptions_[row];
        return {arm, arm != kNoArm && description.size == 0 ? kAllZeros : description,
                editions_[row]};
    }

private:
    // An arm with an empty description is a plain one, so a row of zeros gets a negligible value.
    static constexpr int kLastFeature = kMaxDescriptionFeatures - 1;
    static constexpr double kNegligible = 0x1p-30;
    static constexpr float kRounded = kNegligible;
    static constexpr Context kAllZeros{1, &kLastFeature, &kRounded, &kNegligible};

    RowReader reader_;
    ContextList descriptions_;
    std::vector<std::uint64_t> editions_;
};

using GivenArms = std::optional<Span<std::int64_t>>;

// Checks what a caller offers by number. Each result lasts as long as this does.
class OfferReader {
public:
    // Without any given, all are.
    Arms available(const Policy& policy, GivenArms given) {
        if (!given) return policy.all_arms();
        if (given->size() == 0)
            reject("available is empty, but at least one arm must be available");
        sort(policy, *given);
        arms_.erase(std::unique(arms_.begin(), arms_.end()), arms_.end());
        return arms_;
    }

    Span<Candidate> plain(const Policy& policy, GivenArms given) {
        return policy.plain_candidates(available(policy, given), candidates_);
    }

    Span<Candidate> described(const Policy& policy, const Rows& descriptions, GivenArms arms) {
        CandidateTable& table = table_.emplace();
        table.read(descriptions);
        if (arms) sort(policy, *arms);
        if (arms && arms->size() != table.size()) {
            reject("arms must name one arm for each of the ", table.size(),
                   " candidates, but names ", arms->size());
        }
        const auto twice = std::adjacent_find(arms_.begin(), arms_.end());
        if (twice != arms_.end()) reject("arms names arm ", *twice, " twice");
        for (int row = 0; row < table.size(); ++row)
            candidates_.push_back(
                table.candidate(row, arms ? static_cast<int>((*arms)[row]) : kNoArm));
        return candidates_;
    }

private:
    void sort(const Policy& policy, Span<std::int64_t> given) {
        for (const std::int64_t arm : given) policy.check_arm(arm);
        arms_.assign(given.begin(), given.end());
        std::sort(arms_.begin(), arms_.end());
    }

    std::vector<int> arms_;
    std::vector<Candidate> candidates_;
    std::optional<CandidateTable> table_;  // making one allocates, which plain arms can do without
};

}  // namespace neuralbandit
