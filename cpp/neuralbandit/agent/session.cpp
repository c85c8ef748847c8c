#include "neuralbandit/agent/session.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "neuralbandit/named/context_json.hpp"

namespace neuralbandit {

namespace {

constexpr int kUpdatesPerCall = 32;
constexpr std::size_t kMaxBudgets = 100;
constexpr int kScoresToPrice = 60000;  // in a batch; steering mends what a sample gets wrong
constexpr double kClockTolerance = 1;  // seconds by which another machine's may be ahead

}  // namespace

void Session::attach(Agent& agent) {
    agent_ = &agent;
    chooser.attach(agent);
}

void Session::emit(Fact fact, double time) { agent_->record(std::move(fact), time); }

void Session::advance(double time) { agent_->advance(time, kUpdatesPerCall); }

std::pair<std::int64_t, std::int64_t> Session::next_serial(std::int64_t n_drafts) const {
    return {agent_->progress.number + 1 + n_drafts, agent_->counts.decisions + n_drafts};
}

const std::vector<RecordPointer>& Session::choose(const Visit& visit, double time) {
    chooser.resolve(visit);
    advance(time);
    drafts_.clear();
    chosen_.clear();
    take_budgets(time);
    draft(visit, time, 0);
    const bool is_new = !drafts_.empty();
    commit(time);
    if (is_new) agent_->teacher.keep_features(chosen_[0]->number, visit.context.features);
    return chosen_;
}

void Session::take_budgets(double time) {
    chooser.budgets = budgets();
    chooser.budgets.advance(time);
}

Forecast Session::forecast(const Visit& visit, Forecast::Wanted wanted, double time) {
    take_budgets(time);
    // A worker would fill its balances first.
    for (auto& [name, budget] : chooser.budgets.by_name) budget.balance = kNever;
    return chooser.forecast(visit, wanted);
}

void Session::begin_batch(const ContextBatch& rows, Visit& offer, double time) {
    if (rows.visitors.size() != rows.contexts.size()) reject("the batch lacks some visitors");
    chooser.resolve(offer);
    agent_->record_progress();  // or a tick would take the first row's number
    drafts_.clear();
    chosen_.clear();
    random_state_before_ = agent_->named().policy().generator().state();
    take_budgets(time);
    order_.clear();
    if (!budgets().empty()) plan_batch(rows, offer, time);
}

// Shuffled, the rows drawn so far are a fair sample of the rest, however the batch was sorted.
void Session::plan_batch(const ContextBatch& rows, Visit& offer, double time) {
    order_.resize(rows.contexts.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::unordered_set<std::string_view> visitors;
    const auto is_new = [&](int row) {
        offer.visitor = rows.visitors[row];
        if (agent_->rules.sticky == 0 || offer.visitor.empty()) return true;
        return visitors.insert(rows.visitors[row]).second && !stuck(offer, time);
    };
    int n_new = 0;
    Random random = Random(agent_->named().hasher().seed(), Purpose::kExploration)
                        .branch(agent_->counts.decisions);
    for (int row = 0; row < static_cast<int>(order_.size()); ++row) {
        if (!is_new(row)) continue;
        std::swap(order_[n_new], order_[row]);
        std::swap(order_[n_new], order_[random.below(n_new + 1)]);
        ++n_new;
    }
    if (n_new == 0) return;
    std::vector<std::string_view> sample(
        std::min(n_new, 100 + kScoresToPrice / chooser.n_offered()));
    for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = rows.contexts[order_[i]];
    for (auto& [name, budget] : chooser.budgets.by_name) budget.begin_batch(n_new);
    chooser.price(offer, sample);
}

void Session::draft_rows(const ContextBatch& rows, std::size_t start, std::size_t stop,
                         Visit& offer, double time) {
    for (std::size_t turn = start; turn < std::min(stop, rows.contexts.size()); ++turn) {
        const std::size_t row = order_.empty() ? turn : order_[turn];
        offer.context.json = rows.contexts[row];
        parse_features(offer.context.json, agent_->named().hasher(), offer.context.features);
        offer.visitor = rows.visitors[row];
        const std::size_t n_drafts = drafts_.size();
        draft(offer, time, kInBatch);
        if (drafts_.size() == n_drafts) continue;
        agent_->teacher.expect(*chosen_.back());
        chooser.budgets.charge(*chosen_.back());
        if (chosen_.back()->has(kSticky)) batch_visitors_[offer.visitor] = chosen_.back();
    }
}

void Session::abandon_batch() {
    if (drafts_.empty()) return;
    agent_->named().policy().generator().set_state(random_state_before_);
    agent_->teacher.forget_expected();
    drafts_ = {};
    chosen_ = {};
    batch_visitors_ = {};
}

void Session::commit(double time) {
    for (Decided& decided : drafts_) emit(std::move(decided), time);
    drafts_.clear();
}

std::vector<RecordPointer> Session::commit_batch(double time) {
    agent_->teacher.forget_expected();
    const bool has_drawn = !drafts_.empty();
    commit(time);
    drafts_.shrink_to_fit();
    batch_visitors_ = {};
    if (order_.empty()) return std::move(chosen_);
    for (const auto& [name, budget] : chooser.budgets.by_name) {
        if (has_drawn) emit(Budgeted{Budgeted::Kind::kPriced, name, {}, budget.batch_level}, time);
    }
    std::vector<RecordPointer> by_row(chosen_.size());
    for (std::size_t i = 0; i < chosen_.size(); ++i) by_row[order_[i]] = std::move(chosen_[i]);
    return by_row;
}

RecordPointer Session::stuck(const Visit& visit, double time) {
    if (const auto found = batch_visitors_.find(visit.visitor); found != batch_visitors_.end())
        return found->second;
    const double now = agent_->clock.peek(time);
    return open().latest_of(visit.visitor, [&](const Record& record) {
        return record.has(kSticky) && now - record.start <= agent_->rules.sticky &&
               now <= record.deadline() && chooser.fits(visit, record);
    });
}

void Session::draft(const Visit& visit, double time, std::uint16_t flags) {
    const Rules& rules = agent_->rules;
    const bool is_sticky = rules.sticky > 0 && !visit.visitor.empty();
    if (RecordPointer slot = is_sticky ? stuck(visit, time) : nullptr) {
        const auto first = static_cast<std::ptrdiff_t>(chosen_.size());
        for (; slot; slot = slot->extras().above) chosen_.insert(chosen_.begin() + first, slot);
        return;
    }
    const std::size_t first = drafts_.size();
    auto [serial, turn] = next_serial(static_cast<std::int64_t>(first));
    chooser.choose(visit, serial, turn, drafts_);
    const std::uint64_t random_state = agent_->named().policy().generator().state();
    const bool is_unstated = rules.silence == Silence::kUnstated;
    flags |= (is_sticky ? kSticky : 0) | (rules.silence == Silence::kSkipped ? kSkipsSilence : 0);
    for (std::size_t i = first; i < drafts_.size(); ++i) {
        Record& record = *drafts_[i].record;
        record.id = {number_, serial++};
        record.time = time;
        record.window = rules.reward_window + (is_sticky ? rules.sticky : 0);
        record.default_reward =
            is_unstated ? agent_->teacher.value_of_silence() : rules.default_reward;
        record.arms_as_of = agent_->progress.number;
        record.flags |= flags;
        drafts_[i].random_state = static_cast<std::int64_t>(random_state);
        chosen_.push_back(drafts_[i].record);
    }
}

void Session::check(const Report& report, double time) const {
    if (report.time && *report.time - skew > time + kClockTolerance) {
        reject("a reward's time is ", *report.time - skew - time,
               " s in the future; it must be when the ",
               "reward happened, in seconds by the agent's clock");
    }
    const RewardRange range = agent_->named().reward_range();
    if (report.part.empty() && !(range.low <= report.value && report.value <= range.high)) {
        reject("reward must be in [", range.low, ", ", range.high, "], which is the agent's ",
               "reward_range, but is ", report.value);
    }
}

double Session::happened(const Report& report, double time) const {
    return std::min(report.time.value_or(kNever) - skew, time);
}

Judgement Session::judge(const Report& report, double time) const {
    return open().judge(report, happened(report, time), time, agent_->clock.peek(time));
}

double Session::lag_of(const Report& report, double time) const {
    return report.time ? std::max(time + skew - *report.time, 0.0) : -1;
}

Verdict Session::reward(const Report& report, double time) {
    check(report, time);
    Judgement judgement = judge(report, time);
    const Verdict verdict = judgement.verdict;
    if (verdict == Verdict::kAmbiguous) {
        reject(
            "this visitor's latest decision was a ranking, so say which arm earned the reward, "
            "with reward_visitor(arm=) or by its id");
    }
    // A window that has passed must not close before it has taken a reward that was inside it.
    if (!report.time) advance(time);
    accept(report, std::move(judgement), time);
    return verdict;
}

std::vector<Verdict> Session::reward_many(const std::vector<Report>& reports, double time) {
    for (std::size_t row = 0; row < reports.size(); ++row) {
        try {
            check(reports[row], time);
        } catch (const std::invalid_argument& error) {
            reject("in row ", row + 1, ", ", error.what());
        }
    }
    std::vector<Verdict> verdicts(reports.size(), Verdict::kUnmatched);
    double unmatched_lag = -1;
    for (std::size_t row = 0; row < reports.size(); ++row) {
        Judgement judgement;
        try {
            judgement = judge(reports[row], time);
        } catch (const std::invalid_argument&) {
            continue;  // its decision has no room for another part
        }
        verdicts[row] = judgement.verdict;
        if (verdicts[row] == Verdict::kUnmatched || verdicts[row] == Verdict::kAmbiguous) {
            unmatched_lag = std::max(unmatched_lag, lag_of(reports[row], time));
        } else {
            accept(reports[row], std::move(judgement), time);
        }
    }
    if (unmatched_lag >= 0) ignore({Verdict::kUnmatched, {}, unmatched_lag}, time);
    return verdicts;
}

void Session::accept(const Report& report, Judgement judgement, double time) {
    const double lag = lag_of(report, time);
    if (judgement.verdict == Verdict::kCounted) {
        emit(
            Rewarded{judgement.record->number, report.value, std::move(judgement.part), lag, 0, {}},
            time);
    } else if (judgement.verdict != Verdict::kUnmatched || report.time) {
        ignore({judgement.verdict, report.id, lag}, time);
    }
}

void Session::ignore(Ignored ignored, double time) {
    if (ignored.why == Verdict::kGone) ignored.why = agent_->why_gone(ignored.id);
    emit(ignored, time);
}

bool Session::declare(Listed list, double time) {
    agent_->roster.check(list, agent_->named());
    chooser.set_own_list(list.names);
    if (!agent_->roster.is_news(list, agent_->named())) return false;
    emit(std::move(list), time);
    return true;
}

void Session::change_budget(Budgeted change, double time) {
    const auto& known = budgets().by_name;
    const bool is_known = known.count(change.name) > 0;
    if (change.kind == Budgeted::Kind::kRemoved && !is_known) {
        std::string names;
        for (const auto& [name, budget] : known)
            names += (names.empty() ? "" : ", ") + in_quotes(name);
        throw Refusal(Refusal::kUnknownBudget,
                      message("unknown budget ", in_quotes(change.name), "; the budgets are ",
                              names.empty() ? "none" : names));
    }
    if (!is_known && known.size() >= kMaxBudgets) reject("an agent can have at most 100 budgets");
    if (!agent_->named().policy().takes_penalties()) {
        reject(
            "this agent's policy cannot take a budget, since it cannot weigh a reward against a "
            "cost; use AdaptiveBandit, LinUCB or ContextualThompson");
    }
    emit(std::move(change), time);
}

void Session::change_arm(ArmChanged change, double time) {
    const bool is_there = has_arm(change.name);
    if (change.kind == ArmChanged::Kind::kAdded) {
        if (is_there)
            throw Refusal(Refusal::kDuplicateArm, "there is already an arm " + shown(change.name));
        if (agent_->named().find(change.name) == nullptr)
            agent_->named().require_room_for_arms(1 + static_cast<int>(arms_on_their_way_.size()));
    } else if (!is_there) {
        chooser.require_arm(change.name);
        throw Refusal(Refusal::kUnknownArm, "unknown arm " + shown(change.name));
    }
    agent_->named().check_description(change.description);
    advance(time);
    emit(std::move(change), time);
}

}  // namespace neuralbandit
