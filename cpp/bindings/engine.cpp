#include "bindings/engine.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <stdexcept>

#include "bindings/module.hpp"
#include "neuralbandit/policies/memo.hpp"

NEURALBANDIT_BEGIN

namespace {

// A matrix is scored in slices, so that Ctrl-C is noticed within about this time.
constexpr std::int64_t kSliceRows = 512;
constexpr std::chrono::milliseconds kTimeSlice{50};

}  // namespace

int Engine::n_arms() {
    const auto turn = take_turn();
    return policy_->n_arms();
}

py::tuple Engine::choose(py::handle x, py::handle available) {
    const auto turn = take_turn();
    std::vector<int> some_arms;
    std::vector<Candidate> storage;
    Decision& decision = decision_;
    {
        const FlushDenormals flush(policy_->is_native());
        const Context context = one_context(x);
        policy_->rank(
            {context, policy_->plain_candidates(arms_from(available, some_arms), storage)}, 1,
            &decision);
    }
    pack_memo(decision, memo_);
    return py::make_tuple(decision.arm, decision.probability, py::bytes(memo_));
}

void Engine::learn(py::handle x, int arm, double probability, std::string_view memo,
                   double reward) {
    const auto turn = take_turn();
    decision_.arm = arm;
    decision_.probability = probability;
    unpack_memo(memo, decision_);
    const FlushDenormals flush(policy_->is_native());
    policy_->check_arm(arm);
    policy_->learn(one_context(x), {}, decision_, {reward});
}

Array<double> Engine::scores(py::handle x) {
    auto turn = take_turn();
    return per_arm(turn, x, [&](const Rows& rows, double* out) { policy_->scores(rows, out); });
}

Array<double> Engine::probabilities(py::handle x, py::handle available) {
    auto turn = take_turn();
    std::vector<int> some_arms;
    const Arms arms = arms_from(available, some_arms);
    return per_arm(turn, x,

                   [&](const Rows& rows, double* out) { policy_->probabilities(rows, arms, out); });
}

int Engine::add_arm() {
    const auto turn = take_turn();
    // The call that is under way has sized its arrays for the arms that there were.
    if (turns_ > 1) reject("add_arm() cannot be called from within one of the policy's calls");
    const FlushDenormals flush(policy_->is_native());
    return policy_->add_arm();
}

void Engine::reset_arm(int arm) {
    const auto turn = take_turn();
    const FlushDenormals flush(policy_->is_native());
    policy_->reset_arm(arm);
}

Array<double> Engine::inspect(std::string_view name) {
    const auto turn = take_turn();
    const std::vector<double> values = policy_->inspect(name);
    return Array<double>(static_cast<py::ssize_t>(values.size()), values.data());
}

py::tuple Engine::write(bool snapshot) {
    const auto turn = take_turn();
    Archive archive = Archive::for_saving(snapshot ? Extent::kSnapshot : Extent::kWhole);
    policy_->transfer(archive);
    return py::make_tuple(policy_->n_arms(), py::bytes(archive.bytes()));
}

void Engine::read(const py::buffer& state, double memory_limit, bool snapshot, bool has_sections) {
    auto turn = take_turn();
    const py::buffer_info bytes = state.request();
    Archive archive = Archive::for_loading(
        {static_cast<const char*>(bytes.ptr), static_cast<std::size_t>(bytes.size)},
        snapshot ? Extent::kSnapshot : Extent::kWhole, has_sections);
    without_gil(turn, [&] { policy_->transfer(archive); });
    archive.require_end();
    policy_->set_memory_limit(memory_limit);
}

Context read_context(const Policy& policy, py::handle x, RowReader& reader) {
    const Contexts contexts = view_contexts(x);
    if (!contexts.single) {
        reject("expected one context, a 1-D array, but got a matrix of ", contexts.rows.count,
               " by ", contexts.rows.n_features);
    }
    policy.check_features(contexts.rows);
    return reader.read(contexts.rows, 0);
}

Context Engine::one_context(py::handle x) { return read_context(*policy_, x, reader_); }

Arms Engine::arms_from(py::handle available, std::vector<int>& arms) const {
    if (available.is_none()) return policy_->all_arms();
    const auto listed = borrow<std::int64_t>(available, -1);
    if (listed.size() == 0) reject("available is empty, but at least one arm must be available");
    for (py::ssize_t i = 0; i < listed.size(); ++i) {
        policy_->check_arm(listed.data()[i]);
        arms.push_back(static_cast<int>(listed.data()[i]));
    }
    std::sort(arms.begin(), arms.end());
    arms.erase(std::unique(arms.begin(), arms.end()), arms.end());
    return arms;
}

template <typename ManyRows>
Array<double> Engine::per_arm(Turn& turn, py::handle x, const ManyRows& many_rows) {
    const Contexts contexts = view_contexts(x);
    policy_->check_features(contexts.rows);
    if (contexts.single) {
        Array<double> values(policy_->n_arms());
        const FlushDenormals flush(policy_->is_native());
        many_rows(contexts.rows, values.mutable_data());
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
std::int64_t Engine::score_slices(const Rows& rows, std::int64_t first, const ManyRows& many_rows,
                                  double* out) {
    const auto deadline = std::chrono::steady_clock::now() + kTimeSlice;
    for (; first < rows.count && std::chrono::steady_clock::now() < deadline; first += kSliceRows) {
        const Rows slice = slice_of(rows, first, std::min(kSliceRows, rows.count - first));
        try {
            many_rows(slice, out + first * policy_->n_arms());
        } catch (const std::invalid_argument&) {
            // If a row is at fault, this names it by its number in the whole matrix.
            for (std::int64_t row = 0; row < slice.count; ++row) reader_.read(rows, first + row);
            throw;
        }
    }
    return first;
}

void bind_engine(py::module_& module) {
    py::class_<Engine>(module, "Engine")
        .def("n_arms", &Engine::n_arms)
        .def("choose", &Engine::choose)
        .def("learn", &Engine::learn)
        .def("scores", &Engine::scores)
        .def("probabilities", &Engine::probabilities)
        .def("add_arm", &Engine::add_arm)
        .def("reset_arm", &Engine::reset_arm)
        .def("inspect", &Engine::inspect)
        .def("write", &Engine::write, py::arg("snapshot") = false)
        .def("read", &Engine::read);
}

NEURALBANDIT_END
