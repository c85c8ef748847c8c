// An agent's arms: how each came to be there, and what it has earned, by the policy's index.
//
// An arm is in service if it was added by a call, or is in the latest list that a program started
// with. One that has left the list keeps what was learnt of it, in case it returns.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "neuralbandit/agent/events.hpp"
#include "neuralbandit/named/named_policy.hpp"

namespace neuralbandit {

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

struct ArmState : Tally {
    std::int64_t since = kMaxCount;  // the number of the event that made it; kMaxCount if removed
    std::uint8_t is_added = 0;
    std::uint8_t is_listed = 0;

    bool is_in_service() const { return is_added != 0 || is_listed != 0; }
};

class Roster {
public:
    const ArmState& operator[](int arm) const { return arms_[arm]; }
    // Null if the arm has been removed since that event, even if its index is in use again.
    ArmState* find(int arm, std::int64_t as_of);
    // Differs once an arm has changed.
    std::int64_t edition() const { return edition_; }

    // A change that another worker's has overtaken does what is left of it.
    void apply(const ArmChanged& change, std::int64_t number, NamedPolicy& named, Recorder& to);
    // Refuses a list that could not be applied whole.
    void check(const Listed& list, const NamedPolicy& named) const;
    void apply(const Listed& list, std::int64_t number, NamedPolicy& named, Recorder& to);
    // Whether applying it would change anything.
    bool is_news(const Listed& list, const NamedPolicy& named) const;

    void transfer(Archive& archive, std::uint32_t version, int n_arms);
    // Version 1 left these to its header.
    void set_ever_listed(std::map<Name, std::int64_t> names) { ever_listed_ = std::move(names); }

private:
    int create(const Name& name, const DescriptionPointer& description, std::int64_t number,
               NamedPolicy& named);
    bool is_new(const Name& name, const NamedPolicy& named) const;
    bool is_edited(const Name& name, const DescriptionPointer& description) const;
    void report(const NamedArm& arm, std::int64_t number, Recorder& to);

    std::vector<ArmState> arms_;
    // With the id of the description that each was last listed with. One that is here but is no arm
    // was removed, and no list brings it back.
    std::map<Name, std::int64_t> ever_listed_;
    std::int64_t edition_ = 0;
};

}  // namespace neuralbandit
