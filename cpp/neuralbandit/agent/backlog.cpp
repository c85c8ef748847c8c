#include "neuralbandit/agent/backlog.hpp"

#include <algorithm>
#include <utility>

namespace neuralbandit {

namespace {

// A few lost rewards should not hold everything up for a whole window. Settled decisions overtake
// the pending ones once they outnumber them by this much, which shifts the mean by 2% at most.
constexpr std::size_t kOvertakingRatio = 50;

}  // namespace

void Backlog::add(const RecordPointer& record) {
    if (record->place == Place::kQueued) {
        Queue& queue = queues_[record->terms()];
        queue.n_pending += !record->is_settled;
        queue.records.push_back(record);
    } else if (record->place == Place::kOvertaken) {
        (record->is_settled ? due_ : overtaken_).emplace(record->number, record);
    }
}

void Backlog::on_settled(const RecordPointer& record) {
    if (record->place == Place::kQueued) --queues_[record->terms()].n_pending;
    if (record->place == Place::kOvertaken) due_.insert(overtaken_.extract(record->number));
}

bool Backlog::Queue::has_due() const {
    return !records.empty() && (records.front()->is_settled ||
                                records.size() - n_pending >= kOvertakingRatio * n_pending);
}

bool Backlog::has_due() const {
    const auto is_due = [](const auto& entry) { return entry.second.has_due(); };
    return !due_.empty() || std::any_of(queues_.begin(), queues_.end(), is_due);
}

RecordPointer Backlog::release() {
    RecordPointer record;
    if (!due_.empty()) {
        record = std::move(due_.extract(due_.begin()).mapped());
    } else {
        Queue* oldest = nullptr;
        for (auto& [terms, queue] : queues_) {
            if (queue.has_due() &&
                (!oldest || queue.records[0]->number < oldest->records[0]->number))
                oldest = &queue;
        }
        auto& records = oldest->records;  // NOLINT(*CallAndMessage): one is due
        for (; !records.front()->is_settled; records.pop_front()) {
            records.front()->place = Place::kOvertaken;
            add(records.front());
            --oldest->n_pending;
        }
        record = std::move(records.front());
        records.pop_front();
    }
    record->place = Place::kReleased;
    return record;
}

Unreleased Backlog::unreleased() const {
    Unreleased unreleased;
    for (const auto& [terms, queue] : queues_) {
        if (!queue.records.empty()) unreleased.first_queued[terms] = queue.records[0]->number;
    }
    for (const auto* records : {&due_, &overtaken_}) {
        for (const auto& [number, record] : *records) unreleased.overtaken.push_back(number);
    }
    std::sort(unreleased.overtaken.begin(), unreleased.overtaken.end());
    return unreleased;
}

std::int64_t Backlog::oldest() const {
    std::int64_t oldest = INT64_MAX;
    for (const auto& [terms, queue] : queues_) {
        if (!queue.records.empty()) oldest = std::min(oldest, queue.records[0]->number);
    }
    for (const auto* records : {&due_, &overtaken_}) {
        if (!records->empty()) oldest = std::min(oldest, records->begin()->first);
    }
    return oldest;
}

}  // namespace neuralbandit
