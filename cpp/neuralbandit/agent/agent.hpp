// An agent is one state machine. A live call, a recovery and a worker's message all change it
// through apply(); memory, a journal and a shared store differ only in the Recorder that keeps the
// events, and in who applies them.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "neuralbandit/agent/backlog.hpp"
#include "neuralbandit/agent/budgets.hpp"
#include "neuralbandit/agent/open_decisions.hpp"
#include "neuralbandit/agent/report_lag.hpp"
#include "neuralbandit/agent/roster.hpp"
#include "neuralbandit/agent/steady_clock.hpp"
#include "neuralbandit/agent/teacher.hpp"

namespace neuralbandit {

// The settings that the core acts on. _serving/settings.py checks them, and has their defaults.
struct Rules {
    double reward_window = 0;
    double default_reward = 0;
    Silence silence = Silence::kUnstated;
    double holdout = 0;
    double sticky = 0;
    bool expires_while_down = false;
    double taught_share = 1;  // of decisions; less for a learner that cannot keep up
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
    std::int64_t rejected = 0;
};

class Agent {
public:
    explicit Agent(NamedPolicy& named) : teacher(named), named_(&named) {}

    NamedPolicy& named() const { return *named_; }
    // It must have the same arms.
    void replace_policy(NamedPolicy& named);
    // Until this is called, as in a recovery, nothing is recorded.
    void record_to(Recorder& recorder) { recorder_ = &recorder; }

    void apply(Event& event);
    // Makes the next event of a fact, and applies it.
    void record(Fact fact, double time);

    // Whether there are windows to close or updates to make.
    bool is_behind(double time) const;
    // Closes windows and teaches, as far as `effort` updates allow.
    void advance(double time, int effort);
    // The two halves of that, for a learner that must first shut the windows in its store.
    std::vector<std::int64_t> overdue(double time, std::size_t limit) const;
    void advance(double time, const std::vector<std::int64_t>& closing, int effort);
    // Records how far an advance got, if no event has since.
    void record_progress();

    // For a reward whose decision is no longer open.
    Verdict why_gone(const Id& id) const;
    // These decisions, which are ascending, teach no more. The flag is kErased or kForgotten.
    void exclude(Span<std::int64_t> numbers, Flag flag);

    // Held decisions are those that are open or unreleased. These are ascending, and a visitor's if
    // one is given.
    std::vector<std::int64_t> held(std::string_view visitor) const;
    std::int64_t oldest_held() const;
    // A snapshot has no backlog, and keeps only this of it.
    Unreleased unreleased() const { return is_snapshot ? published_ : backlog.unreleased(); }

    // All but the policy and its names. A checkpoint leaves out what a decision's row holds, so
    // restore() must then be given each held decision, in order.
    void transfer(Archive& archive);
    void restore(const RecordPointer& record);
    std::int64_t first_unrestored() const { return restoring_.empty() ? 0 : restoring_[0]->number; }
    // Outside any event: only for checkpoints of version 1, which left settings to their header.
    void configure(const Settings& changes);

    // Change these only through the methods above.
    Progress progress;
    Settings settings;
    Rules rules;
    Counts counts;
    SteadyClock clock;
    Roster roster;
    OpenDecisions open;
    Backlog backlog;
    Teacher teacher;
    Budgets budgets;
    std::vector<std::pair<std::int64_t, double>> former_holdouts;  // each until an event
    bool is_snapshot = false;

private:
    void on(Decided& decided);
    void on(Rewarded& reward);
    void on(const Ignored& ignored);
    void on(const ArmChanged& change);
    void on(const Listed& list);
    void on(const Configured& configured);
    void on(const Interrupted& interruption);
    void on(const Closed& closed);
    void on(const Flushed& flushed);
    void on(const Budgeted& change) { budgets.apply(change, progress.number + 1, progress.time); }
    void on(const Tick& /*tick*/) {}

    template <typename Visit>
    void each_held(const Visit& visit) const {
        open.each(visit);
        backlog.each([&](const RecordPointer& record) {
            if (!record->is_open) visit(record);
        });
        for (const RecordPointer& record : restoring_) visit(record);
    }
    bool may_teach(const Record& record);
    bool is_skipped(const Record& record) const;
    void hold(const RecordPointer& record);
    void close(const RecordPointer& record);
    void settle(const RecordPointer& record, double sum, bool is_rewarded);
    bool has_due() const { return backlog.has_due() || teacher.has_due(clock.now()); }
    void update();
    void release();
    template <typename FirstOf>
    void drop(const FirstOf& first_of);
    void drop_from(std::int64_t first);
    void transfer_held(Archive& archive, std::uint32_t version);

    static inline Recorder no_recorder_;

    NamedPolicy* named_;
    Recorder* recorder_ = &no_recorder_;
    bool is_ahead_ = false;  // of the latest event
    ReportLag lag_;
    Unreleased published_;
    double flushed_at_ = std::numeric_limits<double>::lowest();
    // By worker: the last of its decisions to expire. It tells a late reward from a repeat.
    std::map<std::uint64_t, std::pair<std::int64_t, std::int64_t>> expired_;  // number, serial
    std::deque<RecordPointer> restoring_;
};

}  // namespace neuralbandit
