#include "probes.hpp"

PYBIND11_MODULE(core, module) {
    neuralbandit::bind_adaptive(module);
    neuralbandit::bind_kernels(module);
}
