#include "neuralbandit/agent/agent.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace neuralbandit {

namespace {

constexpr std::size_t kClosingsPerUpdate = 16;  // closing a window costs far less than an update
constexpr std::size_t kWorkersRemembered = 1024;
constexpr double kUnlimited = 1e300;  // settings stand for infinity by this, which JSON can hold
constexpr double kMaxTotal = 1e305;

}  // namespace

void Agent::replace_policy(NamedPolicy& named) {
    named_ = &named;
    teacher.replace_policy(named);
}

void Agent::apply(Event& event) {
    const Progress& at = event.at;
    if (at.number != progress.number + 1) reject("event ", progress.number + 1, " is missing");
    clock.set(progress.time = at.time);
    if (at.number == 1) lag_.start(clock.now());
    for (;;) {
        while (at.updates < 0 && has_due()) update();
        const RecordPointer oldest = at.closed_through > 0 ? open.oldest() : nullptr;
        if (!oldest || oldest->number > at.closed_through) break;
        close(oldest);
    }
    progress.closed_through = std::max(progress.closed_through, at.closed_through);
    while (progress.updates < at.updates && has_due()) update();
    // The number is taken only once the fact has been, since a policy may refuse to grow.
    std::visit([this](auto& fact) { on(fact); }, event.fact);
    progress.number = at.number;
    is_ahead_ = false;
    recorder_->on_event(event);
}

void Agent::record(Fact fact, double time) {
    if (time != progress.time) record_progress();
    Event event{{progress.number + 1, time, progress.closed_through, progress.updates},
                std::move(fact)};
    apply(event);
}

void Agent::record_progress() {
    if (is_ahead_) record(Tick{}, progress.time);
}

std::vector<std::int64_t> Agent::overdue(double time, std::size_t limit) const {
    std::vector<std::int64_t> numbers;
    // Until the first reward, nothing says how late a batch's will be.
    const double batch_time =
        teacher.has_reports() ? lag_.horizon(flushed_at_) : flushed_at_ - ReportLag::kLongestPause;
    open.overdue(lag_.horizon(clock.peek(time)), batch_time, limit, numbers);
    std::sort(numbers.begin(), numbers.end());
    return numbers;
}

bool Agent::is_behind(double time) const {
    return time < clock.reading() || backlog.has_due() || teacher.has_due(clock.peek(time)) ||
           !overdue(time, 1).empty();
}

void Agent::advance(double time, int effort) {
    advance(time, overdue(time, effort * kClosingsPerUpdate), effort);
}

void Agent::advance(double time, const std::vector<std::int64_t>& closing, int effort) {
    record_progress();
    clock.set(progress.time = time);
    Closed early;
    for (const std::int64_t number : closing) {
        const RecordPointer record = open.find(number);
        if (!record) continue;
        if (record == open.oldest()) {
            close(record);
            progress.closed_through = number;
        } else {
            early.decisions.push_back(number);
        }
    }
    if (!early.decisions.empty()) record(std::move(early), time);
    is_ahead_ = true;
    for (int i = 0; i < effort && has_due(); ++i) update();
}

void Agent::on(Decided& decided) {
    Record& record = *decided.record;
    record.number = progress.number + 1;
    record.start = clock.now();
    ++counts.decisions;
    counts.held_out += record.has(kHeldOut);
    budgets.charge(record);
    if (ArmState* arm = roster.find(record.arm, record.arms_as_of)) ++arm->decisions;
    record.is_open = true;
    hold(decided.record);
    teacher.on_decision(record, may_teach(record) && !is_skipped(record), lag_.seconds());
    named_->policy().generator().set_state(static_cast<std::uint64_t>(decided.random_state));
}

void Agent::hold(const RecordPointer& record) {
    if (record->is_open) open.add(record);
    backlog.add(record);
}

void Agent::on(Rewarded& reward) {
    const RecordPointer record = open.find(reward.decision);
    if (!record || record->is_settled || !std::isfinite(reward.value))
        reject("decision ", reward.decision, " cannot take this reward");
    if (reward.lag >= 0) lag_.observe(clock.now(), reward.lag, true);
    const RewardRange range = named_->reward_range();
    const double sum = add_part(*record, reward.part, reward.value);
    reward.total = std::clamp(sum, range.low, range.high);
    budgets.on_reward(reward.value);
    teacher.on_reward(*record, reward.value, reward.part.empty(), clock.now(),
                      std::max(reward.lag, 0.0), reward.lag >= 0 ? lag_.seconds() : 0);
    if (!reward.part.empty()) return;
    settle(record, sum, true);
    if (!open.is_still_needed(*record)) close(record);
    if (backlog.has_due()) release();  // so a prompt reward is learnt at once
}

