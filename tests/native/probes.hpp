// Inner parts of the core, exposed one by one so that the tests can check each on its own.
#pragma once

#include "bindings/conversions.hpp"

namespace neuralbandit {

void bind_adaptive(py::module_& module);
void bind_kernels(py::module_& module);

}  // namespace neuralbandit
