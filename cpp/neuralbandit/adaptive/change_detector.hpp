// Keeps the odds that something has changed between the arms, by Bayes' rule (Shiryaev, 1963).
// Two kinds of change are watched for: that the arms have swapped their appeal, so that the chosen
// one is no better than a random pick, and that one arm has become much better or worse. What moves
// all arms alike fits neither. Rewards of the leader alone cannot tell a swap from a fall in the
// level, so the odds buy traffic for the other arms, which settles the matter either way.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "neuralbandit/adaptive/forecast.hpp"

namespace neuralbandit::adaptive {

class ChangeDetector {
public:
    void add_arm() { falls_.push_back(rises_.emplace_back(Suspicion{0, round_, round_})); }
    void restart(int arm);  // or kAllArms
    // Call with each alarm.
    void note(const Alarm& alarm);
    void drop_suspicions(std::int64_t quiet_rounds = 0);

    // Returns the share of traffic that it asks to have spread evenly, and writes one for each
    // candidate. Pending decisions may already hold the answer, so they lower both.
    double find_probing(Span<Candidate> candidates, double pending, float* shares) const;

    std::optional<Alarm> observe(const Comparison& comparison);
    // Whether what was set aside at the last alarm has since forecast clearly better.
    bool regrets_alarm() const { return regret_ > kUndoEvidence; }
    void forgive_alarm() { regret_ = 0; }

    void transfer(Archive& archive, std::uint32_t version);

private:
    struct Suspicion {
        double odds = 0;
        std::int64_t since = 0;    // when the change came, if it did
        std::int64_t updated = 0;  // the round up to which the odds are reckoned

        void transfer(Archive& archive, std::int64_t round);
    };

    double odds_of_rise(int arm, double hazard) const;
    double odds_of_return(int arm) const;
    double rise_hazard() const { return kRiseHazard * noise_ / static_cast<double>(rises_.size()); }
    double advance(Suspicion& suspicion, double odds) const;

    std::int64_t round_ = 0;
    Suspicion swap_;
    // The odds that the leaders would have added to a full suspicion. Once their rewards have used
    // that up they count against it, or it could stand for ever with the others all alike.
    double withheld_ = 1;
    Belief swapped_level_;     // the level, if they have swapped
    double level_before_ = 0;  // over the last few rewards, before it could follow a swap
    std::vector<Suspicion> rises_;
    std::vector<Suspicion> falls_;
    int fallen_ = kNoArm;  // the arm that had failed most at the last alarm
    std::int64_t fell_at_ = 0;
    std::uint8_t is_silent_ = 0;
    double noise_ = 0;   // the variance of a reward, which is the clock of a rise
    double regret_ = 0;  // in nats
};

}  // namespace neuralbandit::adaptive
