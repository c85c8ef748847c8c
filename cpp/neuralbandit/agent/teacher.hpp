// When and how decisions update the policy. All that it does follows from the calls below, so
// recovery repeats it exactly. Times are steady.
#pragma once

#include <cstdint>
#include <string>

#include "neuralbandit/agent/change_log.hpp"
#include "neuralbandit/agent/record.hpp"

NEURALBANDIT_BEGIN

class Teacher {
public:
    explicit Teacher(NamedPolicy& named) : changes(named.policy()), named_(&named) {}

    void replace_policy(NamedPolicy& named) { named_ = &named; }

    // A decision that may teach has been made, or `is_restored` from a checkpoint.
    void on_decision(const RecordPointer& /*record*/, bool /*is_restored*/) {}
    // Before the decision is settled by it, if it is final.
    void on_reward(const RecordPointer& /*record*/, double /*value*/, double /*now*/) {}
    // It will teach no more: it was dropped, erased or forgotten, or its arm is gone.
    void on_abandoned(const Record& /*record*/) {}
    void on_downtime(double /*start*/, double /*end*/) {}
    // Its last update. False if it taught nothing.
    bool on_release(Record& record);

    // Updates from decisions that are still pending.
    bool has_due(double /*now*/) const { return false; }
    void teach_due(double /*now*/) {}

    // What a decision earns if nothing is reported and no default was stated.
    double value_of_silence() const { return 0; }
    // For Option::pending. `arm` is kNoArm for a named candidate.
    float pending(int /*arm*/, const Name& /*name*/) const { return 0; }
    // A decision that has been drawn but not yet applied: on a worker, or earlier in a batch.
    void expect(const Record& /*record*/) {}
    void forget_expected() {}

    void transfer(Archive& archive, std::uint32_t version) { changes.transfer(archive, version); }

    ChangeLog changes;
    std::string refusal;  // why the policy first would not learn

private:
    bool update(const Record& record, double reward);

    NamedPolicy* named_;
    Features features_;  // scratch
    Decision decision_;
};

NEURALBANDIT_END
