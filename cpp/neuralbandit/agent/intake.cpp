#include "neuralbandit/agent/intake.hpp"

#include <algorithm>
#include <utility>

#include "neuralbandit/agent/worker.hpp"

namespace neuralbandit {

namespace {

constexpr double kShortestGap = 0.5;  // seconds; the usual pause between messages is no event

Interrupted rejection() {
    Interrupted counted;
    counted.rejected = 1;
    return counted;
}

template <typename Row>
Row row_from(Archive& archive) {
    Row row;
    transfer_row(archive, row);
    return row;
}

}  // namespace

Intake::Intake(Agent& agent, Outbox& outbox, FindText find_text)
    : agent_(agent),
      outbox_(outbox),
      reader_(agent.named().hasher(), [&outbox, find_text = std::move(find_text)](std::int64_t id) {
          const auto unwritten = outbox.texts.find(id);
          return unwritten == outbox.texts.end() ? find_text(id) : unwritten->second.text;
      }) {}

void Intake::read_message(std::string_view message, double now) {
    const std::size_t n_before = events_.size();
    try {
        for (Archive archive = Archive::for_loading(message); archive.remaining() > 0;) {
            std::uint8_t tag = 0;
            archive.value(tag, 0, static_cast<std::uint8_t>(RowTag::kEvent));
            if (static_cast<RowTag>(tag) == RowTag::kDecision) {
                read(row_from<DecisionRow>(archive));
            } else if (static_cast<RowTag>(tag) == RowTag::kEvent) {
                read(row_from<EventRow>(archive));
            } else {
                read(row_from<TextRow>(archive));
            }
        }
    } catch (const std::invalid_argument&) {
        events_.resize(n_before);
        events_.push_back({{0, now}, rejection()});
    }
}

void Intake::prepare(Event& event) {
    auto* decided = std::get_if<Decided>(&event.fact);
    if (decided == nullptr) return;
    find_arm(*decided, agent_.named());
    Record& record = *decided->record;
    if (const auto found = exclusions_.find(record.number); found != exclusions_.end())
        record.flags |= found->second;
    if (forgotten_.first <= record.time && record.time < forgotten_.second)
        record.flags |= kForgotten;
}

void Intake::restore() {
    for (Event& event : std::exchange(events_, {})) {
        prepare(event);
        agent_.restore(std::get<Decided>(event.fact).record);
    }
}

void Intake::replay() {
    std::sort(events_.begin(), events_.end(),
              [](const Event& a, const Event& b) { return a.at.number < b.at.number; });
    for (Event& event : std::exchange(events_, {})) {
        prepare(event);
        agent_.apply(event);
    }
}

void Intake::accept(double now) {
    for (auto& [at, fact] : std::exchange(events_, {})) {
        const double time = std::min(std::max(at.time, agent_.progress.time), now);
        // The settings of a program that has just started apply to the time before it.
        if (vacancy_ && !std::holds_alternative<Configured>(fact))
            account_for_vacancy(at.time, time);
        if (auto* decided = std::get_if<Decided>(&fact)) {
            decided->record->time = time;
            if (agent_.budgets.spans_periods(at.time, time)) decided->record->flags |= kCarriedOver;
            find_arm(*decided, agent_.named());
        } else if (auto* reward = std::get_if<Rewarded>(&fact)) {
            const RecordPointer record = agent_.open.find(std::exchange(reward->id, {}));
            reward->decision = record && !record->is_settled ? record->number : 0;
            if (reward->decision == 0) fact = Ignored{};
        } else if (auto* gone = std::get_if<Ignored>(&fact); gone && gone->why == Verdict::kGone) {
            gone->why = agent_.why_gone(gone->id);
        }
        try {
            agent_.record(std::move(fact), time);
        } catch (const std::exception&) {  // a policy that cannot grow, say
            agent_.record(rejection(), time);
        }
    }
}

void Intake::account_for_vacancy(double posted, double now) {
    auto& [start, resumed] = *vacancy_;  // NOLINT(*unchecked-optional-access)
    Interrupted gap;
    gap.start = start;
    gap.end = std::min(posted, resumed);
    start = std::max(start, gap.end);
    if (gap.end - gap.start > std::min(kShortestGap, agent_.rules.reward_window / 2))
        agent_.record(std::move(gap), now);
}

void Intake::end_vacancy(double now) {
    if (vacancy_) account_for_vacancy(kNever, now);
    vacancy_.reset();
}

}  // namespace neuralbandit
