// The decisions whose windows are open, and the rule for whether a reward counts. A learner holds
// them all; a worker loads from the store the few that a call is about, and asks the same rule.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "neuralbandit/agent/events.hpp"
#include "neuralbandit/named/hash_index.hpp"

namespace neuralbandit {

// A reward, as it was reported.
struct Report {
    Id id;
    std::string visitor;  // in place of the id
    Name arm;             // of the visitor's decisions, only those of this arm
    double value = 0;
    std::string part;
    std::optional<double> time;  // when it happened
};

struct Judgement {
    Verdict verdict = Verdict::kUnmatched;
    RecordPointer record;
    std::string part;  // under which it counts
};

class OpenDecisions {
public:
    // In the order of their numbers.
    void add(const RecordPointer& record);
    void remove(Record& record);
    // Nothing finds it any more but its number.
    void anonymise(Record& record);

    // Each gives null if there is none.
    RecordPointer find(std::int64_t number) const;
    RecordPointer find(const Id& id) const;
    RecordPointer oldest() const;

    // Adds up to `limit` of each kind whose windows had ended by `time`, or for a batch by both.
    void overdue(double time, double batch_time, std::size_t limit,
                 std::vector<std::int64_t>& numbers) const;
    bool has_batch() const;

    // `reading` and `steady` are now, by the agent's clock and by the one for windows.
    Judgement judge(const Report& report, double happened, double reading, double steady) const;
    // Whether a settled decision must stay: to be given again, or to stand before an older one.
    bool is_still_needed(const Record& record) const;

    template <typename Visit>
    void each(const Visit& visit) const {
        for (const auto& [terms, lane] : lanes_) {
            for (const Entry& entry : lane.entries) {
                if (entry.record) visit(entry.record);
            }
        }
    }

    // A visitor's latest decision for which `holds`.
    template <typename Holds>
    RecordPointer latest_of(std::string_view visitor, const Holds& holds) const {
        for (const Record* one = latest_.find(hash_of(visitor)); one; one = one->earlier) {
            if (one->visitor() == visitor && holds(*one)) return find(one->number);
        }
        return nullptr;
    }

private:
    struct Entry {
        std::int64_t number;
        RecordPointer record;  // null once removed; never the first
    };
    // Decisions with the same terms.
    struct Lane {
        std::deque<Entry> entries;
        std::size_t n_removed = 0;
    };

    static std::size_t hash_of(std::string_view visitor) {
        return std::hash<std::string_view>()(visitor);
    }
    static std::size_t position_of(const Lane& lane, std::int64_t number);
    RecordPointer earner(const Report& report, double happened) const;

    std::map<std::pair<double, bool>, Lane> lanes_;
    FlatIndex<Record*, nullptr, 75> latest_;                  // by the visitor's hash
    std::unordered_map<std::int64_t, std::int64_t> numbers_;  // by keys of workers' ids
};

// Notes a part, and returns the decision's sum. An empty `part` is added to the sum, but not noted.
double add_part(Record& record, const std::string& part, double value);

}  // namespace neuralbandit
