#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "bindings/conversions.hpp"
#include "bindings/gil.hpp"
#include "neuralbandit/base/denormals.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

// A policy as Python holds it: one caller at a time. Long calls release the GIL; a single round
// keeps it, since handing it over would take longer than the round.
class Engine {
public:
    // Recursive, because a Python policy's hook may call the policy's own methods.
    class Turn {
    public:
        explicit Turn(Engine& engine)
            : lock_(engine.mutex_, std::try_to_lock), turns_(engine.turns_) {
            // Waiting with the GIL held would deadlock with a holder that needs it to finish.
            if (!lock_) with_gil_released(lock_, [&] { lock_.lock(); });
            ++turns_;
        }
        ~Turn() { --turns_; }
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;

        std::unique_lock<std::recursive_mutex>& lock() { return lock_; }

    private:
        std::unique_lock<std::recursive_mutex> lock_;
        int& turns_;
    };

    explicit Engine(std::unique_ptr<Policy> policy) : policy_(std::move(policy)) {}

    // Use the policy only while holding a turn, and compute under FlushDenormals.
    Turn take_turn() { return Turn(*this); }
    Policy& policy() { return *policy_; }

    template <typename Work>
    void without_gil(Turn& turn, const Work& work) {
        if (!policy_->is_native()) return work();
        with_gil_released(turn.lock(), [&] {
            const FlushDenormals flush;
            work();
        });
    }

    bool is_reentered() const { return turns_ > 1; }

    // Kept between calls, to save allocating them.
    RowReader reader;
    Decision decision;
    std::string memo;

private:
    std::unique_ptr<Policy> policy_;
    std::recursive_mutex mutex_;
    int turns_ = 0;  // calls under way, one inside the other
};

}  // namespace neuralbandit
