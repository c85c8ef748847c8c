// The loops over rounds: of a stream, and of a log.
#include <utility>

#include "bindings/module.hpp"
#include "bindings/named.hpp"
#include "neuralbandit/simulation/log_loop.hpp"
#include "neuralbandit/simulation/round_loop.hpp"

namespace neuralbandit {

namespace {

// Views what _simulation.blocks.check_block() returned, for as long as that lives.
Block view_block(py::handle checked) {
    Block block;
    block.contexts = view_contexts(checked.attr("contexts")).rows;
    const std::int64_t rounds = block.contexts.count;
    block.n_columns = static_cast<int>(borrow<double>(checked.attr("rewards"), -1).shape(1));
    const py::ssize_t cells = rounds * block.n_columns;
    block.rewards = borrow<double>(checked.attr("rewards"), cells).data();
    block.means = data_or_null<double>(checked.attr("means"), cells);
    block.available = data_or_null<std::uint8_t>(checked.attr("available"), cells);
    block.oracle = data_or_null<std::int64_t>(checked.attr("oracle"), rounds);
    if (!checked.attr("candidates").is_none()) {
        block.descriptions = view_contexts(checked.attr("candidates")).rows;
    }
    block.names = data_or_null<std::int64_t>(checked.attr("names"), -1);
    block.offers = data_or_null<std::int64_t>(checked.attr("offers"), cells);
    if (!checked.attr("attention").is_none()) {
        block.n_slots = static_cast<int>(borrow<double>(checked.attr("attention"), -1).shape(1));
        block.position_biases =
            borrow<double>(checked.attr("attention"), rounds * block.n_slots).data();
    }
    block.delays = data_or_null<std::int64_t>(checked.attr("delays"), rounds);
    return block;
}

// `sheets` holds the arrays of Records, in their order there.
std::int64_t play_block(RoundLoop& loop, Engine& engine, py::handle checked, std::int64_t begin,
                        std::int64_t end, const py::tuple& sheets) {
    const Block block = view_block(checked);
    const std::int64_t rounds = block.contexts.count;
    if (begin < 0 || end > rounds) reject("the rounds to play are outside the block");
    Records records{borrow<double>(sheets[0], rounds).mutable_data(),
                    borrow<double>(sheets[1], rounds).mutable_data()};
    if (sheets.size() > 2) {
        const py::ssize_t slots = rounds * block.n_slots;
        records.columns = borrow<std::int64_t>(sheets[2], slots).mutable_data();
        records.probabilities = borrow<double>(sheets[3], slots).mutable_data();
        records.rewards = borrow<double>(sheets[4], slots).mutable_data();
    }
    std::int64_t next = begin;
    engine.without_gil([&] { next = loop.play(engine.policy(), block, begin, end, records); });
    return next;
}

bool finish_run(RoundLoop& loop, Engine& engine) {
    bool finished = false;
    engine.without_gil([&] { finished = loop.finish(engine.policy()); });
    return finished;
}

py::tuple totals_of(const RoundLoop& loop) {
    const Totals& totals = loop.totals();
    return py::make_tuple(totals.reward, totals.regret, totals.oracle_reward, totals.random_reward);
}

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
            named_.engine.without_gil([&] { next = loop_.play(next, end, chances); });
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        }
    }

    py::object owner_;
    py::dict rounds_;
    NamedEngine& named_;
    LogLoop loop_;
};

}  // namespace

void bind_simulation(py::module_& module) {
    py::class_<RoundLoop>(module, "RoundLoop")
        .def(py::init<>())
        .def("play", play_block)
        .def("finish", finish_run)
        .def("totals", totals_of);
    py::class_<HeldLogLoop>(module, "LogLoop")
        .def(py::init<py::object, py::dict, std::int64_t, std::uint64_t>())
        .def("teach", &HeldLogLoop::teach)
        .def("score", &HeldLogLoop::score);
}

}  // namespace neuralbandit
