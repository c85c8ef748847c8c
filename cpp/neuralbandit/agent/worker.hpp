// A session on a snapshot. Its facts go into messages for the learner, and what must be settled at
// once between workers goes into claims: rows that the store changes only if nobody else has since
// they were read. Each open decision has one, so that a worker can ask the same rule as the learner
// whether a reward counts. A sticky visitor has one too, so that two requests make one decision.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "neuralbandit/agent/reservations.hpp"
#include "neuralbandit/agent/rows.hpp"
#include "neuralbandit/agent/session.hpp"

namespace neuralbandit {

struct Claim {
    std::int64_t key = 0;
    std::int64_t visitor = 0;  // the key of a decision's visitor, by which it is found too
    std::int64_t version = 0;
    std::string value;  // a decision's, or a budget's pool; empty for any other claim

    template <typename Column>
    void each(const Column& column) {
        column("key", key);
        column("visitor", visitor);
        column("version", version);
        column("value", value, AsBlob{});
    }
};

// 0 for nobody.
std::int64_t key_of_visitor(std::string_view visitor, const FeatureHasher& hasher);
// Of all its open decisions, for an agent that is about to be shared.
std::vector<Claim> open_claims(const Agent& agent);

// The claims to delete so that these open decisions take no more rewards.
std::vector<std::int64_t> claims_of(const std::vector<std::int64_t>& numbers, const Agent& agent);

// To be committed whole, and only if the claims that it replaces are still as they were read.
struct Post {
    std::vector<std::string> messages;
    std::vector<std::int64_t> replaced_keys, replaced_versions;
    std::vector<Claim> claims;
    std::int64_t version = 0;  // of those
};

// A message is a run of rows, each after its tag.
enum class RowTag : std::uint8_t { kText, kDecision, kEvent };

class Worker final : public Session {
public:
    // Its version changes with each change of arms, so a worker knows whether it has seen them all.
    static constexpr std::int64_t kArmsKey = 1;

    Worker(const HashKey& key, std::uint64_t number);

    // What the store must be asked for before these calls: keys, and visitors.
    struct Wanted {
        std::vector<std::int64_t> keys, visitors;
        double n_slots = 0;
        bool is_batch = false, is_large = false;
    };
    void want(const Visit& visit, Wanted& wanted);
    void want(const ContextBatch& rows, Wanted& wanted);
    void want(const Id& id, const std::string& visitor, Wanted& wanted);  // for a reward
    void want_funds(double time, Wanted& wanted);                         // last

    // Starts a post. Calls follow, and then finish().
    void begin(const std::vector<Claim>& claims);
    Post finish();
    void confirm() { reservations_.confirm(); }  // that it was committed
    // After a post that was not committed.
    void resend_texts() { outbox_.resend_texts(); }

    // The latest post may or may not have been committed. Until the outage ends, choices are only
    // counted, and get ids that no reward will find.
    void begin_outage();
    // Emits all that went unrecorded, and the span in which rewards were refused.
    void report_outage(double start, double end);
    void end_outage() { outage_.reset(); }
    std::int64_t n_unrecorded() const { return outage_ ? outage_->unrecorded : 0; }

    void attach(Agent& agent) override;
    void emit(Fact fact, double time) override;

    // Of its own changes of arms, those that its snapshot may lack: whether the arm is then there.
    std::map<Name, bool> own_arm_changes;
    void note_arm(const Name& name, bool is_there);  // once the change has been committed

private:
    const OpenDecisions& open() const override { return loaded_; }
    const Budgets& budgets() const override { return reservations_.budgets; }
    void advance(double /*time*/) override {}
    std::pair<std::int64_t, std::int64_t> next_serial(std::int64_t n_drafts) const override;
    bool has_arm(const Name& name) const override;
    void ignore(Ignored ignored, double time) override { emit(ignored, time); }
    std::int64_t remember(const std::string& visitor);
    void want_sticky(const std::string& visitor, Wanted& wanted);
    void note(Decided& decided, double time);
    void note(Rewarded& reward);
    void write(const Event& event);

    std::int64_t n_served_ = 0;
    Random versions_;
    Outbox outbox_;
    std::optional<Interrupted> outage_;
    Reservations reservations_;
    std::int64_t priced_at_ = 0;  // n_served_, when it last told the learner its prices

    // Of the post under way.
    OpenDecisions loaded_;
    std::int64_t n_loaded_ = 0;
    std::unordered_map<std::int64_t, std::string> visitors_;  // by key; a claim has only that
    std::unordered_map<std::int64_t, Claim> read_;            // by key
    std::map<std::int64_t, RecordPointer> changed_;  // by key; null for a claim with no value
    std::int64_t n_made_ = 0;
    bool is_large_ = false;
    std::vector<std::string> messages_;
};

}  // namespace neuralbandit
