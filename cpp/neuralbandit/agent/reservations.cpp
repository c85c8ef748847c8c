#include "neuralbandit/agent/reservations.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace neuralbandit {

namespace {

// Of a total, reserved at a time. A worker that is killed or idle keeps this much from the others.
constexpr double kReservedShare = 0.002;
constexpr double kMeanCushion = 20;  // in dearest costs, taken at a time from what others gave back

void transfer_pool(Archive& archive, Pool& pool) {
    transfer_all(archive, pool.since, pool.period, pool.reserved);
}

}  // namespace

void Reservations::adopt(const Budgets& published) {
    const Budgets before = std::exchange(budgets, published);
    for (auto& [name, budget] : budgets.by_name) {
        budget.purse = 0;
        const auto old = before.by_name.find(name);
        if (old == before.by_name.end()) continue;
        budget.advance(time_);
        if (budget.has_account_of(old->second)) budget.purse = old->second.purse;
    }
}

void Reservations::want(double n_slots, bool is_batch, double time, const FeatureHasher& hasher,
                        std::vector<std::int64_t>& keys) {
    budgets.advance(time_ = time);
    is_batch_ = is_batch;
    asked_.clear();
    for (const auto& [name, budget] : budgets.by_name) {
        const double needed = n_slots * budget.dearest();
        if (!is_batch && (needed == 0 || budget.purse >= needed)) continue;
        const double ahead = is_batch ? 0 : kReservedShare * budget.terms().limit;
        // In whole costs, or each worker would be left with a fraction that buys nothing.
        double wanted = needed + (ahead > 0 ? ahead - std::fmod(ahead, budget.dearest()) : 0);
        if (!budget.is_total() && n_slots > 0)
            wanted = std::max(budget.purse, kMeanCushion * budget.dearest());
        keys.push_back(~static_cast<std::int64_t>(hasher.hash("\xFC" + name) >> 1U));
        asked_[keys.back()] = {name, wanted, {}};
    }
}

void Reservations::read(std::int64_t key, std::string_view value) {
    Archive archive = Archive::for_loading(value);
    transfer_pool(archive, asked_[key].pool);
}

void Reservations::reserve() {
    roll_back();
    made_ = std::exchange(asked_, {});
    for (auto& [key, request] : made_) {
        const auto found = budgets.by_name.find(request.name);
        if (found == budgets.by_name.end()) continue;  // removed since
        unconfirmed_[request.name] = found->second.purse;
        request.has_moved = found->second.reserve(request.wanted, !is_batch_, request.pool);
    }
}

std::map<std::int64_t, std::string> Reservations::finish() {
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

void Reservations::roll_back() {
    for (const auto& [name, purse] : std::exchange(unconfirmed_, {})) {
        if (const auto found = budgets.by_name.find(name); found != budgets.by_name.end())
            found->second.purse = std::min(found->second.purse, purse);
    }
}

}  // namespace neuralbandit
