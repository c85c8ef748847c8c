// Decisions between being made and being learnt from.
//
// Clicks arrive early and non-clicks late, so learning from each as it arrives would show the
// policy a world of clicks. Instead, decisions are released in the order in which they were made:
// the policy sees the stream that it would have seen with no delay, only later.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "neuralbandit/agent/record.hpp"
#include "neuralbandit/base/archive.hpp"

NEURALBANDIT_BEGIN

class Backlog {
public:
    // In the order of their numbers.
    void add(Record record);
    Record* find(std::int64_t number);
    // The oldest without a reward, or null.
    Record* oldest_pending();
    // The record may be gone afterwards.
    void settle(Record& record, double reward);

    bool has_due() const;
    // Only if has_due().
    Record release();

    // Drops the unreleased decisions from this one on, rewarded or not, and counts them.
    std::int64_t drop_from(std::int64_t number);
    std::vector<std::int64_t> droppable_from(std::int64_t number) const;

    // The unreleased decisions are those from first_queued() on, and the overtaken ones.
    std::int64_t first_queued() const;
    std::vector<std::int64_t> overtaken() const;
    // kMaxCount if it is empty.
    std::int64_t oldest() const;

    template <typename Visit>
    void each(const Visit& visit) {
        for (auto& [number, record] : due_) visit(record);
        for (auto& [number, record] : aside_) visit(record);
        // The records are scattered, and waiting for each in turn would take most of the time.
        constexpr std::size_t kAhead = 24;
        auto ahead = queue_.begin() + std::min(kAhead, queue_.size());
        for (Record& record : queue_) {
            if (ahead != queue_.end()) {
                __builtin_prefetch(&ahead->number);
                __builtin_prefetch(&(ahead++)->id);
            }
            visit(record);
        }
    }

    // The pending decisions for which `holds`, which must hold for the older ones if for any.
    template <typename Holds, typename Visit>
    void each_pending_while(const Holds& holds, const Visit& visit) const {
        for (auto at = aside_.begin(); at != aside_.end() && holds(at->second); ++at)
            visit(at->second);
        for (auto at = queue_.begin() + n_settled_first_; at != queue_.end() && holds(*at); ++at) {
            if (!at->is_settled) visit(*at);
        }
    }

    // Leaves out what each decision's row holds.
    void transfer(Archive& archive);

private:
    std::deque<Record> queue_;
    std::size_t n_settled_first_ = 0;       // at least this many at its front have rewards
    std::size_t n_blocking_ = 0;            // queued, and without a reward
    std::map<std::int64_t, Record> aside_;  // overtaken or dropped, and without a reward
    std::map<std::int64_t, Record> due_;    // overtaken, and settled since
};

NEURALBANDIT_END
