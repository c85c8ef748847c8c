// Gives the changes that a policy reports their times, and their arms' names.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "neuralbandit/named/named_policy.hpp"

NEURALBANDIT_BEGIN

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

    void on_lesson(const NamedPolicy& named, double time, std::int64_t n_learnt) {
        latest_lesson_ = time;
        if (n_learnt % kLessonsBetweenLooks == 0) note(named);
    }

    void note(const NamedPolicy& named) { noted_ = changes(named); }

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
                changes.push_back({round, is_named ? named.arm_at(arm).name : "", latest_lesson_});
            }
        }
        return changes;
    }

    void transfer(Archive& archive) {
        archive.values(&latest_lesson_, 1);
        noted_.resize(archive.length(noted_.size(), INT32_MAX, sizeof(double)));
        for (Change& change : noted_) {
            archive.count(change.round);
            archive.text(change.arm);
            archive.values(&change.time, 1);
        }
    }

private:
    static constexpr std::int64_t kLessonsBetweenLooks = 256;

    bool has_changes_ = true;
    double latest_lesson_ = 0;
    std::vector<Change> noted_;
};

NEURALBANDIT_END