void Agent::on(const Ignored& ignored) {
    counts.repeated += ignored.why == Verdict::kRepeated;
    counts.late += ignored.why == Verdict::kLate;
    if (ignored.lag >= 0 && ignored.why != Verdict::kRepeated)
        lag_.observe(clock.now(), ignored.lag, false);
}

void Agent::on(const ArmChanged& change) {
    const NamedArm* arm = named_->find(change.name);
    if (change.kind == ArmChanged::Kind::kRemoved && arm != nullptr) {
        each_held([&](const RecordPointer& record) {
            if (record->arm == arm->index) teacher.on_abandoned(*record);
        });
        teacher.on_arm_removed(arm->index);
    }
    roster.apply(change, progress.number + 1, *named_, *recorder_);
}

void Agent::on(const Listed& list) { roster.apply(list, progress.number + 1, *named_, *recorder_); }

void Agent::on(const Configured& configured) {
    const double holdout = rules.holdout;
    configure(configured.changes);
    if (rules.holdout != holdout && counts.decisions > 0)
        former_holdouts.emplace_back(progress.number, holdout);
    if (const auto horizon = configured.changes.find("horizon");
        horizon != configured.changes.end())
        named_->erase_rounds_before(static_cast<std::int64_t>(horizon->second));
    drop_from(configured.first_dropped);
}

void Agent::configure(const Settings& changes) {
    for (const auto& [name, value] : changes) settings[name] = value;
    const auto get = [&](const char* name, double otherwise = 0) {
        const auto found = settings.find(name);
        return found == settings.end() ? otherwise : found->second;
    };
    rules = {get("reward_window"),  get("default_reward"), static_cast<Silence>(get("silence")),
             get("holdout"),        get("sticky"),         get("expire_while_down") != 0,
             get("taught_share", 1)};
    teacher.set_silence(rules.silence);
    if (changes.count("reward_low") == 0) return;
    const auto end = [&](const char* name) {
        return std::abs(get(name)) < kUnlimited ? get(name) : get(name) * kNever;
    };
    named_->set_reward_range({end("reward_low"), end("reward_high")});
}

// A pending decision that spent over half of its window in an outage is dropped, since its silence
// says little. The later ones go with it even if rewarded: keeping the clicks and dropping the rest
// would mislead the policy as badly. A batch's rewards wait for the agent, so it loses nothing.
void Agent::on(const Interrupted& interruption) {
    std::vector<std::int64_t> stored;
    for (const Id& id : interruption.in_doubt) {
        if (const RecordPointer record = open.find(id)) stored.push_back(record->number);
    }
    exclude(stored, kForgotten);  // nobody has their ids
    const auto n_stored = static_cast<std::int64_t>(stored.size());
    counts.unrecorded += std::max(interruption.unrecorded, n_stored) - n_stored;
    counts.rejected += interruption.rejected;
    drop_from(interruption.first_dropped);
    if (rules.expires_while_down || interruption.end <= interruption.start) return;

    const double offset = clock.now() - clock.reading();
    const double start = interruption.start + offset;
    const double end = interruption.end + offset;
    std::map<std::pair<double, bool>, std::int64_t> firsts;
    open.each([&](const RecordPointer& one) {
        const double unwatched = std::min(one->deadline(), end) - std::max(one->start, start);
        if (!one->is_settled && one->place != Place::kDropped && !one->has(kInBatch) &&
            unwatched > one->window / 2) {
            firsts.try_emplace(one->terms(), one->number);
        }
    });
    drop([&](const Record& record) {
        const auto found = firsts.find(record.terms());
        return found == firsts.end() ? INT64_MAX : found->second;
    });
}

template <typename FirstOf>
void Agent::drop(const FirstOf& first_of) {
    for (const RecordPointer& record : backlog.drop(first_of)) {
        ++counts.dropped;
        teacher.on_abandoned(*record);
        recorder_->on_mark(record->number, kDropped);
    }
}

void Agent::drop_from(std::int64_t first) {
    if (first > 0) drop([&](const Record& /*record*/) { return first; });
}

void Agent::on(const Closed& closed) {
    for (const std::int64_t number : closed.decisions) {
        const RecordPointer record = open.find(number);
        if (!record) continue;
        if (!record->is_settled) recorder_->on_mark(number, kClosedEarly);
        close(record);
    }
}

void Agent::on(const Flushed& /*flushed*/) {
    flushed_at_ = clock.now();
    teacher.on_flush(lag_.seconds());
}

