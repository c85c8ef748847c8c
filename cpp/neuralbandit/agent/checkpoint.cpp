// An agent's own state as bytes: whole for a checkpoint, or what a worker needs for a snapshot.
#include <algorithm>
#include <cstring>

#include "neuralbandit/agent/agent.hpp"

namespace neuralbandit {

namespace {

void transfer_record(Archive& archive, Record& record, std::uint32_t version) {
    enum Stage : std::uint8_t { kPending, kSettled, kSettledButOpen };
    Stage stage = record.is_open ? kSettledButOpen : kSettled;
    if (!record.is_settled) stage = kPending;
    std::uint8_t exclusions = record.flags & kTeachesNothing;
    std::uint8_t has_parts = !record.extras().parts.empty();
    archive.packed(record.number, record.start, record.reward, stage, record.place, exclusions,
                   has_parts);
    if (version >= 2) {
        archive.packed(record.taught, record.origin, record.turn, record.teaching, record.stages);
    }
    if (has_parts != 0) transfer_value(archive, record.edit_extras().parts);
    if (!archive.loading()) return;
    archive.require(record.number > 0 && record.number < kMaxCount &&
                    record.place <= Place::kReleased && record.stages <= Delays::kStages);
    record.is_settled = stage != kPending;
    record.is_open = stage == kPending || stage == kSettledButOpen;
    record.flags = exclusions & kTeachesNothing;
}

}  // namespace

void Agent::transfer(Archive& archive) {
    archive.section("ledger", 2, [&](std::uint32_t version) {
        counts.transfer(archive);
        for (std::int64_t* count :
             {&progress.number, &progress.closed_through, &progress.updates, &counts.repeated,
              &counts.late, &counts.learnt, &counts.dropped, &counts.clipped, &counts.held_out,
              &counts.unrecorded, &counts.skipped}) {
            archive.count(*count);
        }
        clock.transfer(archive);
        progress.time = clock.reading();
        roster.transfer(archive, version, named_->n_indices());
        if (!archive.loading() && archive.is_snapshot()) teacher.changes.note(*named_);
        teacher.transfer(archive, version);
        if (archive.is_snapshot()) {
            if (!archive.loading()) published_ = backlog.unreleased();
            transfer_map(archive, published_.first_queued);
            transfer_value(archive, published_.overtaken);
        } else {
            transfer_held(archive, version);
        }
        if (version == 1) return lag_.start(clock.now());
        transfer_all(archive, counts.rejected, flushed_at_, former_holdouts);
        lag_.transfer(archive);
        budgets.transfer(archive);
        if (!archive.is_snapshot()) transfer_map(archive, expired_);
        transfer_map(archive, settings);
        if (!archive.loading()) return;
        is_snapshot = archive.is_snapshot();
        configure({});
    });
}

void Agent::transfer_held(Archive& archive, std::uint32_t version) {
    // The count comes first, but is known only after the one pass that there is time for.
    const std::size_t start = archive.bytes().size();
    int count = archive.length(0, INT32_MAX, sizeof(Record::number));
    if (!archive.loading()) {
        each_held([&](const RecordPointer& record) {
            transfer_record(archive, *record, version);
            ++count;
        });
        std::memcpy(&archive.bytes()[start], &count, sizeof(count));
        return;
    }
    for (; count > 0; --count)
        transfer_record(archive, *restoring_.emplace_back(std::make_shared<Record>()), version);
    std::sort(restoring_.begin(), restoring_.end(),
              [](const auto& a, const auto& b) { return a->number < b->number; });
}

void Agent::restore(const RecordPointer& record) {
    // Another slot of a held decision's ranking is read only to stand above it.
    if (restoring_.empty() || record->number < restoring_.front()->number) return;
    const Record& held = *restoring_.front();
    if (record->number > held.number) reject("decision ", held.number, " is missing");
    static_cast<Standing&>(*record) = held;
    record->flags |= held.flags;
    if (!held.extras().parts.empty()) record->edit_extras().parts = held.extras().parts;
    restoring_.pop_front();
    hold(record);
    teacher.on_restored(*record);
    if (record->has(kErased)) teacher.on_abandoned(*record);
}

}  // namespace neuralbandit
