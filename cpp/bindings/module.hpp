// The parts of the Python module. Each has a file of its own, since pybind11 is slow to compile.
#pragma once

#include "bindings/conversions.hpp"

namespace neuralbandit {

void bind_engine(py::module_& module);
void bind_batch(py::module_& module);
void bind_columns(py::module_& module);
void bind_named(py::module_& module);
void bind_agent(py::module_& module);
void bind_sessions(py::module_& module);
void bind_simulation(py::module_& module);

}  // namespace neuralbandit
