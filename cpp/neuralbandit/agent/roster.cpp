#include "neuralbandit/agent/roster.hpp"

#include <algorithm>

NEURALBANDIT_BEGIN

void Roster::put(int arm, const ArmTally& tally) {
    if (arm >= static_cast<int>(tallies_.size())) tallies_.resize(arm + 1);
    tallies_[arm] = tally;
    review(arm);
}

ArmTally* Roster::find(int arm, std::int64_t as_of) {
    return arm >= 0 && tallies_[arm].added <= as_of ? &tallies_[arm] : nullptr;
}

void Roster::review(int arm) {
    const ArmTally& tally = tallies_[arm];
    if (tally.added > 0 && tally.released < kTrialPlays &&
        tally.decisions - tally.released > kTrialPlays) {
        rationed_.insert(arm);
    } else if (rations()) {
        rationed_.erase(arm);
    }
}

void Roster::ration(std::vector<int>& arms, std::int64_t turn, int n_slots) const {
    const auto is_tried = [&](int arm) { return tallies_[arm].released >= kTrialPlays; };
    if (!rations() || std::none_of(arms.begin(), arms.end(), is_tried)) return;
    const std::uint64_t share = (std::uint64_t{1} << 32U) / arms.size();
    auto n_spare = static_cast<int>(arms.size()) - n_slots;
    const auto is_withheld = [&](int arm) {
        // Multiples of 2³² over the golden ratio spread evenly and have no rhythm.
        const std::uint32_t point = static_cast<std::uint32_t>(turn + arm) * 0x9E3779B1U;
        return !is_tried(arm) && point >= share && rationed_.count(arm) > 0 && n_spare-- > 0;
    };
    arms.erase(std::remove_if(arms.begin(), arms.end(), is_withheld), arms.end());
}

void Roster::transfer(Archive& archive, int n_arms) {
    tallies_.resize(n_arms);
    for (int arm = 0; arm < n_arms; ++arm) {
        tallies_[arm].transfer(archive);
        archive.count(tallies_[arm].added);
        archive.count(tallies_[arm].released);
        if (archive.loading()) review(arm);
    }
}

NEURALBANDIT_END
