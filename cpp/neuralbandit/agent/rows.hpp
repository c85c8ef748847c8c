// Events as the rows of a store's tables, which are also what workers' messages are made of. Each
// row lists its columns once, in each(); names, checksums and bytes all follow from that list.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <unordered_set>

#include "neuralbandit/agent/events.hpp"
#include "neuralbandit/agent/transfer.hpp"
#include "neuralbandit/base/json_parser.hpp"
#include "neuralbandit/named/named_policy.hpp"
#include "neuralbandit/named/recent.hpp"

namespace neuralbandit {

template <typename Column>
void each_column(Progress& at, const Column& column) {
    column("number", at.number);
    column("time", at.time);
    column("expired_through", at.closed_through);
    column("released", at.updates);
}

struct DecisionRow {
    Progress at;
    std::string id, arm, context, memo, visitor;
    double probability = 0, default_reward = 0, reward_window = 0;
    std::int64_t random_state = 0, position = 0, flags = 0;
    std::int64_t offer = 0, arms_as_of = 0, description = 0, overlay = 0;

    template <typename Column>
    void each(const Column& column) {
        each_column(at, column);
        column("id", id);
        column("arm", arm, AsName{});
        column("probability", probability);
        column("context", context);
        column("default_reward", default_reward);
        column("memo", memo, AsBlob{});
        column("random_state", random_state);
        column("position", position);
        column("flags", flags);
        column("offer", offer);
        column("arms_as_of", arms_as_of);
        column("description", description);
        column("overlay", overlay);
        column("visitor", visitor);
        column("reward_window", reward_window);
    }
};

struct EventRow {
    Progress at;
    std::string kind, detail;
    std::int64_t description = 0, decision = 0;
    double given = 0, reward = 0, lag = -1;

    template <typename Column>
    void each(const Column& column) {
        each_column(at, column);
        column("kind", kind);
        column("detail", detail);
        column("description", description);
        column("decision", decision);
        column("given", given);
        column("reward", reward);
        column("lag", lag);
    }
};

struct MarkRow {
    std::int64_t decision = 0, flag = 0;

    template <typename Column>
    void each(const Column& column) {
        column("decision", decision);
        column("flag", flag);
    }
};

// A description, or an offer: its names, and the ids of their overlays. It is written again in each
// period in which it is used, so pruning needs no search for the decisions that refer to it.
struct TextRow {
    std::int64_t id = 0;
    double used_until = 0;
    std::string text, overlays;

    template <typename Column>
    void each(const Column& column) {
        column("id", id);
        column("used_until", used_until);
        column("text", text);
        column("overlays", overlays);
    }
};

inline std::uint64_t bits_of(const std::string& text) { return keyed_hash({}, text); }
inline std::uint64_t bits_of(std::int64_t number) { return number; }
std::uint64_t bits_of(double number);

// Never 0, which the rows of earlier versions have.
template <typename Row>
std::int64_t checksum_of(Row& row) {
    std::uint64_t sum = 0;
    row.each([&](const char* /*name*/, auto& value, auto... /*tag*/) {
        sum = scramble(sum + 1 + bits_of(value));
    });
    return static_cast<std::int64_t>(sum >> 1U | 1U);
}

template <typename Row>
void transfer_row(Archive& archive, Row& row) {
    row.each([&](const char* /*name*/, auto& value, auto... /*tag*/) {
        transfer_value(archive, value);
    });
}

// Each takes all that tells who the visitor was, and leaves text of the same length, so that SQLite
// moves no row and leaves no copy behind.
void blank(DecisionRow& row);
void blank(EventRow& row);
template <typename Row>
void blank(Row& /*row*/) {}

Name name_in(const JsonValue& json);
// As its column holds them.
std::string overlay_ids(const OfferText& offer);

// The rows that are still to be written.
class Outbox final : public Recorder {
public:
    void on_event(const Event& event) override;
    void on_arm(const ArmVersion& version) override { versions.push_back(version); }
    void on_mark(std::int64_t decision, Flag flag) override { marks.push_back({decision, flag}); }
    void on_leave(const Record& record) override;
    // After a write that may have been lost.
    void resend_texts() { sent_.clear(); }

    HashKey key{};  // signs ids
    bool has_claims = false;
    std::deque<DecisionRow> decisions;
    std::deque<EventRow> events;
    std::deque<MarkRow> marks;
    std::deque<ArmVersion> versions;
    std::map<std::int64_t, TextRow> texts;
    std::vector<std::int64_t> spent_claims;  // of workers' decisions that are no longer open

private:
    void write(const Progress& at, const Decided& decided);
    std::int64_t refer_to(const DescriptionPointer& description);
    void send(std::int64_t id, const std::string& text, std::string overlays = "");

    std::unordered_set<std::int64_t> sent_;  // in this period
    double period_start_ = kNever;
};

// Looks in the store.
using FindText = std::function<std::string(std::int64_t id)>;

// The same row always gives the same fact. A fact that is damaged is refused.
class EventReader {
public:
    EventReader(const FeatureHasher& hasher, FindText find_text)
        : hasher_(hasher), find_text_(std::move(find_text)) {}

    // All that a log needs. Slots must come in order.
    RecordPointer record_of(const DecisionRow& row);
    Event read(const DecisionRow& row);
    Event read(const EventRow& row);

private:
    DescriptionPointer description(std::int64_t id);

    FeatureHasher hasher_;
    FindText find_text_;
    Recent<Description> descriptions_{std::size_t{16} << 20U};
    Recent<OfferText> offers_{std::size_t{1} << 20U};
    RecordPointer latest_;
};

// Finds what a decision that was read played, among the arms as they now are.
void find_arm(Decided& decided, const NamedPolicy& named);

}  // namespace neuralbandit
