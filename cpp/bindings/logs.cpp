// The loop over logged rounds.
#include <memory>
#include <utility>

#include "bindings/module.hpp"
#include "bindings/named.hpp"
#include "neuralbandit/simulation/log_loop.hpp"

NEURALBANDIT_BEGIN

namespace {

// `parts` is from Columns.for_core().
FeatureColumns view_columns(const py::tuple& parts, const FeatureHasher& hasher) {
    const auto n_rows = parts[0].cast<std::int64_t>();
    std::vector<FeatureColumn> columns;
    for (const py::handle listed : parts[1]) {
        const auto [key, owner, values, rows, levels] =
            listed.cast<std::tuple<py::str, py::str, py::array, py::object, py::object>>();
        const Utf8 text(key);
        const Key hashed = hasher.key(text.view());
        FeatureColumn& column = columns.emplace_back();
        column.size = rows.is_none() ? n_rows : values.size();
        column.rows = data_or_null<std::int64_t>(rows, column.size);
        if (levels.is_none()) {
            column.numbers = borrow<double>(values, column.size).data();
            column.features = {hasher.number(hashed, 0)};
            continue;
        }
        column.codes = borrow<std::int32_t>(values, column.size).data();
        const std::uint32_t owners_id = hasher.key(Utf8(owner).view()).id();
        for (const py::handle level : levels)
            column.features.emplace_back(hasher.category(hashed, Utf8(level).view())).key =
                owners_id;
    }
    return {n_rows, std::move(columns)};
}

LoggedRounds view_rounds(py::handle rounds) {
    const auto integers = [&](const char* name, py::ssize_t size) {
        return data_or_null<std::int64_t>(rounds.attr(name), size);
    };
    const auto n_rows = py::tuple(rounds.attr("contexts"))[0].cast<py::ssize_t>();
    const auto n_candidates = py::tuple(rounds.attr("descriptions"))[0].cast<py::ssize_t>();
    LoggedRounds log;
    log.arms = integers("arms", n_candidates);
    log.named = integers("named", n_candidates);
    for (const py::handle name : rounds.attr("names")) log.names.push_back(read_name(name));
    log.offer_starts = integers("offer_starts", -1);
    log.members = borrow<std::int32_t>(rounds.attr("members"), -1).data();
    log.offered = integers("offered", n_rows);
    log.played = integers("played", n_rows);
    log.rewards = borrow<double>(rounds.attr("rewards"), n_rows).data();
    log.probabilities = borrow<double>(rounds.attr("probabilities"), n_rows).data();
    log.positions = integers("positions", n_rows);
    log.taken = data_or_null<std::int32_t>(rounds.attr("taken"), -1);
    log.taken_starts = integers("taken_starts", n_rows);
    return log;
}

// A LogLoop, with the objects that it points into. `rounds` is an _offline.rounds.Rounds.
class HeldLogLoop {
public:
    HeldLogLoop(py::object owner, py::object rounds, std::int64_t number, std::uint64_t seed)
        : owner_(std::move(owner)),
          rounds_(std::move(rounds)),
          named_(owner_.cast<NamedEngine&>()),
          loop_(named_.named, view_rounds(rounds_),
                view_columns(rounds_.attr("contexts"), named_.named.hasher()),
                view_columns(rounds_.attr("descriptions"), named_.named.hasher()), number, seed) {}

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
    py::object rounds_;
    NamedEngine& named_;
    LogLoop loop_;
};

}  // namespace

void bind_logs(py::module_& module) {
    py::class_<HeldLogLoop>(module, "LogLoop")
        .def(py::init<py::object, py::object, std::int64_t, std::uint64_t>())
        .def("teach", &HeldLogLoop::teach)
        .def("score", &HeldLogLoop::score);
}

NEURALBANDIT_END
