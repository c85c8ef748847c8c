#include "neuralbandit/agent/backlog.hpp"

#include <algorithm>
#include <utility>

NEURALBANDIT_BEGIN

namespace {

// A few lost rewards should not stop learning for a whole window. Settled decisions overtake the
// pending ones once they outnumber them by this much, which shifts the mean reward by 2% at most.
constexpr std::size_t kOvertakingRatio = 50;

// All in one piece, since there may be hundreds of thousands and a visitor may be waiting.
struct Stored {
    std::int64_t number;
    double start;
    double reward;
    std::uint8_t is_settled;
    std::uint8_t place;
    std::uint8_t flags;
    std::uint8_t has_parts;
} __attribute__((packed));

void transfer_record(Archive& archive, Record& record) {
    Stored stored{record.number,
                  record.start,
                  record.reward,
                  record.is_settled,
                  static_cast<std::uint8_t>(record.place),
                  record.flags,
                  !record.parts.empty()};
    archive.values(reinterpret_cast<char*>(&stored), sizeof(stored));
    if (archive.loading()) {
        archive.require(stored.number > 0 && stored.number < kMaxCount &&
                        stored.place <= static_cast<std::uint8_t>(Place::kDropped));
        record.number = stored.number;
        record.start = stored.start;
        record.reward = stored.reward;
        record.is_settled = stored.is_settled != 0;
        record.place = static_cast<Place>(stored.place);
        record.flags = stored.flags;
    }
    if (stored.has_parts == 0) return;
    record.parts.resize(archive.length(record.parts.size(), INT32_MAX, sizeof(double)));
    for (auto& [name, value] : record.parts) {
        archive.text(name);
        archive.values(&value, 1);
    }
}

}  // namespace

void Backlog::add(Record record) {
    if (record.place == Place::kQueued) {
        n_blocking_ += !record.is_settled;
        queue_.push_back(std::move(record));
    } else {
        const std::int64_t number = record.number;
        (record.is_settled ? due_ : aside_).emplace(number, std::move(record));
    }
}

Record* Backlog::find(std::int64_t number) {
    if (!queue_.empty() && queue_.back().number == number) return &queue_.back();
    if (const auto found = aside_.find(number); found != aside_.end()) return &found->second;
    if (const auto found = due_.find(number); found != due_.end()) return &found->second;
    const auto found = std::partition_point(queue_.begin(), queue_.end(),
                                            [&](const Record& one) { return one.number < number; });
    return found != queue_.end() && found->number == number ? &*found : nullptr;
}

Record* Backlog::oldest_pending() {
    Record* oldest = aside_.empty() ? nullptr : &aside_.begin()->second;
    if (n_blocking_ == 0) return oldest;
    while (queue_[n_settled_first_].is_settled) ++n_settled_first_;
    Record& queued = queue_[n_settled_first_];
    return oldest != nullptr && oldest->number < queued.number ? oldest : &queued;
}

void Backlog::settle(Record& record, double reward) {
    record.reward = reward;
    record.is_settled = true;
    switch (record.place) {
        case Place::kQueued: --n_blocking_; break;
        case Place::kOvertaken: due_.insert(aside_.extract(record.number)); break;
        case Place::kDropped: aside_.erase(std::int64_t{record.number}); break;
    }
}

bool Backlog::has_due() const {
    if (!due_.empty()) return true;
    if (queue_.empty()) return false;
    return queue_.front().is_settled ||
           queue_.size() - n_blocking_ >= kOvertakingRatio * n_blocking_;
}

Record Backlog::release() {
    if (!due_.empty()) return std::move(due_.extract(due_.begin()).mapped());
    for (; !queue_.front().is_settled; queue_.pop_front()) {
        queue_.front().place = Place::kOvertaken;
        add(std::move(queue_.front()));
        --n_blocking_;
    }
    Record record = std::move(queue_.front());
    queue_.pop_front();
    n_settled_first_ -= n_settled_first_ > 0;
    return record;
}

std::vector<std::int64_t> Backlog::droppable_from(std::int64_t number) const {
    std::vector<std::int64_t> numbers;
    for (auto at = aside_.lower_bound(number); at != aside_.end(); ++at) {
        if (at->second.place != Place::kDropped) numbers.push_back(at->first);
    }
    for (auto at = queue_.rbegin(); at != queue_.rend() && at->number >= number; ++at)
        numbers.push_back(at->number);
    return numbers;
}

std::int64_t Backlog::drop_from(std::int64_t number) {
    std::int64_t n_dropped = 0;
    for (auto at = aside_.lower_bound(number); at != aside_.end(); ++at) {
        Record& record = at->second;
        if (record.place == Place::kDropped) continue;
        record.place = Place::kDropped;
        ++n_dropped;
    }
    for (; !queue_.empty() && queue_.back().number >= number; queue_.pop_back()) {
        ++n_dropped;
        if (queue_.back().is_settled) continue;
        queue_.back().place = Place::kDropped;
        add(std::move(queue_.back()));
        --n_blocking_;
    }
    n_settled_first_ = 0;
    return n_dropped;
}

std::int64_t Backlog::first_queued() const {
    return queue_.empty() ? kMaxCount : queue_.front().number;
}

std::vector<std::int64_t> Backlog::overtaken() const {
    std::vector<std::int64_t> numbers;
    for (const auto* records : {&aside_, &due_}) {
        for (const auto& [number, record] : *records) {
            if (record.place == Place::kOvertaken) numbers.push_back(number);
        }
    }
    return numbers;
}

std::int64_t Backlog::oldest() const {
    std::int64_t oldest = first_queued();
    for (const auto* records : {&aside_, &due_}) {
        if (!records->empty()) oldest = std::min(oldest, records->begin()->first);
    }
    return oldest;
}

void Backlog::transfer(Archive& archive) {
    const int count =
        archive.length(queue_.size() + aside_.size() + due_.size(), INT32_MAX, sizeof(Stored));
    if (!archive.loading()) {
        archive.bytes().reserve(archive.bytes().size() + (count + 1) * sizeof(Stored));
        return each([&](Record& record) { transfer_record(archive, record); });
    }
    for (int i = 0; i < count; ++i) {
        Record record;
        transfer_record(archive, record);
        archive.require(queue_.empty() || record.number > queue_.back().number);
        add(std::move(record));
    }
}

NEURALBANDIT_END
