#include "neuralbandit/agent/teacher.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/agent/open_decisions.hpp"
#include "neuralbandit/agent/transfer.hpp"
#include "neuralbandit/named/context_json.hpp"
#include "neuralbandit/policies/memo.hpp"

namespace neuralbandit {

namespace {

// Silence counts only up to the last report, since the next upload may be on its way, and a few in
// a row may fail. A pause of this many usual ones is no longer waited out, and is looked at again
// every few decisions.
constexpr double kPausesAwaited = 5;
constexpr std::int64_t kDecisionsBetweenSweeps = 16;
constexpr double kPausesRemembered = 3;
// An upload is over after so long without a report, or this share of the window. Orders that
// trickle in after a batch then wait for its silence, which falls due in lumps.
constexpr double kUploadSeconds = 10;
constexpr double kUploadShare = 1.0 / 60;
// A job that is run again uploads just after its batch, and has little of what an upload usually
// has. So a batch's age starts only after this share of the lag of reports, or this long.
constexpr double kShareOfLagAwaited = 0.5;
constexpr double kLongestAwaited = 12 * 3600;
// Where rewards come by visitor, hardly any happen after the visitor's next decision.
constexpr std::int64_t kResponsesPerOutlier = 50;
// A hang is worse than the slowest answer, and one freak answer is forgotten in time.
constexpr double kSilenceOverWorst = 2;
constexpr double kWorstKept = 0.999;

// Multiples of the golden ratio spread evenly over any run of decisions.
double quantile_of(const Record& record) {
    const std::uint64_t turns = std::uint64_t{record.turn} * 0x9E3779B97F4A7C15U;
    return static_cast<double>(turns >> 11U) * 0x1p-53;
}

}  // namespace

void Teacher::Counter::add(const Record& record, int count) {
    if (record.arm == kNoArm) {
        const auto entry = candidates.try_emplace(record.name()).first;
        entry->second += count;
        if (entry->second == 0) candidates.erase(entry);
        return;
    }
    if (record.arm >= static_cast<int>(arms.size())) arms.resize(record.arm + 1);
    arms[record.arm] += count;
}

std::int64_t Teacher::Counter::of(int arm, const Name& name) const {
    if (arm != kNoArm) return arm < static_cast<int>(arms.size()) ? arms[arm] : 0;
    const auto found = candidates.find(name);
    return found == candidates.end() ? 0 : found->second;
}

void Teacher::on_decision(Record& record, bool may_teach, double lag) {
    ++n_decisions_;
    if (!may_teach || !named_->policy().learns_early()) return;
    record.turn = static_cast<std::uint32_t>(n_decisions_);
    window_ = record.window;
    catch_up(lag, record.has(kInBatch));
    ++pause_;
    // A batch is made at one moment, so its rewards are not overdue however large it is.
    if (record.has(kInBatch)) usual_pause_ = std::max(usual_pause_, static_cast<double>(pause_));
    if (pause_ % kDecisionsBetweenSweeps == 0 && n_responses_ > 0 &&
        static_cast<double>(pause_) > kPausesAwaited * usual_pause_) {
        start_ageing(record.start, record.start, 0);
        sweep(record.start, lag);
    }
    record.teaching = kAwaited;
    pending_.add(record, 1);
    // Where silence cannot stand in for zeros that come late, all grades wait for the window's end.
    if (record.has(kSkipsSilence) && delays_.has_late_zeros(Delays::stage_at(window_))) return;
    record.teaching |= kFollowed;
    if (record.arm != kNoArm) decided_.add(record, 1);
    enter(record, 0);
}

void Teacher::on_restored(Record& record) {
    if (record.is(kAgeing)) enter(record, record.stages);
    if (record.is(kDue)) due_.emplace(scramble(record.turn), &record);
    if (record.is(kHeard)) heard_like(record).emplace(scramble(record.turn), &record);
}

void Teacher::on_reward(Record& record, double value, bool is_final, double now, double lag,
                        double usual_lag) {
    const bool is_first = !record.is(kReported);
    record.teaching |= kReported;
    n_reported_ += is_first;
    n_negative_ += is_first && value < 0;
    has_positive_ |= value > 0;
    worst_ = std::min(worst_ * kWorstKept, value);
    if (!record.is(kFollowed)) return;

    if (is_first && record.arm != kNoArm) reported_.add(record, 1);
    if (const auto pause = static_cast<double>(std::exchange(pause_, 0)); pause > 0)
        usual_pause_ += (pause - usual_pause_) * pause / (pause + kPausesRemembered * usual_pause_);
    start_ageing(record.has(kInBatch) ? record.start : now - lag, last_report_ = now, usual_lag);
    n_responses_ += value != 0;
    n_outliving_ += value != 0 && now - lag > record.superseded_at;

    // A part of 0 says only that the decision was shown, so it goes on ageing. So does one that has
    // no age yet, and either is taught with its reward when its silence would have been.
    if (record.is(kAgeing) && record.origin != kNever && (is_final || value != 0)) {
        const int stage = Delays::stage_at(now - record.origin);
        delays_.count_unanswered(record.arm, record.stages, stage);
        delays_.count_answer(record.arm, stage, value != 0);
        if (value == 0) delays_.count_ended(record.arm, stage);
        leave(record);
    }
    is_swept_ = false;
    if (record.is(kAgeing) && record.is(kAwaited)) return;
    // A reward waits for the silence of its time, or an upload would look like a wave of them.
    record.clear(kExcused);
    record.teaching |= kHeard;
    heard_like(record).emplace(scramble(record.turn), &record);
}

// Live decisions do not end the wait of a batch's rewards, which would then come in runs between
// the lumps of its silence.
void Teacher::catch_up(double lag, bool with_batches) {
    if (!std::exchange(is_swept_, true) && n_ageing_ > 0) with_batches |= sweep(last_report_, lag);
    if (with_batches) heard_.merge(heard_of_batches_);
    for (const auto& [place, record] : std::exchange(heard_, {})) {
        record->clear(kHeard);
        make_due(*record);
    }
}

void Teacher::enter(Record& record, int stages) {
    Cohort& cohort = cohorts_[stages];
    record.teaching |= kAgeing;
    record.stages = stages;
    record.slot = cohort.first_slot + cohort.records.size();
    cohort.records.push_back(&record);
    ++n_ageing_;
}

void Teacher::leave(Record& record) {
    if (!record.clear(kAgeing)) return;
    --n_ageing_;
    auto& [records, first_slot] = cohorts_[record.stages];
    records[record.slot - first_slot] = nullptr;
    for (; !records.empty() && records.front() == nullptr; ++first_slot) records.pop_front();
}

// Age runs from the first report that covers a decision, so all that one upload covers are equally
// old, and those made since it was exported have no age yet.
void Teacher::start_ageing(double made_by, double now, double lag) {
    const auto& [records, first_slot] = cohorts_[0];
    if (now < first_origin_ && !records.empty()) first_wait_ = now - records.front()->start;
    first_origin_ = std::min(first_origin_, now);
    const double wait = std::min(kShareOfLagAwaited * lag, kLongestAwaited);
    if (next_to_age_ - first_slot > records.size()) next_to_age_ = first_slot;
    for (; next_to_age_ - first_slot < records.size(); ++next_to_age_) {
        Record* record = records[next_to_age_ - first_slot];
        if (record == nullptr || record->origin != kNever) continue;
        if (record->start > made_by || (record->has(kInBatch) && now - record->start < wait)) break;
        record->origin = now;
    }
}

// Ages the unanswered decisions up to `horizon`, and then judges those that entered a stage.
// Says whether the silence of any batch fell due.
bool Teacher::sweep(double horizon, double lag) {
    const bool is_by_visitor = n_outliving_ * kResponsesPerOutlier < n_responses_;
    const auto end_of = [&](const Record& record) {
        return is_by_visitor ? record.superseded_at + lag : kNever;
    };
    for (int stages = Delays::kStages - 1; stages >= 0; --stages) {
        const auto& records = cohorts_[stages].records;
        const double next_age = Delays::start_of(stages);
        while (!records.empty() && horizon - records[0]->origin >= next_age) {
            Record& record = *records[0];
            const double end = end_of(record);
            const int stage =
                std::max(Delays::stage_at(std::min(horizon, end) - record.origin), stages - 1);
            delays_.count_unanswered(record.arm, stages, stage);
            leave(record);
            record.stages = stage + 1;
            end >= horizon ? enter(record, stage + 1) : delays_.count_ended(record.arm, stage);
            if (record.is(kAwaited)) aged_.push_back(&record);
        }
    }
    delays_.fit(Delays::stage_at(horizon - first_origin_), Delays::stage_at(first_wait_),
                Delays::stage_at(window_ + lag));
    bool has_batch = false;
    for (Record* record : aged_) {
        double share = delays_.blamed_share(record->arm, record->stages - 1);
        // One that ended before it began to age had only a part of the first stage.
        if (const double end = end_of(*record); end < record->origin)
            share *= (end - record->start) / (record->origin - record->start);
        if (quantile_of(*record) < share) {
            has_batch |= record->has(kInBatch);
            make_due(*record);
        } else if (!record->is(kAgeing) && !record->is(kDue)) {
            record->teaching |= kExcused;
            stop_waiting(*record);
        }
    }
    aged_.clear();
    delays_.fade();
    return has_batch;
}

void Teacher::stop_waiting(Record& record) {
    if (record.clear(kAwaited)) pending_.add(record, -1);
    if (record.clear(kHeard)) heard_like(record).erase(scramble(record.turn));
    if (record.clear(kDue)) due_.erase(scramble(record.turn));
}

void Teacher::make_due(Record& record) {
    record.teaching |= kDue;
    due_.emplace(scramble(record.turn), &record);
}

bool Teacher::has_due(double now) const {
    const double pause = std::max(kUploadSeconds, kUploadShare * window_);
    return !due_.empty() || (awaits_flush() && now > last_report_ + pause);
}

void Teacher::teach_due(double lag) { due_.empty() ? on_flush(lag) : teach(*due_.begin()->second); }

void Teacher::on_abandoned(Record& record) {
    leave(record);
    stop_waiting(record);
    record.clear(kFollowed);
}

void Teacher::on_arm_removed(int arm) {
    changes.note(*named_);
    delays_.forget_arm(arm);
    for (Counter* counter : {&decided_, &reported_}) {
        if (arm < static_cast<int>(counter->arms.size())) counter->arms[arm] = 0;
    }
}

bool Teacher::on_release(Record& record) {
    const bool is_excused = record.is(kExcused);
    if (!is_excused) teach(record);
    on_abandoned(record);
    return record.is(kExposed) || (is_excused && !std::isnan(record.reward));
}

// Brings the policy up to date with what the decision has earned so far.
void Teacher::teach(Record& record) {
    stop_waiting(record);
    double outcome = record.is_settled ? record.reward : add_part(record, "", 0);
    // Checkpoints of version 1 do not say what was reported.
    const bool is_silent =
        !record.is(kReported) && record.extras().parts.empty() &&
        (!record.is_settled || std::isnan(outcome) || outcome == record.default_reward);
    if (is_silent) {
        if (record.is(kExposed) || record.has(kSkipsSilence)) return;
        // Silence may have turned out to be bad since the decision was made.
        const bool is_open_question = silence_ == Silence::kUnstated && record.default_reward == 0;
        outcome = is_open_question ? value_of_silence() : record.default_reward;
    }
    const RewardRange range = named_->reward_range();  // it may have changed since
    outcome = std::clamp(outcome, range.low, range.high);
    const bool is_exposed = record.is(kExposed);
    if (is_exposed && outcome == record.taught) return;
    if (!update(record, {outcome - record.taught, is_exposed ? 0.0 : 1.0})) return;
    record.teaching |= kExposed;
    record.taught = outcome;
}

bool Teacher::update(const Record& record, Feedback feedback) {
    decision_.arm = record.arm;
    decision_.probability = record.probability;
    decision_.number = record.number;
    decision_.position = record.position;
    decision_.ordinal = record.turn;
    const DescriptionPointer& shown = record.extras().shown;
    try {
        unpack_memo(record.memo(), decision_);
        if (std::exchange(features_of_, 0) != record.number) {
            features_.clear();
            parse_features(record.context(), named_->hasher(), features_);
        }
        named_->learn(features_, shown ? &shown->features : nullptr, decision_, feedback);
    } catch (const std::exception& error) {
        // A full table of counts, say. The caller of the moment did nothing wrong.
        if (refusal.empty()) refusal = error.what();
        return false;
    }
    changes.on_update(*named_, record.time);
    return true;
}

double Teacher::value_of_silence() const {
    const bool is_bad = !has_positive_ && 2 * n_negative_ > n_decisions_;
    return is_bad ? std::max(kSilenceOverWorst * worst_, named_->reward_range().low) : 0;
}

float Teacher::pending(int arm, const Name& name) const {
    const std::int64_t waiting = pending_.of(arm, name);
    const auto count = static_cast<float>(waiting + expected_.of(arm, name));
    if (silence_ != Silence::kSkipped) return count;
    // Only those that will be graded have anything to tell.
    const std::int64_t graded = arm == kNoArm ? n_reported_ : reported_.of(arm, name);
    const std::int64_t decided = arm == kNoArm ? n_decisions_ : decided_.of(arm, name);
    return count * static_cast<float>(graded + 1) /
           static_cast<float>(std::max(decided - waiting, graded) + 1);
}

void Teacher::transfer(Archive& archive, std::uint32_t version) {
    changes.transfer(archive, version);
    if (version == 1) return;
    for (Counter* counter : {&pending_, &decided_, &reported_}) {
        transfer_value(archive, counter->arms);
        archive.require_within(counter->arms, std::int64_t{0}, kMaxCount);
        transfer_map(archive, counter->candidates);
    }
    for (std::int64_t* count : {&n_decisions_, &n_reported_, &n_negative_}) archive.count(*count);
    transfer_all(archive, has_positive_, worst_);
    if (archive.is_snapshot()) return;
    for (std::int64_t* count : {&pause_, &n_responses_, &n_outliving_}) archive.count(*count);
    transfer_all(archive, first_origin_, first_wait_, window_, last_report_, usual_pause_,
                 is_swept_);
    delays_.transfer(archive);
}

}  // namespace neuralbandit
