// An agent's learner: it takes in events, closes windows, and teaches the policy. Serving and
// recovery change it through the same methods, so the same events give the same state.
//
// Each event follows an advance. A store records how far that had got, since it may stop short.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "neuralbandit/agent/backlog.hpp"
#include "neuralbandit/agent/change_log.hpp"
#include "neuralbandit/agent/history.hpp"
#include "neuralbandit/agent/roster.hpp"
#include "neuralbandit/agent/steady_clock.hpp"

NEURALBANDIT_BEGIN

struct Rules {
    double reward_window = 0;
    double default_reward = 0;
    double holdout = 0;
    double taught_share = 1;  // of lessons; less for a learner that cannot keep up
};

struct Counts : Tally {
    std::int64_t repeated = 0;
    std::int64_t late = 0;
    std::int64_t learnt = 0;
    std::int64_t dropped = 0;
    std::int64_t clipped = 0;
    std::int64_t held_out = 0;
    std::int64_t unrecorded = 0;
    std::int64_t skipped = 0;
};

struct Progress {
    std::int64_t number = 0;           // of the latest event
    std::int64_t expired_through = 0;  // the number of the latest decision to expire
    std::int64_t released = 0;         // decisions, in all
};

class Ledger {
public:
    // The policy's arms are taken to have been there from the start.
    Ledger(NamedPolicy& named, bool keeps_history);

    NamedPolicy& named() const { return *named_; }
    // It must have the same arms.
    void replace_policy(NamedPolicy& named) { named_ = &named; }
    // Differs once an arm has been added, described or removed.
    std::uint64_t arms_edition() const { return arms_edition_; }

    bool is_overdue(const Record& record, double time) const;
    // Whether advance() has something to do.
    bool is_behind(double time, std::int64_t through);
    // Closes the windows that have passed, up to the decision `through`, and teaches what is due.
    void advance(double time, int max_lessons, std::int64_t through = kMaxCount);
    // A negative `released` stands for all that are due.
    void advance_as_recorded(double time, std::int64_t expired_through, std::int64_t released);

    // Events.
    void add_decision(Record record);
    void add_reward(Record& record, double value);
    void add_part(Record& record, const std::string& part, double value);
    void add_arm(const Name& name, DescriptionPointer description);
    void describe_arm(int arm, DescriptionPointer description);
    void remove_arm(int arm);
    void add_other_event() { ++progress.number; }

    // Later visits are held to the lengths of its vectors.
    // The decision's reward if `value` were added to its parts, held to the range.
    double total_with(const Record& record, std::string_view part, double value) const;
    // The first pending decision that spent over half of its window in an outage, or 0.
    std::int64_t first_unwatched(double time, double seconds_down, double reward_window);
    // The flag is kErased or kForgotten. `numbers` are ascending.
    void exclude(Span<std::int64_t> numbers, Flag flag);

    // All but the policy and the history. Each held decision then needs the rest of its record.
    void transfer(Archive& archive);

    Rules rules;
    Progress progress;
    Counts counts;
    SteadyClock clock;
    Roster roster;
    Backlog backlog;
    ChangeLog change_log;
    std::optional<History> history;
    std::string refusal;  // why the policy first would not learn

private:
    void expire(Record& record);
    void settle(Record& record, double value, bool is_rewarded);
    void release();
    void teach(const Record& record);

    NamedPolicy* named_;
    std::uint64_t arms_edition_ = 1;
    Decision decision_;  // scratch
};

NEURALBANDIT_END
