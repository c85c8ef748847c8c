// Descriptions as the models take them. An offer mostly repeats the last one, so each is encoded
// again only when it, or the scaling, has changed, and the models keep their work on it here.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/features/scaler.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit::adaptive {

// An arm without features is plain. A candidate that is no arm has at least the constant.
inline bool is_described(int arm, const Context& description) {
    return arm == kNoArm || description.size > 0;
}

constexpr int kDescriptionWidth = 64;

// What a model has made of a description, whatever the context. It holds for one version of that
// model's weights, and versions start at 1.
template <typename T>
struct Cached {
    T value{};
    std::int64_t version = 0;
};
using Units = std::array<float, kDescriptionWidth>;

// Both rows are empty for a plain arm, which has no work either.
struct EncodedDescription {
    SparseRow plain;         // for the linear model
    SparseRow with_knots{};  // for the network
    int n_unknown = 0;       // features that have no place yet
    Cached<double>* joint_variance = nullptr;
    Cached<Units>* units = nullptr;

    // One indicator beside the constant.
    bool is_name() const {
        return plain.size + n_unknown == 2 && plain.values[plain.size - 1] == 1;
    }
    // For a linear model other than the one whose work is kept.
    EncodedDescription uncached() const { return {plain, {}, n_unknown}; }
};

class DescriptionCache {
public:
    // `index` is the candidate's in its offer. The result lasts until the next call.
    EncodedDescription encode(const Candidate& candidate, int index, const Scaler& scaler) {
        if (!is_described(candidate.arm, candidate.description)) return {};
        const std::size_t home =
            candidate.edition == 0 ? 0 : 1 + (candidate.arm == kNoArm ? index : candidate.arm);
        if (home >= entries_.size()) entries_.resize(home + 1);
        Entry& entry = entries_[home];
        if (home == 0 || entry.edition != candidate.edition || entry.version != scaler.version()) {
            const RawFeatures raw = scaler.look_up(work_, candidate.description);
            entry.rows.clear();
            scaler.encode_plain(work_, raw, Scaler::kNow, entry.rows);
            scaler.encode_with_knots(work_, raw, Scaler::kNow, entry.rows);
            entry.n_unknown = candidate.description.size - raw.size;
            // An agent leaves out a name that it has not learnt, and nothing else may be there.
            if (candidate.arm == kNoArm && candidate.description.size == 0) entry.n_unknown = 1;
            entry.edition = candidate.edition;
            entry.version = scaler.version();
            entry.joint_variance.version = entry.units.version = 0;
        }
        return {entry.rows.row(0), entry.rows.row(1), entry.n_unknown, &entry.joint_variance,
                &entry.units};
    }

private:
    struct Entry {
        SparseBatch rows;
        int n_unknown = 0;
        std::uint64_t edition = 0;
        std::int64_t version = 0;
        Cached<double> joint_variance;
        Cached<Units> units;
    };

    std::vector<Entry> entries_;
    Scaler::Workspace work_;
};

}  // namespace neuralbandit::adaptive
