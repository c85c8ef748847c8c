// Released decisions, for a log or a report: the latest of an agent in memory, or those that have
// been read back from a store.
#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "neuralbandit/agent/backlog.hpp"
#include "neuralbandit/agent/rows.hpp"

namespace neuralbandit {

class History final : public Recorder {
public:
    // In memory.
    void on_release(const RecordPointer& record) override;
    void on_arm(const ArmVersion& version) override;
    // The number from which decisions were made at this time or later; at most `last` + 1.
    std::int64_t first_since(double time, std::int64_t last) const;
    std::vector<std::int64_t> find_visitor(std::string_view visitor) const;
    // Returns how many went.
    std::int64_t prune(double before, std::int64_t last);
    void erase(Span<std::int64_t> numbers);

    // From a store: the decisions in order, and then what became of them.
    void read(const DecisionRow& row);
    void read(const EventRow& row);
    void read(const MarkRow& row);
    void read(const ArmVersion& row) { versions.push_back(row); }
    void read(const TextRow& /*row*/) {}
    void keep_released(std::int64_t last, const Unreleased& unreleased);

    // By number, without those that were dropped, forgotten or erased.
    std::vector<const Record*> since(double time) const;
    // In memory, by id: each text that it refers to, and its overlays.
    std::map<std::int64_t, std::pair<std::string_view, std::string>> texts() const;

    std::deque<RecordPointer> records;
    std::vector<ArmVersion> versions;
    std::int64_t pruned_through = 0;  // decisions up to this one may be gone
    bool has_overflowed = false;

private:
    Record* find(std::int64_t number) const;
    template <typename Holds>
    std::int64_t remove_if(const Holds& holds);
    void count_offer(const Record& record, int change);

    EventReader reader_{{0, false}, nullptr};
    std::unordered_map<const OfferText*, int> offer_uses_;
    std::size_t offer_bytes_ = 0;
    std::size_t n_versions_kept_ = 0;
};

}  // namespace neuralbandit
