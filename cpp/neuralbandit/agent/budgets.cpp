#include "neuralbandit/agent/budgets.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <utility>

namespace neuralbandit {

namespace {

// Levels span penalties on the costliest arm from this share of a typical reward to a billion times
// that. Level 0 is a price of 0.
constexpr double kLeastPenalty = 1e-5;
constexpr double kMaxLevel = 21;
constexpr int kBisections = 16;

// The level's step for one typical cost of excess. The reward lost to its jitter is in proportion.
constexpr double kStep = 0.02;
// Steps grow with a trend beyond three times what chance gives, so a price far out is soon put
// right.
constexpr double kTrendMemory = 30;
constexpr double kTrendByChance = 12;
constexpr double kLongestStep = 0.5;
constexpr double kCostMemory = 20;
constexpr double kRewardMemory = 1000;

constexpr double kLeadShare = 0.1;   // of a total, by which spending may run ahead of traffic
constexpr double kRounding = 1e-13;  // three costs of 0.1 fit in 0.3

// A clock that steps back a little must not open a period again. One that was far out must.
bool succeeds(double period, double current) { return period > current || period < current - 1; }

}  // namespace

double Budget::cost(const Name& name) const {
    const auto found = terms_->costs.find(name);
    return found == terms_->costs.end() ? 0 : found->second;
}

double Budget::price(double reward_scale) const {
    if (max_cost_ == 0) return 0;
    return std::min(std::expm1(level) * kLeastPenalty * reward_scale / max_cost_, DBL_MAX);
}

double Budget::ceiling() const {
    const double n_seen = traffic_.n_seen();
    const double share = n_seen / std::max(n_seen + traffic_.remaining(phase_), 1.0) + kLeadShare;
    const double paced = share * (terms_->limit - spending_.in_batches);
    return std::min(terms_->limit, spending_.in_batches + paced + max_cost_);
}

double Budget::left() const {
    const double rounding = kRounding * (is_total() ? terms_->limit : spending_.allowed);
    if (n_rows_left_ > 0) return batch_left_ + rounding;
    if (is_total()) return std::min(balance, ceiling() - spending_.spent) + rounding;
    return std::min(balance, spending_.allowed - spending_.spent) + terms_->limit + rounding;
}

double Budget::target() const {
    if (n_rows_left_ > 0) return std::max(batch_left_, 0.0) / n_rows_left_;
    if (!is_total()) return terms_->limit;
    return std::max(terms_->limit - spending_.spent, 0.0) / (1 + traffic_.remaining(phase_));
}

void Budget::keep_affordable(const std::vector<Name>& names, int n_slots,
                             std::vector<int>& places) const {
    std::vector<std::pair<double, int>> ascending;
    ascending.reserve(places.size());
    for (const int place : places) ascending.emplace_back(cost(names[place]), place);
    std::sort(ascending.begin(), ascending.end());
    const double available = std::max(left(), 0.0);
    places.clear();
    for (int last = 0; last < static_cast<int>(ascending.size()); ++last) {
        // The costliest ranking so far. Under a mean, each of its slots brings an allowance.
        const int first = std::max(last + 1 - n_slots, 0);
        double sum = 0;
        for (int i = first; i <= last; ++i) sum += ascending[i].first;
        if (sum > available + (last - first) * earned()) break;
        places.push_back(ascending[last].second);
    }
}

bool Budget::reserve(double wanted, bool is_paced, Pool& pool) {
    if (pool.since < since_ || (pool.since == since_ && succeeds(period_, pool.period)))
        pool = {since_, period_, 0};
    if (pool.since != since_ || pool.period != period_) return false;  // this worker is behind
    const double limit = is_paced ? ceiling() : terms_->limit;
    const double unclaimed = (is_total() ? limit - spending_.unreserved : 0) - pool.reserved;
    const double moved = std::min(wanted - balance, std::max(unclaimed, 0.0));
    const bool is_trickle =
        moved > 0 && limit < terms_->limit && is_total() && unclaimed < min_cost_;
    if (moved == 0 || is_trickle) return false;
    pool.reserved += moved;
    balance += moved;
    return true;
}

void Budget::adopt(BudgetTerms terms) {
    terms_ = std::make_shared<BudgetTerms>(std::move(terms));
    min_cost_ = max_cost_ = 0;
    for (const auto& [name, cost] : terms_->costs) {
        if (cost > 0 && (min_cost_ == 0 || cost < min_cost_)) min_cost_ = cost;
        max_cost_ = std::max(max_cost_, cost);
    }
    typical_cost_ = std::clamp(typical_cost_, min_cost_, max_cost_);
}

void Budget::set(const BudgetTerms& terms, std::int64_t number, double time) {
    const bool is_new = !terms_ || terms_->every != terms.every;
    if (terms_ && is_total() != (terms.every > 0)) spending_ = {};
    adopt(terms);
    if (!is_new) return;
    since_ = number;
    period_ = is_total() ? std::floor(time / terms.every) : 0;
    spending_.in_batches = spending_.unreserved = spending_.spent;
    traffic_ = {};
}

void Budget::advance(double time) {
    if (!is_total()) return;
    const double periods = time / terms_->every;
    if (succeeds(std::floor(periods), period_)) {
        period_ = std::floor(periods);
        spending_ = {};
        traffic_.end_period();
        if (balance != kNever) balance = 0;
    }
    phase_ = std::max(periods - period_, 0.0);
}

bool Budget::spans_periods(double start, double end) const {
    return is_total() && std::floor(start / terms_->every) != std::floor(end / terms_->every);
}

void Budget::begin_batch(std::size_t n_rows) {
    n_rows_ = n_rows_left_ = static_cast<double>(n_rows);
    const double limit = is_total() ? terms_->limit : spending_.allowed;
    batch_left_ = std::min(balance, limit - spending_.spent);
    // What a mean has saved is not spent in a rush; a small batch may need it for one decision.
    if (!is_total()) batch_left_ = std::min(batch_left_, max_cost_) + terms_->limit * n_rows_left_;
    trend_ = batch_level = 0;
}

void Budget::steer(double cost) {
    if (max_cost_ == 0) return;
    typical_cost_ += (cost - typical_cost_) * std::min(cost / (kCostMemory * typical_cost_), 1.0);
    // Until it has saved up for the costliest arm, nothing shows how much that one is wanted.
    const bool is_saving = left() < max_cost_ && !(is_total() && terms_->limit < max_cost_);
    const double aim = is_saving ? target() / 2 : target();
    const double excess = std::max((cost - aim) / typical_cost_, -1.0);
    // What could not be afforded was not turned down for its price.
    if (excess < 0 && left() < typical_cost_) return;
    const double gain = 1 + std::pow(std::max(std::abs(trend_) - kTrendByChance, 0.0), 2);
    level = std::clamp(level + excess * std::min(kStep * gain, kLongestStep), 0.0, kMaxLevel);
    trend_ += excess - trend_ * std::abs(excess) / kTrendMemory;
}

void Budget::charge(const Record& record) {
    const double cost = record.has(kNameless) ? 0 : this->cost(record.name());
    const bool is_in_batch = record.has(kInBatch);
    if ((!is_in_batch || n_rows_left_ > 0) && !record.has(kForced)) steer(cost);
    spending_.spent += cost;
    spending_.allowed += earned();
    balance += earned() - cost;
    if (is_in_batch) {
        spending_.in_batches += cost;
        batch_left_ -= cost;
        n_rows_left_ = std::max(n_rows_left_ - 1, 0.0);
        batch_level += level / n_rows_;
    } else if (is_total()) {
        traffic_.add(phase_);
    }
    const bool is_workers = record.id.serial >= kFirstWorkerSerial;
    if (!is_workers || record.arms_as_of < since_ || record.has(kCarriedOver))
        spending_.unreserved += cost;
    if (cost == 0 || !record.has(kHeldOut | kForced)) return;
    ++(record.has(kHeldOut) ? spending_.held_out : spending_.forced);
    spending_.exempt += cost;
}

void Budget::transfer(Archive& archive) {
    BudgetTerms terms = terms_ ? *terms_ : BudgetTerms();
    transfer_map(archive, terms.costs);
    Spending& it = spending_;
    transfer_all(archive, terms.limit, terms.every, level, since_, period_, typical_cost_, trend_,
                 it.spent, it.allowed, it.in_batches, it.unreserved, it.held_out, it.forced,
                 it.exempt);
    traffic_.transfer(archive);
    if (archive.loading()) adopt(std::move(terms));
}

double Budgets::price(const Budget& budget) const { return budget.price(std::exp(log_reward_)); }

double Budgets::penalty(const Name& name) const {
    double penalty = 0;
    for (const auto& [key, budget] : by_name) {
        if (const double cost = budget.cost(name); cost > 0) penalty += price(budget) * cost;
    }
    return penalty;
}

bool Budgets::are_ample(int n_slots) const {
    return std::all_of(by_name.begin(), by_name.end(), [&](const auto& entry) {
        return n_slots * entry.second.max_cost() <= entry.second.left();
    });
}

std::vector<int> Budgets::affordable(const std::vector<Name>& names, int n_slots) const {
    std::vector<int> places(names.size());
    std::iota(places.begin(), places.end(), 0);
    // What one budget takes away may shorten the ranking, and so lessen what a mean allows.
    for (std::size_t before = 0; std::exchange(before, places.size()) != places.size();) {
        for (const auto& [key, budget] : by_name) budget.keep_affordable(names, n_slots, places);
    }
    std::sort(places.begin(), places.end());
    return places;
}

std::vector<int> Budgets::cheapest(const std::vector<Name>& names) const {
    std::vector<double> overdrafts(names.size());
    for (const auto& [key, budget] : by_name) {
        const double left = std::max(budget.left(), 0.0);
        for (std::size_t i = 0; i < names.size(); ++i) {
            const double cost = budget.cost(names[i]);
            if (cost > left) overdrafts[i] += (cost - left) / budget.max_cost();
        }
    }
    const double least = *std::min_element(overdrafts.begin(), overdrafts.end());
    std::vector<int> places;
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (overdrafts[i] == least) places.push_back(static_cast<int>(i));
    }
    return places;
}

