// All that AdaptiveBandit has learnt, and what one outcome does to it.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/change_detector.hpp"
#include "neuralbandit/adaptive/forecaster.hpp"

namespace neuralbandit::adaptive {

struct Knowledge {
    static constexpr int kChangesKept = 1000;

    Forecaster forecaster;
    ChangeDetector detector;
    std::int64_t rounds = 0;
    std::vector<std::int64_t> changes;  // the latest reactions, each as a round and an arm
    // Means over the latest rounds: of whether another policy made the decision, and of that
    // times its probability.
    double logged_share = 0;
    double logged_probability = 0;

    Knowledge(int n_features, std::uint64_t seed) : forecaster(n_features, seed) {}

    void learn(Workspace& work, const Outcome& outcome) {
        ++rounds;
        const double memory = std::min(static_cast<double>(rounds), kLongestTime);
        const double is_logged = outcome.memo.edge ? 0 : 1;
        logged_share += (is_logged - logged_share) / memory;
        logged_probability += (is_logged * outcome.probability - logged_probability) / memory;

        const Comparison comparison = forecaster.learn(work, outcome);
        if (const auto alarm = detector.observe(comparison)) {
            forecaster.react(work, *alarm);
            detector.note(*alarm);
            detector.forgive_alarm();
            if (changes.size() == std::size_t{2} * kChangesKept)
                changes.erase(changes.begin(), changes.begin() + 2);
            changes.insert(changes.end(), {rounds, alarm->arm});
        } else if (detector.regrets_alarm() || comparison.alarm_is_explained) {
            forecaster.undo(work);
            detector.drop_suspicions();  // they were of the forecasts that are dropped
            detector.forgive_alarm();
        }
    }

    // How far the rounds were chosen by a policy that knew better than to pick at random.
    double imitation(int n_candidates) const {
        return std::max(logged_probability - logged_share / n_candidates, 0.0);
    }

    void transfer_changes(Archive& archive, int n_arms) {
        archive.resizable(changes, 2 * kChangesKept);
        archive.require(changes.size() % 2 == 0);
        for (std::size_t i = 0; i < changes.size(); i += 2) {
            archive.require(changes[i] >= 0 && changes[i] <= rounds && changes[i + 1] >= kAllArms &&
                            changes[i + 1] < n_arms);
        }
    }
};

}  // namespace neuralbandit::adaptive
