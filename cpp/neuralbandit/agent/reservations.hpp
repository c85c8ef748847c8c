// A worker's share of the budgets. It spends only its own balances, which it fills from each
// budget's pool in the store, in the same commit as the decisions that needed it. Whether to do so
// is settled before anything is drawn, so a commit that must be tried again biases no probability.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "neuralbandit/agent/budgets.hpp"
#include "neuralbandit/named/named_policy.hpp"

namespace neuralbandit {

class Reservations {
public:
    // Takes the learner's accounts and prices, and keeps its own balances.
    void adopt(const Budgets& published) {
        const Budgets before = std::exchange(budgets, published);
        for (auto& [name, budget] : budgets.by_name) {
            budget.balance = 0;
            const auto old = before.by_name.find(name);
            if (old == before.by_name.end()) continue;
            budget.advance(time_);
            if (budget.has_account_of(old->second)) budget.balance = old->second.balance;
        }
    }

    // Adds the keys of the pools to read, which are below 0. A batch gives back what it does not
    // spend, and one without slots gives back everything.
    void want(double n_slots, bool is_batch, double time, const FeatureHasher& hasher,
              std::vector<std::int64_t>& keys) {
        budgets.advance(time_ = time);
        is_batch_ = is_batch;
        asked_.clear();
        for (const auto& [name, budget] : budgets.by_name) {
            const double needed = n_slots * budget.max_cost();
            if (!is_batch && (needed == 0 || budget.balance >= needed)) continue;
            const double ahead = is_batch ? 0 : kReservedShare * budget.terms().limit;
            // In whole costs, or each worker would be left with a fraction that buys nothing.
            double wanted = needed + (ahead > 0 ? ahead - std::fmod(ahead, budget.max_cost()) : 0);
            if (!budget.is_total() && n_slots > 0)
                wanted = std::max(budget.balance, kMeanCushion * budget.max_cost());
            keys.push_back(~static_cast<std::int64_t>(hasher.hash("\xFC" + name) >> 1U));
            asked_[keys.back()] = {name, wanted, {}};
        }
    }

    void read(std::int64_t key, std::string_view value) {
        Archive archive = Archive::for_loading(value);
        transfer_pool(archive, asked_[key].pool);
    }

    void reserve() {
        roll_back();
        made_ = std::exchange(asked_, {});
        for (auto& [key, request] : made_) {
            const auto found = budgets.by_name.find(request.name);
            if (found == budgets.by_name.end()) continue;  // removed since
            unconfirmed_[request.name] = found->second.balance;
            request.has_moved = found->second.reserve(request.wanted, !is_batch_, request.pool);
        }
    }

    // By key: the pools that changed.
    std::map<std::int64_t, std::string> finish() {
        std::map<std::int64_t, std::string> pools;
        for (auto& [key, request] : std::exchange(made_, {})) {
            if (!request.has_moved) continue;
            Budget& budget = budgets.by_name.at(request.name);
            if (is_batch_ && budget.is_total()) budget.reserve(0, false, request.pool);
            Archive archive = Archive::for_saving();
            transfer_pool(archive, request.pool);
            pools[key] = std::move(archive.bytes());
        }
        return pools;
    }

    // Until a commit is confirmed, it may or may not have moved the funds.
    void confirm() { unconfirmed_.clear(); }

    void roll_back() {
        for (const auto& [name, balance] : std::exchange(unconfirmed_, {})) {
            if (const auto found = budgets.by_name.find(name); found != budgets.by_name.end())
                found->second.balance = std::min(found->second.balance, balance);
        }
    }

    // Of the latest request.
    double time() const { return time_; }
    bool is_batch() const { return is_batch_; }

    Budgets budgets;

private:
    // Of a total, reserved at a time. A worker that is killed or idle keeps this much from the
    // others.
    static constexpr double kReservedShare = 0.002;
    // In largest costs, taken at a time from what others gave back.
    static constexpr double kMeanCushion = 20;

    static void transfer_pool(Archive& archive, Pool& pool) {
        transfer_all(archive, pool.since, pool.period, pool.reserved);
    }

    struct Request {
        std::string name;
        double wanted = 0;
        Pool pool;
        bool has_moved = false;
    };

    std::map<std::int64_t, Request> asked_, made_;
    bool is_batch_ = false;
    double time_ = 0;
    std::map<std::string, double> unconfirmed_;  // by name: the balance before
};

}  // namespace neuralbandit