void Budgets::solve(const std::vector<Name>& names, const std::vector<double>& scores) {
    const std::size_t width = names.size();
    const std::size_t n_rows = scores.size() / width;
    std::vector<double> costs(width);
    std::vector<double> penalties(width);
    const auto is_kept = [&](const Budget& budget) {
        for (std::size_t i = 0; i < width; ++i) {
            costs[i] = budget.cost(names[i]);
            penalties[i] = penalty(names[i]);
        }
        double spent = 0;
        for (const double* row = scores.data(); row != scores.data() + scores.size();
             row += width) {
            std::size_t best = 0;
            for (std::size_t i = 1; i < width; ++i)
                best = row[i] - penalties[i] > row[best] - penalties[best] ? i : best;
            spent += costs[best];
        }
        return spent <= budget.target() * static_cast<double>(n_rows);
    };
    // One price at a time; with several, a few sweeps let each allow for the others.
    for (int sweep = by_name.size() > 1 ? 3 : 1; sweep > 0; --sweep) {
        for (auto& [key, budget] : by_name) {
            double low = budget.level = 0;
            double high = is_kept(budget) ? 0 : kMaxLevel;
            for (int i = 0; i < kBisections && low < high; ++i) {
                budget.level = (low + high) / 2;
                (is_kept(budget) ? high : low) = budget.level;
            }
            budget.level = high;
        }
    }
}

