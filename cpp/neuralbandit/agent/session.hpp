// One program's calls on an agent. It checks each call against the state, and turns it into facts.
// Here the facts are applied at once; a Worker posts them to the learner instead.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "neuralbandit/agent/chooser.hpp"
#include "neuralbandit/named/context_batch.hpp"

namespace neuralbandit {

struct ReportBatch {
    std::vector<Report> reports;
};

class Session {
public:
    // `key` signs ids, and `number` tells this session's from all others'.
    Session(const HashKey& key, std::uint64_t number) : number_(number), key_(key) {}
    virtual ~Session() = default;

    virtual void attach(Agent& agent);

    IdText text_of(const Id& id) const { return {id, key_}; }
    bool has_issued(std::string_view id) const { return text_of(IdText::read(id)).view() == id; }

    // A decision for each slot, valid until the next call.
    const std::vector<RecordPointer>& choose(const Visit& visit, double time);
    Verdict reward(const Report& report, double time);
    // All are checked before any counts, and judged before any window closes.
    std::vector<Verdict> reward_many(const std::vector<Report>& reports, double time);
    void change_arm(ArmChanged change, double time);
    // Makes it this program's list of arms, and the latest. False if it was that already.
    bool declare(Listed list, double time);
    void change_budget(Budgeted change, double time);
    Forecast forecast(const Visit& visit, Forecast::Wanted wanted, double time);
    virtual void emit(Fact fact, double time);

    // A batch is drawn row by row, and takes effect only when it is committed whole.
    // `offer` is used to hold each row.
    void begin_batch(const ContextBatch& rows, Visit& offer, double time);
    void draft_rows(const ContextBatch& rows, std::size_t start, std::size_t stop, Visit& offer,
                    double time);
    std::vector<RecordPointer> commit_batch(double time);
    void abandon_batch();

    Chooser chooser;
    double skew = 0;  // by which the caller's clock is ahead of the times given here

protected:
    Agent& agent() const { return *agent_; }
    virtual const OpenDecisions& open() const { return agent_->open; }
    virtual const Budgets& budgets() const { return agent_->budgets; }
    // Does a little of the learner's work, so that a lull's is spread over the calls that follow.
    virtual void advance(double time);
    // Of the decision that follows `n_drafts`: its serial number, and its turn for the hold-out.
    virtual std::pair<std::int64_t, std::int64_t> next_serial(std::int64_t n_drafts) const;
    virtual bool has_arm(const Name& name) const { return chooser.has_arm(name); }
    virtual void ignore(Ignored ignored, double time);

    const std::uint64_t number_;
    std::set<Name> arms_on_their_way_;  // that it has added, and its agent does not know yet

private:
    void check(const Report& report, double time) const;
    Judgement judge(const Report& report, double time) const;
    void commit(double time);
    void take_budgets(double time);
    void plan_batch(const ContextBatch& rows, Visit& offer, double time);
    void draft(const Visit& visit, double time, std::uint16_t flags);
    RecordPointer stuck(const Visit& visit, double time);
    double happened(const Report& report, double time) const;
    double lag_of(const Report& report, double time) const;
    void accept(const Report& report, Judgement judgement, double time);

    HashKey key_;
    Agent* agent_ = nullptr;
    std::vector<Decided> drafts_;
    std::vector<RecordPointer> chosen_;
    std::unordered_map<std::string, RecordPointer> batch_visitors_;
    std::vector<int> order_;  // in which a batch's rows are drawn, if not in their own
    std::uint64_t random_state_before_ = 0;
};

}  // namespace neuralbandit
