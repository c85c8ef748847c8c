// Gives the changes that a policy reports their times, and their arms' names.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "neuralbandit/agent/transfer.hpp"
#include "neuralbandit/named/named_policy.hpp"

namespace neuralbandit {

class ChangeLog {
public:
    struct Change {
        std::int64_t round = 0;
        Name arm;         // empty if the policy named none
        double time = 0;  // of a decision that was learnt from at about that round
    };

    explicit ChangeLog(const Policy& policy) {
        try {
            policy.inspect("changes");
        } catch (const std::invalid_argument&) {
            has_changes_ = false;
        }
    }

    void on_update(const NamedPolicy& named, double time) {
        latest_update_ = time;
        if (++n_updates_ % kUpdatesBetweenLooks == 0) note(named);
    }

    void note(const NamedPolicy& named) {
        std::vector<Change> all = changes(named);
        n_changes_ = count(all);
        noted_ = std::move(all);
    }

    const std::vector<Change>& noted() const { return noted_; }

    // Over its whole life, where `latest` is from changes().
    std::int64_t count(const std::vector<Change>& latest) const {
        const std::int64_t last = noted_.empty() ? -1 : noted_.back().round;
        return n_changes_ + std::count_if(latest.begin(), latest.end(),
                                          [&](const Change& one) { return one.round > last; });
    }

    std::vector<Change> changes(const NamedPolicy& named) const {
        std::vector<Change> changes;
        if (!has_changes_) return changes;
        const std::vector<double> reported = named.policy().inspect("changes");
        auto noted = noted_.begin();
        for (std::size_t i = 0; i + 1 < reported.size(); i += 2) {
            const auto round = static_cast<std::int64_t>(reported[i]);
            const auto arm = static_cast<int>(reported[i + 1]);
            while (noted != noted_.end() && noted->round < round) ++noted;
            if (noted != noted_.end() && noted->round == round) {
                changes.push_back(*noted++);
            } else {
                const bool is_named = arm >= 0 && arm < named.n_indices();
                changes.push_back({round, is_named ? named.arm_at(arm).name : "", latest_update_});
            }
        }
        return changes;
    }

    void transfer(Archive& archive, std::uint32_t version) {
        archive.values(&latest_update_, 1);
        noted_.resize(archive.length(noted_.size(), INT32_MAX, sizeof(double)));
        for (Change& change : noted_) transfer_all(archive, change.round, change.arm, change.time);
        if (version == 1) n_changes_ = static_cast<std::int64_t>(noted_.size());
        if (version == 1) return;
        archive.count(n_updates_);
        archive.count(n_changes_);
    }

private:
    static constexpr std::int64_t kUpdatesBetweenLooks = 256;

    bool has_changes_ = true;
    double latest_update_ = 0;
    std::int64_t n_updates_ = 0;
    std::int64_t n_changes_ = 0;
    std::vector<Change> noted_;
};

}  // namespace neuralbandit
