#include "probes.hpp"

#include "bindings/engine.hpp"

namespace neuralbandit {

namespace {

// In the product, only a vocabulary asks for this.
bool forget_feature(Engine& engine, bool of_descriptions, int index) {
    const auto turn = engine.take_turn();
    const int count = of_descriptions ? kMaxDescriptionFeatures : engine.policy().n_features();
    if (index < 0 || index >= count) reject("there is no feature ", index);
    const FlushDenormals flush(engine.policy().is_native());
    return engine.policy().forget_feature(of_descriptions ? Space::kDescription : Space::kContext,
                                          index);
}

}  // namespace

}  // namespace neuralbandit

PYBIND11_MODULE(core, module) {
    neuralbandit::bind_adaptive(module);
    neuralbandit::bind_kernels(module);
    module.def("forget_feature", neuralbandit::forget_feature);
}
