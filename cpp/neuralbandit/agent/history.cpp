#include "neuralbandit/agent/history.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace neuralbandit {

namespace {

constexpr std::size_t kMaxDecisions = 100000;
// Candidates that never recur would otherwise take gigabytes.
constexpr std::size_t kMaxOfferBytes = std::size_t{32} << 20U;

}  // namespace

void History::count_offer(const Record& record, int change) {
    const OfferText* offer = record.extras().offer.get();
    if (offer == nullptr || offer->overlays.empty()) return;
    const int n_uses = offer_uses_[offer] += change;
    if (n_uses == 1 && change > 0) offer_bytes_ += offer->bytes();
    if (n_uses > 0) return;
    offer_bytes_ -= offer->bytes();
    offer_uses_.erase(offer);
}

void History::on_release(const RecordPointer& record) {
    if (record->has(kErased)) return;
    if (record->extras().shown) record->edit_extras().shown = nullptr;
    count_offer(*records.emplace_back(record), 1);
    for (; records.size() > kMaxDecisions || offer_bytes_ > kMaxOfferBytes; records.pop_front()) {
        has_overflowed = true;
        pruned_through = std::max(pruned_through, records.front()->number);
        count_offer(*records.front(), -1);
    }
}

void History::on_arm(const ArmVersion& version) {
    versions.push_back(version);
    if (versions.size() < 2 * n_versions_kept_) return;
    // Of those from before the oldest decision, only each arm's latest is still in force.
    std::unordered_set<Name> superseded;
    const auto is_outdated = [&](const ArmVersion& one) {
        return one.number <= pruned_through &&
               (!superseded.insert(one.name).second || (one.in_service == 0 && !one.text));
    };
    versions.erase(versions.begin(),
                   std::remove_if(versions.rbegin(), versions.rend(), is_outdated).base());
    n_versions_kept_ = versions.size();
}

template <typename Holds>
std::int64_t History::remove_if(const Holds& holds) {
    const auto end = std::remove_if(records.begin(), records.end(), [&](const RecordPointer& one) {
        if (!holds(*one)) return false;
        count_offer(*one, -1);
        return true;
    });
    const std::int64_t n_removed = records.end() - end;
    records.erase(end, records.end());
    return n_removed;
}

std::int64_t History::first_since(double time, std::int64_t last) const {
    for (const RecordPointer& record : records) {
        if (record->time >= time) last = std::min(last, record->number - 1);
    }
    return last + 1;
}

std::vector<std::int64_t> History::find_visitor(std::string_view visitor) const {
    std::vector<std::int64_t> numbers;
    for (const RecordPointer& record : records) {
        if (record->visitor() == visitor) numbers.push_back(record->number);
    }
    return numbers;
}

std::int64_t History::prune(double before, std::int64_t last) {
    return remove_if([&](const Record& record) {
        const bool goes = record.time < before && record.number <= last;
        if (goes) pruned_through = std::max(pruned_through, record.number);
        return goes;
    });
}

void History::erase(Span<std::int64_t> numbers) {
    remove_if([&](const Record& record) {
        return std::binary_search(numbers.begin(), numbers.end(), record.number);
    });
}

Record* History::find(std::int64_t number) const {
    const auto found = std::partition_point(records.begin(), records.end(),
                                            [&](const auto& one) { return one->number < number; });
    return found != records.end() && (*found)->number == number ? found->get() : nullptr;
}

void History::read(const DecisionRow& row) {
    Record& record = *records.emplace_back(reader_.record_of(row));
    record.reward = record.has(kSkipsSilence) ? std::nan("") : record.default_reward;
}

void History::read(const EventRow& row) {
    if (Record* record = find(row.decision)) record->reward = row.reward;
}

void History::read(const MarkRow& row) {
    if (Record* record = find(row.decision)) record->flags |= row.flag;
}

void History::keep_released(std::int64_t last, const Unreleased& unreleased) {
    remove_if([&](const Record& record) {
        const auto& [first_queued, overtaken] = unreleased;
        const auto queue = first_queued.find(record.terms());
        return record.number > last ||
               (queue != first_queued.end() && record.number >= queue->second) ||
               std::binary_search(overtaken.begin(), overtaken.end(), record.number);
    });
}

std::vector<const Record*> History::since(double time) const {
    std::vector<const Record*> found;
    for (const RecordPointer& record : records) {
        if (record->time >= time && !record->has(kDropped | kForgotten | kErased))
            found.push_back(record.get());
    }
    std::sort(found.begin(), found.end(), [](auto* a, auto* b) { return a->number < b->number; });
    return found;
}

std::map<std::int64_t, std::pair<std::string_view, std::string>> History::texts() const {
    std::map<std::int64_t, std::pair<std::string_view, std::string>> texts;
    for (const ArmVersion& version : versions) {
        if (version.text) texts[version.description].first = *version.text;
    }
    for (const RecordPointer& record : records) {
        const OfferText* offer = record->extras().offer.get();
        if (offer == nullptr || texts.count(offer->id) > 0) continue;
        texts[offer->id] = {offer->names, overlay_ids(*offer)};
        for (const auto& [id, json] : offer->overlays) {
            if (json) texts[id].first = *json;
        }
    }
    return texts;
}

}  // namespace neuralbandit
