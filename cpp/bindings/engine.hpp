#pragma once

#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "bindings/conversions.hpp"
#include "bindings/gil.hpp"
#include "neuralbandit/base/denormals.hpp"
#include "neuralbandit/policies/catalogue.hpp"
#include "neuralbandit/simulation/round_loop.hpp"

NEURALBANDIT_BEGIN

// A policy as Python holds it: one caller at a time. Long calls release the GIL; a single round
// keeps it, since handing it over would take longer than the round.
class Engine {
public:
    explicit Engine(PolicyPointer policy) : policy_(std::move(policy)) {}

    int n_arms() {
        const auto turn = take_turn();
        return policy_->n_arms();
    }

    py::tuple choose(py::handle x, py::handle available) {
        const auto turn = take_turn();
        std::vector<int> some_arms;
        Decision& decision = decision_;
        {
            const FlushDenormals flush(policy_->is_native());
            policy_->choose({one_context(x), arms_from(available, some_arms)}, decision);
        }
        return py::make_tuple(decision.arm, decision.probability, pack_ticket(decision));
    }

    void learn(py::handle x, int arm, double probability, std::string_view ticket, double reward) {
        const auto turn = take_turn();
        decision_.arm = arm;
        decision_.probability = probability;
        unpack_ticket(ticket, decision_);
        const FlushDenormals flush(policy_->is_native());
        policy_->learn(one_context(x), decision_, reward);
    }

    Array<double> scores(py::handle x) {
        auto turn = take_turn();
        return per_arm(
            turn, x, [&](const Context& context, double* out) { policy_->scores(context, out); },
            [&](const Rows& rows, double* out) { policy_->scores(rows, out); });
    }

    Array<double> probabilities(py::handle x, py::handle available) {
        auto turn = take_turn();
        std::vector<int> some_arms;
        const Arms arms = arms_from(available, some_arms);
        return per_arm(
            turn, x,
            [&](const Context& context, double* out) {
                policy_->probabilities({context, arms}, out);
            },
            [&](const Rows& rows, double* out) { policy_->probabilities(rows, arms, out); });
    }

    int add_arm() {
        const auto turn = take_turn();
        // The call that is under way has sized its arrays for the arms that there were.
        if (turns_ > 1) reject("add_arm() cannot be called from within one of the policy's calls");
        const FlushDenormals flush(policy_->is_native());
        return policy_->add_arm();
    }

    void reset_arm(int arm) {
        const auto turn = take_turn();
        const FlushDenormals flush(policy_->is_native());
        policy_->reset_arm(arm);
    }

    Array<double> inspect(std::string_view name) {
        const auto turn = take_turn();
        const std::vector<double> values = policy_->inspect(name);
        return Array<double>(static_cast<py::ssize_t>(values.size()), values.data());
    }

    // Signed, as SQLite's integers are.
    std::int64_t random_state() {
        const auto turn = take_turn();
        const Random* random = policy_->choice_generator();
        return random != nullptr ? static_cast<std::int64_t>(random->state()) : 0;
    }

    void set_random_state(std::int64_t state) {
        const auto turn = take_turn();
        Random* random = policy_->choice_generator();
        if (random != nullptr) random->set_state(static_cast<std::uint64_t>(state));
    }

    py::tuple write(bool snapshot) {
        const auto turn = take_turn();
        Writer writer;
        Archive archive(writer, snapshot ? Extent::kSnapshot : Extent::kWhole);
        policy_->transfer(archive);
        return py::make_tuple(policy_->n_arms(), py::bytes(writer.bytes()));
    }

    void read(const py::buffer& state, double memory_limit, bool snapshot, bool has_sections) {
        const auto turn = take_turn();
        const py::buffer_info bytes = state.request();
        Reader reader({static_cast<const char*>(bytes.ptr), static_cast<std::size_t>(bytes.size)});
        const FlushDenormals flush;
        Archive archive(reader, snapshot ? Extent::kSnapshot : Extent::kWhole, has_sections);
        policy_->transfer(archive);
        Reader::require(reader.remaining() == 0, "it is longer than the configuration calls for");
        policy_->set_memory_limit(memory_limit);
    }

