#include "neuralbandit/agent/open_decisions.hpp"

#include <algorithm>
#include <utility>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/named/json.hpp"

namespace neuralbandit {

namespace {

constexpr std::size_t kMaxParts = 1000;
// A shop's times are often cut to whole seconds, and so may precede the decision that earned them.
constexpr double kRoundingSeconds = 1;
// Behind this many settled decisions, an older one of the same visitor is out of reach anyway.
constexpr int kMaxShadowing = 64;

// A visitor's rewards are all parts, and the same part at the same time is a repeat.
std::string part_of(const Report& report, double happened) {
    if (report.visitor.empty() || (!report.part.empty() && !report.time)) return report.part;
    std::string part = report.part + '@';
    append_json(part, report.time.value_or(happened));
    return part;
}

}  // namespace

void OpenDecisions::add(const RecordPointer& record) {
    record->is_open = true;
    lanes_[record->terms()].entries.push_back({record->number, record});
    if (record->has(kErased)) return;
    if (record->id.serial != record->number) numbers_[record->id.key()] = record->number;
    if (record->visitor().empty()) return;
    record->later = nullptr;
    const std::size_t hash = hash_of(record->visitor());
    Record* earlier = record->earlier = latest_.find(hash);
    latest_.insert(hash, record.get());
    if (earlier) earlier->later = record.get();
    if (record->position > 0) return;
    for (; earlier && earlier->superseded_at == kNever; earlier = earlier->earlier)
        earlier->superseded_at = record->start;
}

void OpenDecisions::anonymise(Record& record) {
    if (record.id.serial != record.number) numbers_.erase(record.id.key());
    if (record.visitor().empty()) return;
    Record* earlier = std::exchange(record.earlier, nullptr);
    Record* later = std::exchange(record.later, nullptr);
    if (earlier) earlier->later = later;
    if (later) {
        later->earlier = earlier;
    } else if (const std::size_t hash = hash_of(record.visitor()); latest_.find(hash) == &record) {
        earlier ? latest_.insert(hash, earlier) : latest_.erase(hash);
    }
}

void OpenDecisions::remove(Record& record) {
    anonymise(record);
    record.is_open = false;
    Lane& lane = lanes_[record.terms()];
    std::deque<Entry>& entries = lane.entries;
    entries[position_of(lane, record.number)].record = nullptr;
    for (++lane.n_removed; !entries.empty() && !entries.front().record; --lane.n_removed)
        entries.pop_front();
    if (2 * lane.n_removed <= entries.size()) return;
    const auto is_removed = [](const Entry& entry) { return !entry.record; };
    entries.erase(std::remove_if(entries.begin(), entries.end(), is_removed), entries.end());
    lane.n_removed = 0;
}

std::size_t OpenDecisions::position_of(const Lane& lane, std::int64_t number) {
    const std::deque<Entry>& entries = lane.entries;
    if (entries.empty() || entries.front().number >= number) return 0;
    if (entries.back().number == number) return entries.size() - 1;
    const auto is_older = [&](const Entry& entry) { return entry.number < number; };
    return std::partition_point(entries.begin(), entries.end(), is_older) - entries.begin();
}

RecordPointer OpenDecisions::find(std::int64_t number) const {
    for (const auto& [terms, lane] : lanes_) {
        const std::size_t at = position_of(lane, number);
        if (at < lane.entries.size() && lane.entries[at].number == number)
            return lane.entries[at].record;
    }
    return nullptr;
}

RecordPointer OpenDecisions::find(const Id& id) const {
    const auto found = numbers_.empty() ? numbers_.end() : numbers_.find(id.key());
    RecordPointer record = find(found == numbers_.end() ? id.serial : found->second);
    return record && record->id == id && !record->has(kErased) ? record : nullptr;
}

RecordPointer OpenDecisions::oldest() const {
    const Entry* oldest = nullptr;
    for (const auto& [terms, lane] : lanes_) {
        if (!lane.entries.empty() && (!oldest || lane.entries.front().number < oldest->number))
            oldest = &lane.entries.front();
    }
    return oldest ? oldest->record : nullptr;
}

void OpenDecisions::overdue(double time, double batch_time, std::size_t limit,
                            std::vector<std::int64_t>& numbers) const {
    for (const auto& [terms, lane] : lanes_) {
        const double end = terms.second ? std::min(time, batch_time) : time;
        const std::size_t full = numbers.size() + limit;
        for (const auto& [number, record] : lane.entries) {
            if (!record) continue;
            if (numbers.size() >= full || record->deadline() >= end) break;
            numbers.push_back(number);
            if (terms.second || record->visitor().empty() || !has_batch()) continue;
            // Or the batch's decision, which waits for a flush, would earn this one's rewards.
            const auto is_shadowed = [&, later = number](const Record& one) {
                return one.number < later && one.has(kInBatch) && one.deadline() < time;
            };
            if (const RecordPointer shadowed = latest_of(record->visitor(), is_shadowed))
                numbers.push_back(shadowed->number);
        }
    }
}

bool OpenDecisions::has_batch() const {
    return std::any_of(lanes_.begin(), lanes_.end(), [](const auto& lane) {
        return lane.first.second && !lane.second.entries.empty();
    });
}

RecordPointer OpenDecisions::earner(const Report& report, double happened) const {
    if (report.visitor.empty()) return find(report.id);
    return latest_of(report.visitor, [&](const Record& one) {
        return one.time <= happened && (report.arm.empty() || one.name() == report.arm);
    });
}

Judgement OpenDecisions::judge(const Report& report, double happened, double reading,
                               double steady) const {
    if (report.visitor.empty() && report.id == Id()) return {};
    RecordPointer record = earner(report, happened);
    if (!record) return {report.visitor.empty() ? Verdict::kGone : Verdict::kUnmatched, {}, {}};
    std::string part = part_of(report, happened);
    const Parts& parts = record->extras().parts;
    const auto is_same = [&](const auto& known) { return known.first == part; };
    Verdict verdict = Verdict::kCounted;
    if (steady - (reading - happened) > record->deadline()) {
        verdict = Verdict::kLate;
    } else if (report.time && happened <= record->time - kRoundingSeconds) {
        verdict = Verdict::kUnmatched;
    } else if (record->position > 0 && !report.visitor.empty() && report.arm.empty()) {
        verdict = Verdict::kAmbiguous;
    } else if (record->is_settled || std::any_of(parts.begin(), parts.end(), is_same)) {
        verdict = Verdict::kRepeated;
    } else if (!part.empty() && parts.size() == kMaxParts) {
        reject("a reward can have at most 1,000 parts");
    }
    return {verdict, std::move(record), std::move(part)};
}

bool OpenDecisions::is_still_needed(const Record& record) const {
    if (record.has(kSticky)) return true;
    if (record.visitor().empty()) return false;
    int n_passed = 0;
    const RecordPointer older = latest_of(record.visitor(), [&](const Record& one) {
        return ++n_passed == kMaxShadowing || (one.number < record.number && !one.is_settled);
    });
    return older && !older->is_settled;
}

double add_part(Record& record, const std::string& part, double value) {
    if (!part.empty()) {
        Parts& parts = record.edit_extras().parts;
        const std::pair entry(part, std::exchange(value, 0));
        parts.insert(std::upper_bound(parts.begin(), parts.end(), entry), entry);
    }
    // In the order of their names, so that the order of their arrival changes nothing.
    for (const auto& [name, known] : record.extras().parts) value += known;
    return value;
}

}  // namespace neuralbandit