void Agent::close(const RecordPointer& record) {
    open.remove(*record);
    if (record->is_settled) return recorder_->on_leave(*record);
    const bool has_parts = !record->extras().parts.empty();
    const double silence = record->has(kSkipsSilence) ? std::nan("") : record->default_reward;
    settle(record, has_parts ? add_part(*record, "", 0) : silence, has_parts);
    if (record->id.serial < kFirstWorkerSerial) return;
    auto& [number, serial] = expired_[record->id.session];
    number = record->number;
    serial = std::max(serial, record->id.serial);
    if (expired_.size() <= kWorkersRemembered) return;
    const auto is_older = [](const auto& a, const auto& b) { return a.second < b.second; };
    expired_.erase(std::min_element(expired_.begin(), expired_.end(), is_older));
}

Verdict Agent::why_gone(const Id& id) const {
    // If its window is not known to have closed, only a reward can have settled it.
    const auto worker = expired_.find(id.session);
    const bool was_rewarded =
        id.serial < kFirstWorkerSerial
            ? progress.closed_through < id.serial && id.serial <= progress.number
            : worker == expired_.end() || worker->second.second < id.serial;
    return was_rewarded ? Verdict::kRepeated : Verdict::kLate;
}

void Agent::settle(const RecordPointer& record, double sum, bool is_rewarded) {
    const RewardRange range = named_->reward_range();
    const bool has_outcome = !std::isnan(sum);
    record->reward = has_outcome ? std::clamp(sum, range.low, range.high) : sum;
    record->is_settled = true;
    counts.clipped += is_rewarded && record->reward != sum;
    Tally* const arm = roster.find(record->arm, record->arms_as_of);
    for (Tally* tally : {static_cast<Tally*>(&counts), arm}) {
        if (tally == nullptr) continue;
        ++(is_rewarded ? tally->rewarded : tally->expired);
        const double total = tally->total_reward + (has_outcome ? record->reward : 0);
        tally->total_reward = std::clamp(total, -kMaxTotal, kMaxTotal);
    }
    backlog.on_settled(record);
}

bool Agent::may_teach(const Record& record) {
    return !record.has(kTeachesNothing) &&
           (record.has(kCandidate) || roster.find(record.arm, record.arms_as_of) != nullptr);
}

// By its number alone, so whatever its context, its arm and its reward.
bool Agent::is_skipped(const Record& record) const {
    const double point = static_cast<double>(scramble(record.number) >> 11U) * 0x1p-53;
    return !record.is(kFollowed) && point >= rules.taught_share;
}

void Agent::update() {
    if (!teacher.has_due(clock.now())) return release();
    ++progress.updates;
    teacher.teach_due(lag_.seconds());
}

void Agent::release() {
    ++progress.updates;
    const RecordPointer record = backlog.release();
    counts.skipped += may_teach(*record) && is_skipped(*record);
    if (may_teach(*record) && !is_skipped(*record)) {
        counts.learnt += teacher.on_release(*record);
    } else {
        teacher.on_abandoned(*record);
    }
    recorder_->on_release(record);
}

void Agent::exclude(Span<std::int64_t> numbers, Flag flag) {
    if (numbers.size() == 0) return;
    for (const std::int64_t number : numbers) recorder_->on_mark(number, flag);
    const auto is_excluded = [&](std::int64_t number) {
        return std::binary_search(numbers.begin(), numbers.end(), number);
    };
    each_held([&](const RecordPointer& record) {
        if (!is_excluded(record->number)) return;
        if (restoring_.empty()) teacher.on_abandoned(*record);  // or else restore() does
        record->flags |= flag;
        if (flag != kErased) return;
        open.anonymise(*record);
        record->set_text(record->name(), "", "", "");
        record->edit_extras().above = nullptr;
        for (auto& [name, value] : record->edit_extras().parts) name = "-";
    });
    if (flag == kErased) named_->erase_rounds(is_excluded);
}

std::vector<std::int64_t> Agent::held(std::string_view visitor) const {
    std::vector<std::int64_t> numbers;
    each_held([&](const RecordPointer& record) {
        if (visitor.empty() || record->visitor() == visitor) numbers.push_back(record->number);
    });
    std::sort(numbers.begin(), numbers.end());
    return numbers;
}

std::int64_t Agent::oldest_held() const {
    const RecordPointer oldest = restoring_.empty() ? open.oldest() : restoring_.front();
    return std::min({oldest ? oldest->number : INT64_MAX, backlog.oldest(), progress.number + 1});
}

}  // namespace neuralbandit
