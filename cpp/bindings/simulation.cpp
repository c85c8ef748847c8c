#include "bindings/engine.hpp"
#include "bindings/module.hpp"
#include "neuralbandit/simulation/round_loop.hpp"

NEURALBANDIT_BEGIN

namespace {

// `tables` and `sheets` hold the arrays of a Block and of Records, in their order there.
std::int64_t play_block(Engine& engine, py::handle contexts, const py::tuple& tables,
                        std::int64_t begin, std::int64_t end, py::handle running_totals,
                        const py::tuple& sheets) {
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

    auto turn = engine.take_turn();
    std::int64_t next = begin;
    engine.without_gil(turn,
                       [&] { next = play(engine.policy(), block, begin, end, totals, records); });
    std::memcpy(sums, &totals, sizeof(totals));
    return next;
}

}  // namespace

void bind_simulation(py::module_& module) { module.def("play", play_block); }

NEURALBANDIT_END