void Budgets::apply(const Budgeted& change, std::int64_t number, double time) {
    advance(time);
    if (change.kind == Budgeted::Kind::kSet) {
        by_name[change.name].set(change.terms, number, time);
    } else if (change.kind == Budgeted::Kind::kRemoved) {
        by_name.erase(change.name);
    } else if (const auto found = by_name.find(change.name); found != by_name.end()) {
        found->second.level = std::clamp(change.level, 0.0, kMaxLevel);
    }
}

void Budgets::advance(double time) {
    for (auto& [key, budget] : by_name) budget.advance(time);
}

void Budgets::charge(const Record& record) {
    advance(record.time);
    for (auto& [key, budget] : by_name) budget.charge(record);
}

void Budgets::on_reward(double value) {
    if (value == 0 || (empty() && n_rewards_ == kRewardMemory)) return;
    n_rewards_ = std::min(n_rewards_ + 1, kRewardMemory);
    log_reward_ += (std::log(std::abs(value)) - log_reward_) / n_rewards_;
}

bool Budgets::spans_periods(double start, double end) const {
    return std::any_of(by_name.begin(), by_name.end(),
                       [&](const auto& entry) { return entry.second.spans_periods(start, end); });
}

void Budgets::transfer(Archive& archive) {
    transfer_all(archive, log_reward_, n_rewards_);
    std::vector<std::string> names;
    names.reserve(by_name.size());
    for (const auto& [name, budget] : by_name) names.push_back(name);
    transfer_value(archive, names);
    for (const std::string& name : names) by_name[name].transfer(archive);
}

}  // namespace neuralbandit
