// All that can happen to an agent. The same events, in the same order, give the same state.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "neuralbandit/agent/record.hpp"

namespace neuralbandit {

// How far the agent had got. Closing windows and teaching need no events of their own, since each
// event starts with this.
struct Progress {
    std::int64_t number = 0;  // of the event
    double time = 0;
    std::int64_t closed_through = 0;  // no decision up to this number is still open
    std::int64_t updates = 0;         // in all; in rows of version 1, -1 for all that were due
};

// What becomes of a reward.
enum class Verdict : std::uint8_t {
    kCounted,
    kRepeated,
    kLate,
    kUnmatched,  // the visitor had no decision
    kGone,       // repeated or late; only the learner can tell which
    kAmbiguous,  // the visitor's decision was a ranking, and no arm was named; never stored
};

// One slot of a request.
struct Decided {
    RecordPointer record;
    DescriptionPointer description;  // the arm's
    DescriptionPointer overlay;      // what came with the request
    std::int64_t random_state = 0;   // the policy's, afterwards
};

struct Rewarded {
    std::int64_t decision = 0;  // its number
    double value = 0;
    std::string part;  // empty for a final reward
    double lag = -1;   // how long before being reported it happened, if that is known
    double total = 0;  // the decision's reward with it; applying it fills this in
    Id id;             // in a worker's message, in place of the number
};

struct Ignored {
    Verdict why = Verdict::kLate;
    Id id;  // if it is kGone
    double lag = -1;
};

struct ArmChanged {
    enum class Kind : std::uint8_t { kAdded, kDescribed, kRemoved };

    Kind kind = Kind::kAdded;
    Name name;
    DescriptionPointer description;
};

// A program started with this list of arms.
struct Listed {
    std::vector<Name> names;
    std::vector<DescriptionPointer> descriptions;
};

using Settings = std::map<std::string, double, std::less<>>;

struct Configured {
    Settings changes;
    std::int64_t first_dropped = 0;  // before version 3, a restart also recorded its downtime
};

struct BudgetTerms {
    std::map<Name, double> costs;
    double limit = 0;  // in all for a period, or else on average for a decision
    double every = 0;  // seconds in a period; 0 for a mean
};

struct Budgeted {
    // A price is given by a batch or a worker, which knows better than the learner what it did.
    enum class Kind : std::uint8_t { kSet, kRemoved, kPriced };

    Kind kind = Kind::kSet;
    std::string name;
    BudgetTerms terms;
    double level = 0;  // of the price
};

// Rewards could have been refused from `start` to `end`, or something went unrecorded.
struct Interrupted {
    double start = 0;
    double end = 0;
    std::int64_t unrecorded = 0;     // choices
    std::int64_t rejected = 0;       // messages
    std::vector<Id> in_doubt;        // unrecorded choices that may have been stored after all
    std::int64_t first_dropped = 0;  // before version 3, in place of the span
};

// The windows that closed before those of older decisions.
struct Closed {
    std::vector<std::int64_t> decisions;
};

// The rewards of earlier batches are in.
struct Flushed {};

// The agent was up, and had got this far.
struct Tick {};

using Fact = std::variant<Tick, Decided, Rewarded, Ignored, ArmChanged, Listed, Configured,
                          Interrupted, Closed, Flushed, Budgeted>;

struct Event {
    Progress at;
    Fact fact;
};

// In a row's list of columns, a string is text unless it is tagged as one of these.
struct AsBlob {};
struct AsName {};

// An arm, from an event on. A log finds from these rows what was on offer.
struct ArmVersion {
    std::int64_t number = 0;
    Name name;
    std::int64_t description = 0, in_service = 0;
    Json text;  // of the description, unless the row was read from a store

    template <typename Column>
    void each(const Column& column) {
        column("number", number);
        column("name", name, AsName{});
        column("description", description);
        column("in_service", in_service);
    }
};

// Where an agent's events are kept, with what follows from them. This one keeps nothing.
class Recorder {
public:
    virtual ~Recorder() = default;

    virtual void on_event(const Event& /*event*/) {}
    virtual void on_arm(const ArmVersion& /*version*/) {}
    virtual void on_mark(std::int64_t /*decision*/, Flag /*flag*/) {}
    virtual void on_release(const RecordPointer& /*record*/) {}
    // It was settled, and is now no longer open.
    virtual void on_leave(const Record& /*record*/) {}
};

}  // namespace neuralbandit
