// A worker's share of the budgets. It spends only from its purses, which it fills from each
// budget's pool in the store, in the same commit as the decisions that needed it. Whether to do so
// is settled before anything is drawn, so a commit that must be tried again biases no probability.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "neuralbandit/agent/budgets.hpp"
#include "neuralbandit/named/named_policy.hpp"

namespace neuralbandit {

class Reservations {
public:
    // Takes the learner's accounts and prices, and keeps its own purses.
    void adopt(const Budgets& published);

    // Adds the keys of the pools to read, which are below 0. A batch gives back what it does not
    // spend, and one without slots gives back everything.
    void want(double n_slots, bool is_batch, double time, const FeatureHasher& hasher,
              std::vector<std::int64_t>& keys);
    void read(std::int64_t key, std::string_view value);
    void reserve();
    // By key: the pools that changed.
    std::map<std::int64_t, std::string> finish();
    // Until a commit is confirmed, it may or may not have moved the funds.
    void confirm() { unconfirmed_.clear(); }
    void roll_back();

    // Of the latest request.
    double time() const { return time_; }
    bool is_batch() const { return is_batch_; }

    Budgets budgets;

private:
    struct Request {
        std::string name;
        double wanted = 0;
        Pool pool;
        bool has_moved = false;
    };

    std::map<std::int64_t, Request> asked_, made_;
    bool is_batch_ = false;
    double time_ = 0;
    std::map<std::string, double> unconfirmed_;  // by name: the purse before
};

}  // namespace neuralbandit
