// The latest released decisions of an agent that has no store.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include "neuralbandit/agent/record.hpp"

NEURALBANDIT_BEGIN

class History {
public:
    static constexpr std::size_t kMaxDecisions = 100000;
    // Candidates that never recur would otherwise take gigabytes.
    static constexpr std::size_t kMaxCandidateBytes = std::size_t{32} << 20U;

    struct Entry {
        std::int64_t number;
        double time;
        std::shared_ptr<const Page> page;
        Name name;
        double probability;
        double reward;
        int position;
        std::uint8_t flags;
    };

    const std::deque<Entry>& entries() const { return entries_; }
    bool has_overflowed() const { return has_overflowed_; }
    // Earlier decisions may have been pruned, or have overflowed.
    std::int64_t complete_from() const { return complete_from_; }

    void add(Record&& record) {
        const Lineup& lineup = *record.page->lineup;
        if (lineup.n_in_history++ == 0) candidate_bytes_ += counted_bytes(lineup);
        entries_.push_back({record.number, record.time, std::move(record.page),
                            std::move(record.name), record.probability, record.reward,
                            record.position, record.flags});
        while (entries_.size() > kMaxDecisions || candidate_bytes_ > kMaxCandidateBytes) {
            has_overflowed_ = true;
            let_go(entries_.front());
            entries_.pop_front();
        }
    }

    template <typename Holds>
    std::int64_t remove_if(const Holds& holds) {
        const auto end = std::remove_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
            if (!holds(entry)) return false;
            let_go(entry);
            return true;
        });
        const std::int64_t n_removed = entries_.end() - end;
        entries_.erase(end, entries_.end());
        return n_removed;
    }

    void erase(std::string_view visitor) {
        const std::int64_t complete_from = complete_from_;
        remove_if([&](const Entry& entry) { return entry.page->visitor == visitor; });
        complete_from_ = complete_from;
    }

private:
    static std::size_t counted_bytes(const Lineup& lineup) {
        return lineup.descriptions.empty() && lineup.overlays.empty() ? 0 : lineup.bytes();
    }

    void let_go(const Entry& entry) {
        const Lineup& lineup = *entry.page->lineup;
        if (--lineup.n_in_history == 0) candidate_bytes_ -= counted_bytes(lineup);
        complete_from_ = std::max(complete_from_, entry.number + 1);
    }

    std::deque<Entry> entries_;
    std::size_t candidate_bytes_ = 0;
    std::int64_t complete_from_ = 0;
    bool has_overflowed_ = false;
};

NEURALBANDIT_END
