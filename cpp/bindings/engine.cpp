// The methods of a policy. Each takes its own turn.
#include "bindings/engine.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include "bindings/fast_method.hpp"
#include "bindings/module.hpp"
#include "neuralbandit/policies/candidate_table.hpp"
#include "neuralbandit/policies/memo.hpp"

namespace neuralbandit {

namespace {

// The usual array is read as it is. Anything else goes through _base.contexts.
py::object as_contexts(py::handle x) {
    if (std::string_view(Py_TYPE(x.ptr())->tp_name) == "numpy.ndarray") {
        const py::dtype type = py::reinterpret_borrow<py::array>(x).dtype();
        if (layout_of(type)) return py::reinterpret_borrow<py::object>(x);
    }
    static py::handle convert;  // guarded by the GIL, and never released
    if (!convert) {
        const py::module_ contexts = py::module_::import("neuralbandit._base.contexts");
        convert = py::object(contexts.attr("as_contexts")).release();
    }
    return convert(x);
}

Context one_context(const Policy& policy, py::handle x, RowReader& reader) {
    const py::object converted = as_contexts(x);
    const Contexts contexts = view_contexts(converted);
    if (!contexts.single) {
        reject("expected one context, a 1-D array, but got a matrix of ", contexts.rows.count,
               " by ", contexts.rows.n_features);
    }
    policy.check_features(contexts.rows);
    return reader.read(contexts.rows, 0);
}

// An array of arms, or None.
GivenArms view_arms(py::handle arms) {
    if (arms.is_none()) return std::nullopt;
    const auto given = borrow<std::int64_t>(arms, -1);
    return Span(given.data(), static_cast<int>(std::min<py::ssize_t>(given.size(), INT_MAX)));
}

// With a matrix of `descriptions`, `arms` names an arm for each row. Without, those available.
Span<Candidate> read_offer(const Policy& policy, py::handle descriptions, py::handle arms,
                           OfferReader& reader) {
    if (descriptions.is_none()) return reader.plain(policy, view_arms(arms));
    return reader.described(policy, view_contexts(descriptions).rows, view_arms(arms));
}

// Takes x and available. Returns the arm, the probability and the memo.
py::object choose_one(Engine& engine, PyObject* const* arguments) {
    const auto turn = engine.take_turn();
    Policy& policy = engine.policy();
    const Context context = one_context(policy, arguments[0], engine.reader);
    OfferReader offers;
    const auto offered = offers.plain(policy, view_arms(arguments[1]));
    Decision& decision = engine.decision;
    {
        const FlushDenormals flush(policy.is_native());
        policy.rank({context, offered}, 1, &decision);
    }
    pack_memo(decision, engine.memo);
    return py::make_tuple(decision.arm, decision.probability, py::bytes(engine.memo));
}

// For each slot: the candidate's row, its arm, the probability, the memo, and the indices and
// values of its description.
py::list rank_slots(Engine& engine, py::handle x, py::handle descriptions, py::handle arms,
                    int n_slots) {
    const auto turn = engine.take_turn();
    RowReader reader;
    const Context context = one_context(engine.policy(), x, reader);
    OfferReader offers;
    const Offer offer{context, read_offer(engine.policy(), descriptions, arms, offers)};
    std::vector<Decision> decisions(std::min(n_slots, offer.candidates.size()));
    engine.run(
        [&] { engine.policy().rank(offer, static_cast<int>(decisions.size()), decisions.data()); });
    py::list slots;
    for (const Decision& decision : decisions) {
        const Context& shown = offer.candidates[decision.candidate].description;
        pack_memo(decision, engine.memo);
        slots.append(py::make_tuple(decision.candidate, decision.arm, decision.probability,
                                    py::bytes(engine.memo),
                                    std::vector<int>(shown.indices, shown.indices + shown.size),
                                    std::vector<double>(shown.exact, shown.exact + shown.size)));
    }
    return slots;
}

// A _policies.decision.Slot may have been pickled and altered.
Context read_slot(py::handle slot, Decision& decision, ContextBuilder& row) {
    std::vector<int> indices;
    std::vector<double> values;
    std::tie(decision.position, decision.arm, indices, values) =
        slot.cast<std::tuple<int, int, std::vector<int>, std::vector<double>>>();
    if (indices.size() != values.size()) reject(kDamagedDecision);
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (indices[i] < 0 || !(std::abs(values[i]) <= kMaxMagnitude)) reject(kDamagedDecision);
        row.add(indices[i], values[i]);
    }
    return row.finish();
}

// Takes x, the decision's arm, probability, memo and slot, and the reward.
py::object learn_one(Engine& engine, PyObject* const* arguments) {
    const auto argument = [&](int i) { return py::handle(arguments[i]); };
    const auto turn = engine.take_turn();
    const Context context = one_context(engine.policy(), argument(0), engine.reader);
    Decision& decision = engine.decision;
    ContextBuilder shown;
    Context description;
    try {
        decision.arm = argument(1).cast<int>();
        decision.probability = argument(2).cast<double>();
        decision.position = 0;
        unpack_memo(py::bytes(py::reinterpret_borrow<py::object>(argument(3))), decision);
        if (!argument(4).is_none()) description = read_slot(argument(4), decision, shown);
    } catch (const py::cast_error&) {
        throw py::type_error(kDamagedDecision);
    }
    const FlushDenormals flush(engine.policy().is_native());
    engine.policy().learn(context, description, decision, {argument(5).cast<double>()});
    return py::none();
}

// Scores or probabilities: of each arm, for one context or a matrix of them.
Array<double> per_arm(Engine& engine, bool probabilities, py::handle x, py::handle available) {
    auto turn = engine.take_turn();
    Policy& policy = engine.policy();
    const py::object converted = as_contexts(x);
    const Contexts contexts = view_contexts(converted);
    policy.check_features(contexts.rows);
    OfferReader offers;
    const Arms arms = offers.available(policy, view_arms(available));
    std::vector<py::ssize_t> shape{contexts.rows.count, policy.n_arms()};
    Array<double> values(py::array::ShapeContainer(shape.begin() + contexts.single, shape.end()));
    const Measure measure = probabilities ? Measure::kProbability : Measure::kScore;
    std::int64_t next = 0;
    const auto score = [&, data = values.mutable_data()] {
        next = policy.evaluate(measure, contexts.rows, next, arms, data);
    };
    while (next < contexts.rows.count) {
        contexts.single ? engine.run(score) : engine.without_gil(turn, score);
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
    return values;
}

// Or of each candidate, for one context.
Array<double> evaluate_offer(Engine& engine, bool probabilities, py::handle x,
                             py::handle descriptions, py::handle arms) {
    if (descriptions.is_none()) return per_arm(engine, probabilities, x, arms);
    const auto turn = engine.take_turn();
    Policy& policy = engine.policy();
    const Context context = one_context(policy, x, engine.reader);
    OfferReader offers;
    const Offer offer{context, read_offer(policy, descriptions, arms, offers)};
    Array<double> values(offer.candidates.size());
    double* out = values.mutable_data();
    const FlushDenormals flush(policy.is_native());
    probabilities ? policy.probabilities(offer, out) : policy.scores(offer, out);
    return values;
}

int add_plain_arm(Engine& engine) {
    return engine.run([&] {
        // The call that is under way has sized its arrays for the arms that there were.
        if (engine.is_reentered())
            reject("add_arm() cannot be called from within one of the policy's calls");
        return engine.policy().add_arm();
    });
}

Array<double> inspect_policy(Engine& engine, std::string_view name) {
    std::vector<double> values = engine.run([&] { return engine.policy().inspect(name); });
    return moved(values);
}

py::tuple write_policy(Engine& engine, bool snapshot) {
    const auto turn = engine.take_turn();
    return py::make_tuple(engine.policy().n_arms(), engine.save(engine.policy(), snapshot));
}

void read_policy(Engine& engine, const py::buffer& state, double memory_limit, bool snapshot,
                 bool has_sections) {
    const py::buffer_info info = state.request();
    const std::string_view bytes(static_cast<const char*>(info.ptr), info.size);
    engine.load(engine.policy(), Archive::for_loading(bytes, snapshot, has_sections));
    engine.policy().set_memory_limit(memory_limit);
}

}  // namespace

void bind_engine(py::module_& module) {
    py::class_<Engine> engine(module, "Engine");
    def_fast<choose_one, 2>(engine, "choose");
    def_fast<learn_one, 6>(engine, "learn");
    engine.def("rank", rank_slots)
        .def("evaluate", evaluate_offer)
        .def("n_arms",
             [](Engine& self) { return self.run([&] { return self.policy().n_arms(); }); })
        .def("add_arm", add_plain_arm)
        .def("reset_arm",
             [](Engine& self, int arm) { self.run([&] { self.policy().reset_arm(arm); }); })
        .def("inspect", inspect_policy)
        .def("write", write_policy, py::arg("snapshot") = false)
        .def("read", read_policy);
}

}  // namespace neuralbandit
