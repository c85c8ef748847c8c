#pragma once

#include <cstdint>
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

}  // namespace neuralbandit
