// What each arm in service has earned, by the policy's index, and which arms are rationed.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "neuralbandit/base/archive.hpp"

NEURALBANDIT_BEGIN

struct Tally {
    std::int64_t decisions = 0;
    std::int64_t rewarded = 0;
    std::int64_t expired = 0;
    double total_reward = 0;

    void transfer(Archive& archive) {
        for (std::int64_t* count : {&decisions, &rewarded, &expired}) archive.count(*count);
        archive.values(&total_reward, 1);
    }
};

struct ArmTally : Tally {
    std::int64_t added = kMaxCount;  // the number of that event; kMaxCount once removed
    std::int64_t released = 0;       // of its decisions, for learning
};

class Roster {
public:
    // A policy that is hopeful about a new arm plays it until results come in, which takes a
    // window. So once this many of its plays wait, the arm is rationed until as many are released.
    static constexpr std::int64_t kTrialPlays = 1000;

    const ArmTally& operator[](int arm) const { return tallies_[arm]; }
    void put(int arm, const ArmTally& tally);
    void remove(int arm) { put(arm, {}); }
    // Null if the arm has been removed since that event, even if its index is in use again.
    ArmTally* find(int arm, std::int64_t as_of);
    // To be called when one of its decisions is made or released.
    void review(int arm);

    bool rations() const { return !rationed_.empty(); }
    // Leaves each rationed arm in an equal share of the offers that have a tried arm too.
    void ration(std::vector<int>& arms, std::int64_t turn, int n_slots) const;

    void transfer(Archive& archive, int n_arms);

private:
    std::vector<ArmTally> tallies_;
    std::set<int> rationed_;
};

NEURALBANDIT_END
