#include "neuralbandit/agent/ledger.hpp"

#include <algorithm>
#include <utility>

#include "neuralbandit/policies/memo.hpp"

NEURALBANDIT_BEGIN

namespace {

// Closing a window costs far less than a lesson.
constexpr std::int64_t kExpiriesPerLesson = 16;

// In the order of their names, so that the order of their arrival changes nothing.
double sum_with(const Record& record, std::string_view part, double value) {
    double sum = 0;
    for (const auto& [name, known] : record.parts) {
        if (name > part) sum += std::exchange(value, 0);
        sum += known;
    }
    return sum + value;
}

}  // namespace

Ledger::Ledger(NamedPolicy& named, bool keeps_history)
    : change_log(named.policy()), named_(&named) {
    if (keeps_history) history.emplace();
    ArmTally founder;
    founder.added = 0;
    for (const NamedArm* arm : named.arms()) roster.put(arm->index, founder);
}

bool Ledger::is_overdue(const Record& record, double time) const {
    return clock.peek(time) > record.start + rules.reward_window;
}

bool Ledger::is_behind(double time, std::int64_t through) {
    const Record* oldest = backlog.oldest_pending();
    return time < clock.reading() || backlog.has_due() ||
           (oldest && oldest->number <= through && is_overdue(*oldest, time));
}

void Ledger::advance(double time, int max_lessons, std::int64_t through) {
    clock.set(time);
    for (std::int64_t i = 0; i < max_lessons * kExpiriesPerLesson; ++i) {
        Record* oldest = backlog.oldest_pending();
        if (oldest == nullptr || oldest->number > through || !is_overdue(*oldest, time)) break;
        expire(*oldest);
    }
    for (int i = 0; i < max_lessons && backlog.has_due(); ++i) release();
}

void Ledger::advance_as_recorded(double time, std::int64_t expired_through, std::int64_t released) {
    clock.set(time);
    for (;;) {
        while (released < 0 && backlog.has_due()) release();
        Record* oldest = backlog.oldest_pending();
        if (oldest == nullptr || oldest->number > expired_through) break;
        expire(*oldest);
    }
    while (progress.released < released && backlog.has_due()) release();
}

void Ledger::add_decision(Record record) {
    record.number = ++progress.number;
    record.start = clock.now();
    ++counts.decisions;
    counts.held_out += (record.flags & kHeldOut) != 0;
    if (ArmTally* tally = roster.find(record.arm, record.arms_as_of)) {
        ++tally->decisions;
        roster.review(record.arm);
    }
    ++record.page->n_unreleased;
    backlog.add(std::move(record));
}

void Ledger::add_reward(Record& record, double value) {
    ++progress.number;
    settle(record, value, true);
    if (backlog.has_due()) release();  // so a prompt reward is learnt at once
}

void Ledger::add_part(Record& record, const std::string& part, double value) {
    ++progress.number;
    const std::pair entry(part, value);
    record.parts.insert(std::upper_bound(record.parts.begin(), record.parts.end(), entry), entry);
}

void Ledger::add_arm(const Name& name, DescriptionPointer description) {
    const int arm = named_->add_arm(name, std::move(description));
    ArmTally tally;
    tally.added = ++progress.number;
    roster.put(arm, tally);
    ++arms_edition_;
}

void Ledger::describe_arm(int arm, DescriptionPointer description) {
    named_->describe_arm(arm, std::move(description));
    ++progress.number;
    ++arms_edition_;
}

void Ledger::remove_arm(int arm) {
    named_->remove_arm(arm);
    roster.remove(arm);
    ++progress.number;
    ++arms_edition_;
}

double Ledger::total_with(const Record& record, std::string_view part, double value) const {
    const RewardRange range = named_->reward_range();
    return std::clamp(sum_with(record, part, value), range.low, range.high);
}

void Ledger::expire(Record& record) {
    progress.expired_through = record.number;
    const bool has_parts = !record.parts.empty();
    settle(record, has_parts ? 0 : record.default_reward, has_parts);
}

void Ledger::settle(Record& record, double value, bool is_rewarded) {
    const double reward = total_with(record, "", value);
    counts.clipped += reward != sum_with(record, "", value);
    Tally* const arms_tally = roster.find(record.arm, record.arms_as_of);
    for (Tally* tally : {static_cast<Tally*>(&counts), arms_tally}) {
        if (tally == nullptr) continue;
        ++(is_rewarded ? tally->rewarded : tally->expired);
        tally->total_reward += reward;
    }
    backlog.settle(record, reward);
}

void Ledger::release() {
    Record record = backlog.release();
    ++progress.released;
    ArmTally* tally = roster.find(record.arm, record.arms_as_of);
    if (tally != nullptr) {
        ++tally->released;
        roster.review(record.arm);
    }
    const bool is_in_service = tally != nullptr || (record.flags & kCandidate) != 0;
    if (is_in_service && (record.flags & kTeachesNothing) == 0) teach(record);
    if (!history || (record.flags & kErased) != 0) return;
    if (--record.page->n_unreleased == 0) record.page->context.features = Features();
    history->add(std::move(record));
}

void Ledger::teach(const Record& record) {
    // By its number alone, so whatever its context, its arm and its reward.
    if (static_cast<double>(scramble(record.number) >> 11U) * 0x1p-53 >= rules.taught_share) {
        ++counts.skipped;
        return;
    }
    decision_.arm = record.arm;
    decision_.probability = record.probability;
    decision_.number = record.number;
    decision_.position = record.position;
    try {
        unpack_memo(record.memo, decision_);
        named_->learn(record.page->context.features,
                      record.shown ? &record.shown->features : nullptr, decision_, {record.reward});
    } catch (const std::exception& error) {
        // A full table of counts, say. The caller of the moment did nothing wrong.
        if (refusal.empty()) refusal = error.what();
        return;
    }
    change_log.on_lesson(*named_, record.time, ++counts.learnt);
}

std::int64_t Ledger::first_unwatched(double time, double seconds_down, double reward_window) {
    const double resumed = clock.peek(time);
    std::int64_t first = kMaxCount;
    backlog.each([&](const Record& record) {
        const double unwatched = std::min(record.start + reward_window, resumed) -
                                 std::max(record.start, resumed - seconds_down);
        if (!record.is_settled && record.place != Place::kDropped && unwatched > reward_window / 2)
            first = std::min(first, record.number);
    });
    return first == kMaxCount ? 0 : first;
}

void Ledger::exclude(Span<std::int64_t> numbers, Flag flag) {
    for (const std::int64_t number : numbers) {
        Record* record = backlog.find(number);
        if (record == nullptr) continue;
        record->flags |= flag;
        if (flag != kErased) continue;
        record->id.fill('0');
        record->page = std::make_shared<Page>();
    }
    if (flag == kErased) named_->policy().erase_rounds(numbers);
}

void Ledger::transfer(Archive& archive) {
    archive.section("ledger", 1, [&](std::uint32_t /*version*/) {
        counts.transfer(archive);
        for (std::int64_t* count :
             {&progress.number, &progress.expired_through, &progress.released, &counts.repeated,
              &counts.late, &counts.learnt, &counts.dropped, &counts.clipped, &counts.held_out,
              &counts.unrecorded, &counts.skipped}) {
            archive.count(*count);
        }
        clock.transfer(archive);
        roster.transfer(archive, named_->n_indices());
        if (archive.is_snapshot()) return;
        change_log.transfer(archive);
        backlog.transfer(archive);
    });
}

NEURALBANDIT_END
