#include "bindings/engine.hpp"
#include "bindings/module.hpp"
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
    auto turn = engine.take_turn();
    std::int64_t next = begin;
    engine.without_gil(turn,
                       [&] { next = loop.play(engine.policy(), block, begin, end, records); });
    return next;
}

bool finish_run(RoundLoop& loop, Engine& engine) {
    auto turn = engine.take_turn();
    bool finished = false;
    engine.without_gil(turn, [&] { finished = loop.finish(engine.policy()); });
    return finished;
}

py::tuple totals_of(const RoundLoop& loop) {
    const Totals& totals = loop.totals();
    return py::make_tuple(totals.reward, totals.regret, totals.oracle_reward, totals.random_reward);
}

}  // namespace

void bind_simulation(py::module_& module) {
    py::class_<RoundLoop>(module, "RoundLoop")
        .def(py::init<>())
        .def("play", play_block)
        .def("finish", finish_run)
        .def("totals", totals_of);
}

}  // namespace neuralbandit
