#include "bindings/adaptive.hpp"

#include "bindings/module.hpp"

NEURALBANDIT_BEGIN

void bind_adaptive(py::module_& module) {
    adaptive::bind_options(module);
    adaptive::bind_parts(module.def_submodule("adaptive"));
}

NEURALBANDIT_END
