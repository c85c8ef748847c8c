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

    // A long call, in the caller's turn or in one of its own.
    template <typename Work>
    void without_gil(Turn& held, const Work& work) {
        if (!policy_->is_native()) return work();
        with_gil_released(held.lock(), [&] {
            const FlushDenormals flush;
            work();
        });
    }
    template <typename Work>
    void without_gil(const Work& work) {
        Turn turn(*this);
        without_gil(turn, work);
    }

    // A short call, in a turn of its own.
    template <typename Work>
    auto run(const Work& work) {
        const Turn turn(*this);
        const FlushDenormals flush(policy_->is_native());
        return work();
    }

    // Each takes a turn, and a part is the policy or anything else that has transfer().
    template <typename Part>
    py::bytes save(Part& part, bool is_snapshot) {
        Archive archive = Archive::for_saving(is_snapshot);
        run([&] { part.transfer(archive); });
        return archive.bytes();
    }
    template <typename Part>
    void load(Part& part, Archive archive) {
        without_gil([&] { part.transfer(archive); });
        archive.require_end();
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
