// The loop over logged rounds.
#include <memory>
#include <utility>

#include "bindings/columns.hpp"
#include "bindings/module.hpp"
#include "bindings/named.hpp"
#include "neuralbandit/simulation/log_loop.hpp"

namespace neuralbandit {

namespace {

LoggedRounds view_rounds(const py::dict& rounds) {
    const auto integers = [&](const char* name, py::ssize_t size) {
        return data_or_null<std::int64_t>(rounds[name], size);
    };
    const auto n_rows = py::tuple(rounds["contexts"])[0].cast<py::ssize_t>();
    const auto n_candidates = py::tuple(rounds["descriptions"])[0].cast<py::ssize_t>();
    LoggedRounds log;
    log.arms = integers("arms", n_candidates);
    log.named = integers("named", n_candidates);
    for (const py::handle name : rounds["names"]) log.names.push_back(read_name(name));
    log.offer_starts = integers("offer_starts", -1);
    log.members = borrow<std::int32_t>(rounds["members"], -1).data();
    log.offered = integers("offered", n_rows);
    log.played = integers("played", n_rows);
    log.rewards = borrow<double>(rounds["rewards"], n_rows).data();
    log.probabilities = borrow<double>(rounds["probabilities"], n_rows).data();
    log.positions = integers("positions", n_rows);
    log.taken = data_or_null<std::int32_t>(rounds["taken"], -1);
    log.taken_starts = integers("taken_starts", n_rows);
    return log;
}

// A LogLoop, with the objects that it points into. `rounds` has the fields of a LoggedRounds.
class HeldLogLoop {
public:
    HeldLogLoop(py::object owner, py::dict rounds, std::int64_t number, std::uint64_t seed)
        : owner_(std::move(owner)),
          rounds_(std::move(rounds)),
          named_(owner_.cast<NamedEngine&>()),
          loop_(named_.named, view_rounds(rounds_),
                view_columns(rounds_["contexts"], named_.named.hasher()),
                view_columns(rounds_["descriptions"], named_.named.hasher()), number, seed) {}

    void teach() { play(0, loop_.n_rows(), nullptr); }

    Array<double> score(std::int64_t begin, std::int64_t end) {
        if (begin < 0 || end > loop_.n_rows()) reject("the rows to score are outside the log");
        py::ssize_t size = 0;
        for (std::int64_t row = begin; row < end; ++row) size += loop_.offer_of(row).size();
        Array<double> chances(size);
        play(begin, end, chances.mutable_data());
        return chances;
    }

private:
    void play(std::int64_t next, std::int64_t end, double* chances) {
        while (next < end) {
            auto turn = named_.engine.take_turn();
            named_.engine.without_gil(turn, [&] { next = loop_.play(next, end, chances); });
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        }
    }

    py::object owner_;
    py::dict rounds_;
    NamedEngine& named_;
    LogLoop loop_;
};

}  // namespace

void bind_logs(py::module_& module) {
    py::class_<HeldLogLoop>(module, "LogLoop")
        .def(py::init<py::object, py::dict, std::int64_t, std::uint64_t>())
        .def("teach", &HeldLogLoop::teach)
        .def("score", &HeldLogLoop::score);
}

}  // namespace neuralbandit
