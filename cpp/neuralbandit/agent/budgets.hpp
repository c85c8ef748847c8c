// Budgets. Each has a price, and arms compete on reward less price times cost, which is the best
// way to keep an expected cost (Balseiro, Lu and Mirrokni, 2020). The price only steers: what keeps
// the limit is that an arm which is not affordable is not on offer.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "neuralbandit/agent/events.hpp"
#include "neuralbandit/agent/traffic_forecast.hpp"

namespace neuralbandit {

// Of a total's current period, or of a mean's whole life.
struct Spending {
    double spent = 0;
    double allowed = 0;         // by a mean, so far
    double in_batches = 0;      // which is not paced
    double unreserved = 0;      // which no worker's reservation covers
    std::int64_t held_out = 0;  // decisions that cost something, and could not be refused
    std::int64_t forced = 0;
    double exempt = 0;  // what those cost
};

// What all workers have reserved of a budget. For a mean, it is minus what they have given back.
struct Pool {
    std::int64_t since = 0;
    double period = 0;
    double reserved = 0;
};

class Budget {
public:
    const BudgetTerms& terms() const { return *terms_; }
    const Spending& spending() const { return spending_; }
    bool is_total() const { return terms_->every > 0; }
    double cost(const Name& name) const;
    double max_cost() const { return max_cost_; }
    // The most that the next decision may cost.
    double left() const;
    // Leaves those `places` in `names` of which any `n_slots` are affordable together.
    void keep_affordable(const std::vector<Name>& names, int n_slots,
                         std::vector<int>& places) const;
    // What the next decision should cost on average.
    double target() const;

    // The price is kept as a level, which is about its logarithm and has no unit.
    double level = 0;
    double batch_level = 0;  // its mean over a batch
    double price(double reward_scale) const;

    // On a worker: what it has reserved, or earned by its own decisions, and not yet spent.
    double balance = kNever;
    // Moves funds until the balance holds `wanted`, as far as there are any. False if none moved.
    bool reserve(double wanted, bool is_paced, Pool& pool);
    bool has_account_of(const Budget& other) const {
        return since_ == other.since_ && period_ == other.period_;
    }

    void set(const BudgetTerms& terms, std::int64_t number, double time);
    void advance(double time);
    void charge(const Record& record);
    // On a copy, whose price then steers each row to an even share of what the batch has left.
    void begin_batch(std::size_t n_rows);
    bool spans_periods(double start, double end) const;
    void transfer(Archive& archive);

private:
    void adopt(BudgetTerms terms);
    double earned() const { return is_total() ? 0 : terms_->limit; }  // by each decision
    double ceiling() const;
    void steer(double cost);

    std::shared_ptr<const BudgetTerms> terms_;
    double min_cost_ = 0;  // of the costs above 0
    double max_cost_ = 0;
    std::int64_t since_ = 0;  // the event that opened its account
    double period_ = 0;
    double phase_ = 0;
    Spending spending_;
    TrafficForecast traffic_;
    double typical_cost_ = 0;  // lately, with each decision weighted by its cost
    double trend_ = 0;         // the recent excess over the target, in typical costs
    double n_rows_ = 1;
    double n_rows_left_ = 0;
    double batch_left_ = 0;
};

// Cheap to copy, so a request or a batch works on a copy until it is committed.
class Budgets {
public:
    bool empty() const { return by_name.empty(); }
    double price(const Budget& budget) const;
    double penalty(const Name& name) const;

    // Whether any request for so many slots is affordable, whatever it offers.
    bool are_ample(int n_slots) const;
    // The places in `names` that every budget leaves, ascending.
    std::vector<int> affordable(const std::vector<Name>& names, int n_slots) const;
    // The places that overdraw least.
    std::vector<int> cheapest(const std::vector<Name>& names) const;
    // Sets the prices at which rows with these scores, by row and name, would keep their targets.
    void solve(const std::vector<Name>& names, const std::vector<double>& scores);

    void apply(const Budgeted& change, std::int64_t number, double time);
    void advance(double time);
    void charge(const Record& record);
    void on_reward(double value);
    bool spans_periods(double start, double end) const;
    void transfer(Archive& archive);

    std::map<std::string, Budget> by_name;

private:
    double log_reward_ = 0;  // the mean logarithm of the size of recent rewards, but for zeros
    double n_rewards_ = 0;
};

}  // namespace neuralbandit
