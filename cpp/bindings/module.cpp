#include "bindings/module.hpp"

#include "bindings/engine.hpp"
#include "bindings/python_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"

namespace neuralbandit {

namespace {

template <typename... Options>
void bind_policy(py::module_& module, const char* name,
                 PolicyPointer (*make)(const Setup&, Options...)) {
    module.def(name, [make](const Setup& setup, Options... options) {
        return std::make_unique<Engine>(make(setup, options...));
    });
}

void bind_policies(py::module_& module) {
    py::class_<Setup>(module, "Setup")
        .def(py::init<int, int, std::uint64_t, std::uint32_t, double>());
    py::class_<Model>(module, "Model")
        .def(py::init<std::vector<int>, double, bool, std::optional<std::uint64_t>>());
    py::class_<NeuralOptions>(module, "NeuralOptions")
        .def(py::init<std::vector<Model>, double, bool, double, int>());

    module.def("python_policy", [](const Setup& setup, const py::object& hooks) {
        return std::make_unique<Engine>(std::make_unique<PythonPolicy>(setup, hooks));
    });
    bind_policy(module, "neural_bandit1", make_neural_bandit1);
    bind_policy(module, "neural_bandit2", make_neural_bandit2);
    bind_policy(module, "neural_bandit3", make_neural_bandit3);
    bind_policy(module, "banditron", make_banditron);
    bind_policy(module, "lin_ucb", make_lin_ucb);
    bind_policy(module, "contextual_thompson", make_contextual_thompson);
    bind_policy(module, "ucb", make_ucb);
    bind_policy(module, "uct", make_uct);
    bind_policy(module, "exp3", make_exp3);
    bind_policy(module, "exp4", make_exp4);
    bind_policy(module, "exp4_over_advice", make_exp4_over_advice);
    bind_policy(module, "epoch_greedy", make_epoch_greedy);
    bind_policy(module, "adaptive_bandit", make_adaptive_bandit);
}

Array<std::uint64_t> row_hashes(py::handle contexts) {
    const Rows rows = view_contexts(contexts).rows;
    Array<std::uint64_t> hashes(rows.count);
    RowReader reader;
    for (std::int64_t row = 0; row < rows.count; ++row)
        hashes.mutable_data()[row] = hash_of(reader.read(rows, row));
    return hashes;
}

void translate_error(std::exception_ptr thrown) {  // NOLINT: pybind11's signature
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const MemoryLimit& error) {
        py::set_error(py::module_::import("neuralbandit._base.limits").attr("MemoryLimitError"),
                      error.what());
    } catch (const Refusal& error) {
        constexpr std::array kTypes{"UnknownArmError", "DuplicateArmError", "UnknownBudgetError"};
        py::set_error(py::module_::import("neuralbandit._base.errors").attr(kTypes[error.kind]),
                      error.what());
    }
}

void bind_module(py::module_& module) {
    py::register_local_exception_translator(translate_error);
    bind_engine(module);
    bind_policies(module);
    module.def("row_hashes", row_hashes);
    bind_batch(module);
    bind_columns(module);
    bind_named(module);
    bind_agent(module);
    bind_sessions(module);
    bind_simulation(module);
}

}  // namespace

}  // namespace neuralbandit

PYBIND11_MODULE(core, module) { neuralbandit::bind_module(module); }
