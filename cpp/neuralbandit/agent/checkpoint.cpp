// An agent's own state as bytes: whole for a checkpoint, or what a worker needs for a snapshot.
#include <algorithm>
#include <cmath>

#include "neuralbandit/agent/agent.hpp"

namespace neuralbandit {

namespace {

// All in one piece, since there may be hundreds of thousands and a visitor may be waiting.
struct Stored {
    enum Stage : std::uint8_t { kPending, kSettled, kSettledButOpen, kWithoutOutcome };

    std::int64_t number;
    double start;
    double reward;
    std::uint8_t stage;
    std::uint8_t place;
    std::uint8_t exclusions;
    std::uint8_t has_parts;
    // From version 2.
    double taught;
    double origin;
    std::uint32_t turn;
    std::uint8_t teaching;
    std::uint8_t stages;
} __attribute__((packed));

Stored::Stage stage_of(const Record& record) {
    if (!record.is_settled) return Stored::kPending;
    if (std::isnan(record.reward)) return Stored::kWithoutOutcome;
    return record.is_open ? Stored::kSettledButOpen : Stored::kSettled;
}

std::size_t stored_size(std::uint32_t version) {
    return version == 1 ? offsetof(Stored, taught) : sizeof(Stored);
}

void transfer_record(Archive& archive, Record& record, std::uint32_t version) {
    Stored stored{record.number,
                  record.start,
                  record.reward,
                  stage_of(record),
                  static_cast<std::uint8_t>(record.place),
                  static_cast<std::uint8_t>(record.flags & kTeachesNothing),
                  !record.extras().parts.empty(),
                  record.taught,
                  record.origin,
                  record.turn,
                  record.teaching,
                  record.stages};
    archive.values(reinterpret_cast<char*>(&stored), stored_size(version));
    if (archive.loading()) {
        archive.require(stored.number > 0 && stored.number < kMaxCount &&
                        stored.place <= static_cast<std::uint8_t>(Place::kReleased) &&
                        stored.stages <= Delays::kStages);
        record.number = stored.number;
        record.start = stored.start;
        record.reward = stored.reward;
        record.is_settled = stored.stage != Stored::kPending;
        record.is_open = !record.is_settled || stored.stage == Stored::kSettledButOpen;
        record.place = static_cast<Place>(stored.place);
        record.flags = stored.exclusions & kTeachesNothing;
        record.taught = stored.taught;
        record.origin = stored.origin;
        record.turn = stored.turn;
        record.teaching = stored.teaching;
        record.stages = stored.stages;
    }
    if (stored.has_parts != 0) transfer_value(archive, record.edit_extras().parts);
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
            if (!archive.loading()) published_unreleased = backlog.unreleased();
            transfer_map(archive, published_unreleased.first_queued);
            transfer_value(archive, published_unreleased.overtaken);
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
    int count = archive.length(0, INT32_MAX, stored_size(version));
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
    // Another slot of a held decision's ranking is read only for its context.
    if (restoring_.empty() || record->number < restoring_.front()->number) return;
    const Record& held = *restoring_.front();
    if (record->number > held.number) reject("decision ", held.number, " is missing");
    record->start = held.start;
    record->reward = held.reward;
    record->is_settled = held.is_settled;
    record->is_open = held.is_open;
    record->place = held.place;
    record->flags |= held.flags;
    record->taught = held.taught;
    record->origin = held.origin;
    record->turn = held.turn;
    record->teaching = held.teaching;
    record->stages = held.stages;
    if (!held.extras().parts.empty()) record->edit_extras().parts = held.extras().parts;
    restoring_.pop_front();
    hold(record);
    teacher.on_restored(*record);
    if (record->has(kErased)) teacher.on_abandoned(*record);
}

}  // namespace neuralbandit
