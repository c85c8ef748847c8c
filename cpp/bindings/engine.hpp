#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "bindings/conversions.hpp"
#include "bindings/gil.hpp"
#include "neuralbandit/base/denormals.hpp"
#include "neuralbandit/policies/policy.hpp"

NEURALBANDIT_BEGIN

// `x` must be one row, of as many features as the policy takes.
Context read_context(const Policy& policy, py::handle x, RowReader& reader);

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

    // The methods that Python calls. Each takes its own turn.
    int n_arms();
    py::tuple choose(py::handle x, py::handle available);
    void learn(py::handle x, int arm, double probability, std::string_view memo, double reward);
    Array<double> scores(py::handle x);
    Array<double> probabilities(py::handle x, py::handle available);
    int add_arm();
    void reset_arm(int arm);
    Array<double> inspect(std::string_view name);
    py::tuple write(bool snapshot);
    void read(const py::buffer& state, double memory_limit, bool snapshot, bool has_sections);

private:
    Context one_context(py::handle x);
    Arms arms_from(py::handle available, std::vector<int>& arms) const;
    template <typename ManyRows>
    Array<double> per_arm(Turn& turn, py::handle x, const ManyRows& many_rows);
    template <typename ManyRows>
    std::int64_t score_slices(const Rows& rows, std::int64_t first, const ManyRows& many_rows,
                              double* out);

    std::unique_ptr<Policy> policy_;
    std::recursive_mutex mutex_;
    int turns_ = 0;  // calls under way, one inside the other
    // Kept between calls, to save allocating them.
    RowReader reader_;
    Decision decision_;
    std::string memo_;
};

NEURALBANDIT_END