    // `tables` and `sheets` hold the arrays of a Block and of Records, in their order there.
    std::int64_t play(py::handle contexts, const py::tuple& tables, std::int64_t begin,
                      std::int64_t end, py::handle running_totals, const py::tuple& sheets) {
        const Rows rows = view_contexts(contexts).rows;
        if (begin < 0 || end > rows.count) reject("the rounds to play are outside the block");
        const auto rewards = borrow<double>(tables[0], -1);
        const py::ssize_t cells = rows.count * rewards.shape(1);
        const Block block{rows,
                          static_cast<int>(rewards.shape(1)),
                          borrow<double>(rewards, cells).data(),
                          data_or_null<double>(tables[1], cells),
                          data_or_null<std::uint8_t>(tables[2], cells),
                          data_or_null<std::int64_t>(tables[3], rows.count)};
        Records records{borrow<double>(sheets[0], rows.count).mutable_data(),
                        borrow<double>(sheets[1], rows.count).mutable_data()};
        if (sheets.size() > 2) {
            records.arms = borrow<std::int64_t>(sheets[2], rows.count).mutable_data();
            records.probabilities = borrow<double>(sheets[3], rows.count).mutable_data();
            records.rewards = borrow<double>(sheets[4], rows.count).mutable_data();
        }
        double* sums = borrow<double>(running_totals, 4).mutable_data();
        Totals totals{sums[0], sums[1], sums[2], sums[3]};

        auto turn = take_turn();
        std::int64_t next = begin;
        without_gil(
            turn, [&] { next = neuralbandit::play(*policy_, block, begin, end, totals, records); });
        std::memcpy(sums, &totals, sizeof(totals));
        return next;
    }

private:
    // A matrix is scored in slices, so that Ctrl-C is noticed within about this time.
    static constexpr std::int64_t kSliceRows = 512;
    static constexpr std::chrono::milliseconds kTimeSlice{50};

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

    Turn take_turn() { return Turn(*this); }

    template <typename Work>
    void without_gil(Turn& turn, const Work& work) {
        if (!policy_->is_native()) return work();
        with_gil_released(turn.lock(), [&] {
            const FlushDenormals flush;
            work();
        });
    }

    Context one_context(py::handle x) {
        const Contexts contexts = view_contexts(x);
        if (!contexts.single) {
            reject("expected one context, a 1-D array, but got a matrix of ", contexts.rows.count,
                   " by ", contexts.rows.n_features);
        }
        policy_->check_features(contexts.rows);
        return reader_.read(contexts.rows, 0);
    }

    Arms arms_from(py::handle available, std::vector<int>& arms) const {
        if (available.is_none()) return policy_->all_arms();
        const auto listed = borrow<std::int64_t>(available, -1);
        if (listed.size() == 0)
            reject("available is empty, but at least one arm must be available");
        for (py::ssize_t i = 0; i < listed.size(); ++i) {
            policy_->check_arm(listed.data()[i]);
            arms.push_back(static_cast<int>(listed.data()[i]));
        }
        std::sort(arms.begin(), arms.end());
        arms.erase(std::unique(arms.begin(), arms.end()), arms.end());
        return arms;
    }

    template <typename OneRow, typename ManyRows>
    Array<double> per_arm(Turn& turn, py::handle x, const OneRow& one_row,
                          const ManyRows& many_rows) {
        const Contexts contexts = view_contexts(x);
        policy_->check_features(contexts.rows);
        if (contexts.single) {
            Array<double> values(policy_->n_arms());
            const FlushDenormals flush(policy_->is_native());
            one_row(reader_.read(contexts.rows, 0), values.mutable_data());
            return values;
        }
        Array<double> values(std::array<py::ssize_t, 2>{contexts.rows.count, policy_->n_arms()});
        double* out = values.mutable_data();
        for (std::int64_t next = 0; next < contexts.rows.count;) {
            without_gil(turn, [&] { next = score_slices(contexts.rows, next, many_rows, out); });
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        }
        return values;
    }

    // Scores rows from `first` on until the time is up, and returns the first that is left.
    template <typename ManyRows>
    std::int64_t score_slices(const Rows& rows, std::int64_t first, const ManyRows& many_rows,
                              double* out) {
        const auto deadline = std::chrono::steady_clock::now() + kTimeSlice;
        for (; first < rows.count && std::chrono::steady_clock::now() < deadline;
             first += kSliceRows) {
            const Rows slice = slice_of(rows, first, std::min(kSliceRows, rows.count - first));
            try {
                many_rows(slice, out + first * policy_->n_arms());
            } catch (const std::invalid_argument&) {
                // If a row is at fault, this names it by its number in the whole matrix.
                for (std::int64_t row = 0; row < slice.count; ++row)
                    reader_.read(rows, first + row);
                throw;
            }
        }
        return first;
    }

    PolicyPointer policy_;
    std::recursive_mutex mutex_;
    int turns_ = 0;  // calls under way, one inside the other
    // Kept between calls, so that a round allocates nothing.
    RowReader reader_;
    Decision decision_;
};

NEURALBANDIT_END
