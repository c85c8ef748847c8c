#include "neuralbandit/agent/delays.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace neuralbandit {

namespace {

constexpr double kPromptSeconds = 0.25;
// An arm needs about this many reports in a stage to set its own pace there.
constexpr double kPriorReports = 3;
constexpr double kRememberedResponses = 8192;
// Of a decision that ended with no response, at the ages that it never reaches. Else, where nearly
// all end so, one late order among the few others would seem to promise one from everybody.
constexpr double kEndedWeight = 0.05;
// What takes an eighth of the window is late, and a few late zeros are no habit.
constexpr int kLateStages = 6;
constexpr double kPriorZeros = 30;
// Among more arms than this, each has too few reports to be worth a table.
constexpr int kMaxOwnTables = 256;

const Delays::ByStage kStageStarts = []() noexcept {
    Delays::ByStage starts{};
    for (int stage = 1; stage < Delays::kStages; ++stage)
        starts[stage] =
            std::ldexp(kPromptSeconds * (stage % 2 == 0 ? M_SQRT2 : 1), (stage - 1) / 2);
    return starts;
}();

double total(const Delays::ByStage& values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

int Delays::stage_at(double age) {
    const auto* const second = kStageStarts.begin() + 1;
    return static_cast<int>(std::upper_bound(second, kStageStarts.end(), age) - second);
}

double Delays::start_of(int stage) { return kStageStarts[stage]; }

template <typename Count>
void Delays::count(int arm, const Count& count) {
    count(all_);
    if (arm < 0 || arm >= kMaxOwnTables) return;
    if (arm >= static_cast<int>(arms_.size())) arms_.resize(arm + 1);
    count(arms_[arm]);
}

void Delays::count_unanswered(int arm, int first, int last) {
    count(arm, [&](Table& table) {
        for (int stage = first; stage <= last; ++stage) ++table.unanswered[stage];
    });
}

void Delays::count_ended(int arm, int stage) {
    count(arm, [&](Table& table) {
        for (int later = stage + 1; later < kStages; ++later)
            table.unanswered[later] += kEndedWeight;
    });
}

void Delays::count_answer(int arm, int stage, bool is_response) {
    count(arm, [&](Table& table) {
        ++table.answers[stage];
        table.responses[stage] += is_response;
    });
}

void Delays::forget_arm(int arm) {
    if (arm < static_cast<int>(arms_.size())) arms_[arm] = {};
}

void Delays::fade() {
    if (total(all_.responses) < kRememberedResponses) return;
    const auto halve = [](Table& table) {
        for (ByStage* counts : {&table.unanswered, &table.answers, &table.responses}) {
            for (double& count : *counts) count /= 2;
        }
    };
    halve(all_);
    std::for_each(arms_.begin(), arms_.end(), halve);
}

void Delays::fit(int lived, int awaited, int last) {
    last_ = std::max(lived, last);
    const auto hazards = [&](const ByStage& events) {
        ByStage hazards{};
        for (int stage = 0; stage <= lived; ++stage)
            hazards[stage] = events[stage] / (all_.unanswered[stage] + 1);
        // Ages that nobody has reached go on like the last few, but prompt rewards are no sign of
        // slow ones. Silence that is taught cannot be taken back, so one more event is assumed.
        double recent = 1;
        double at_risk = 1;
        for (int stage = std::max(lived - 3, 0); stage <= lived; ++stage) {
            recent += stage > 0 ? events[stage] : 0;
            at_risk += all_.unanswered[stage];
        }
        // A first upload only seems prompt, since ages run from it.
        const double tail = lived < awaited ? total(hazards) / 4 : recent / at_risk;
        for (int stage = std::max(lived, awaited) + 1; stage <= last_; ++stage)
            hazards[stage] = tail;
        return hazards;
    };
    answer_hazards_ = hazards(all_.answers);
    response_hazards_ = hazards(all_.responses);
    all_.is_fitted = false;
    for (Table& table : arms_) table.is_fitted = false;
}

// The pooled hazard times a ratio, which starts at the arm's overall one and follows its counts
// from stage to stage. So an arm that is slow so far is expected to have more to come.
Delays::ByStage Delays::own_hazards(const Table& table, const ByStage& events,
                                    const ByStage& pooled) const {
    const double expected =
        std::inner_product(pooled.begin(), pooled.end(), table.unanswered.begin(), 0.0);
    double ratio = (total(events) + 1) / (expected + 1);
    ByStage hazards{};
    for (int stage = 0; stage <= last_; ++stage) {
        if (pooled[stage] == 0) continue;
        ratio = (events[stage] + kPriorReports * ratio) /
                (table.unanswered[stage] * pooled[stage] + kPriorReports);
        hazards[stage] = ratio * pooled[stage];
    }
    return hazards;
}

void Delays::fit(Table& table, const ByStage& answers, const ByStage& responses) const {
    ByStage silent{};   // the share of decisions, by the end of each stage
    ByStage arrived{};  // responses a decision, likewise
    double share = 1;
    double sum = 0;
    for (int stage = 0; stage <= last_; ++stage) {
        arrived[stage] = sum += share * responses[stage];
        silent[stage] = share *= 1 - std::min(answers[stage], 1.0);
    }
    for (int stage = 0; stage <= last_; ++stage) {
        const double to_come = sum > 0 ? 1 - arrived[stage] / sum : 1;
        table.blamed_shares[stage] = to_come < silent[stage] ? 1 - to_come / silent[stage] : 0;
    }
    table.is_fitted = true;
}

double Delays::blamed_share(int arm, int stage) {
    const bool has_table = arm >= 0 && arm < static_cast<int>(arms_.size());
    Table& table = has_table ? arms_[arm] : all_;
    if (!table.is_fitted && has_table) {
        fit(table, own_hazards(table, table.answers, answer_hazards_),
            own_hazards(table, table.responses, response_hazards_));
    } else if (!table.is_fitted) {
        fit(table, answer_hazards_, response_hazards_);
    }
    return table.blamed_shares[std::min(stage, last_)];
}

bool Delays::has_late_zeros(int last) const {
    const auto from = [](const ByStage& counts, int stage) {
        return std::accumulate(counts.begin() + stage, counts.end(), 0.0);
    };
    const int late = std::max(last - kLateStages, 1);
    const double responses = total(all_.responses);
    const double late_responses = from(all_.responses, late);
    const double late_zeros = from(all_.answers, late) - late_responses;
    const double zeros = total(all_.answers) - responses;
    return late_zeros / (zeros + kPriorZeros) > late_responses / (responses + 1) + 0.5;
}

void Delays::transfer(Archive& archive) {
    const auto transfer_table = [&](Table& table) {
        for (ByStage* counts : {&table.unanswered, &table.answers, &table.responses}) {
            archive.values(*counts);
            archive.require_within(*counts, 0.0, kMaxSum);
        }
    };
    transfer_table(all_);
    arms_.resize(archive.length(arms_.size(), kMaxOwnTables, sizeof(ByStage)));
    std::for_each(arms_.begin(), arms_.end(), transfer_table);
}

}  // namespace neuralbandit
