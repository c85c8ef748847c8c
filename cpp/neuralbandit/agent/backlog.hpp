// Decisions between being made and being released, to the log and for their last update.
//
// Clicks arrive early and non-clicks late, so releasing each as it arrives would show a world of
// clicks. Instead, decisions with the same terms are released in the order in which they were made:
// the stream that there would have been with no delay, only later.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "neuralbandit/agent/record.hpp"

namespace neuralbandit {

// Tells which decisions have not been released, in far less room than a list of them.
struct Unreleased {
    std::map<std::pair<double, bool>, std::int64_t> first_queued;  // by terms
    std::vector<std::int64_t> overtaken;                           // ascending
};

class Backlog {
public:
    // In the order of their numbers.
    void add(const RecordPointer& record);
    void on_settled(const RecordPointer& record);

    bool has_due() const;
    // Only if has_due().
    RecordPointer release();

    // Takes out the decisions from number first_of(record) on, rewarded or not.
    template <typename FirstOf>
    std::vector<RecordPointer> drop(const FirstOf& first_of) {
        std::vector<RecordPointer> dropped;
        for (auto at = overtaken_.begin(); at != overtaken_.end();) {
            const bool goes = !at->second->is_settled && at->first >= first_of(*at->second);
            if (goes) dropped.push_back(at->second);
            at = goes ? overtaken_.erase(at) : std::next(at);
        }
        for (auto& [terms, queue] : queues_) {
            auto& records = queue.records;
            for (; !records.empty() && records.back()->number >= first_of(*records.back());
                 records.pop_back()) {
                queue.n_pending -= !records.back()->is_settled;
                dropped.push_back(records.back());
            }
        }
        for (const RecordPointer& record : dropped) record->place = Place::kDropped;
        return dropped;
    }

    template <typename Visit>
    void each(const Visit& visit) const {
        for (const auto* records : {&due_, &overtaken_}) {
            for (const auto& [number, record] : *records) visit(record);
        }
        for (const auto& [terms, queue] : queues_) {
            for (const RecordPointer& record : queue.records) visit(record);
        }
    }

    Unreleased unreleased() const;
    // INT64_MAX if it is empty.
    std::int64_t oldest() const;

private:
    struct Queue {
        std::deque<RecordPointer> records;
        std::size_t n_pending = 0;

        bool has_due() const;
    };

    std::map<std::pair<double, bool>, Queue> queues_;
    std::map<std::int64_t, RecordPointer> overtaken_;  // and still pending
    std::map<std::int64_t, RecordPointer> due_;        // overtaken, and settled since
};

}  // namespace neuralbandit
