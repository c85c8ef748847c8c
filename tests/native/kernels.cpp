// The tuned kernels, exposed so that the tests can compare each with its naive twin.
#include "neuralbandit/nn/output_kernels.hpp"
#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"
#include "probes.hpp"

NEURALBANDIT_BEGIN

namespace {

// The data of a float32 array that holds `size` values, padded to whole packets.
float* packets_of(py::handle array, int size) {
    return borrow<float>(array, padded(size)).mutable_data();
}

// Calls kernel(context, rows, width) with a context and a matrix that has a row per feature.
template <typename Kernel>
void with_rows(py::handle x, py::handle matrix, const Kernel& kernel) {
    const Rows contexts = view_contexts(x).rows;
    const auto width = static_cast<int>(borrow<float>(matrix, -1).shape(1));
    if (contexts.count != 1 || width != padded(width)) reject("expected one row and whole packets");
    RowReader reader;
    kernel(reader.read(contexts, 0),
           borrow<float>(matrix, contexts.n_features * width).mutable_data(), width);
}

}  // namespace

void bind_kernels(py::module_& module) {
    py::module_ kernels = module.def_submodule("kernels");
    kernels.attr("lanes") = kLanes;
    kernels.def("apply_sigmoid",
                [](py::handle values, int size) { apply_sigmoid(packets_of(values, size), size); });
    kernels.def("dot", [](py::handle weights, py::handle activations, int size) {
        return dot(packets_of(weights, size), packets_of(activations, size), size);
    });
    kernels.def("backpropagate_unit", [](float delta, py::handle weights, py::handle activations,
                                         int begin, int end, py::handle deltas) {
        backpropagate_unit(delta, packets_of(weights, end), packets_of(activations, end), begin,
                           end, packets_of(deltas, end));
    });
    kernels.def("sum_rows", [](py::handle x, py::handle matrix, py::handle bias, py::handle sums) {
        with_rows(x, matrix, [&](const Context& context, const float* rows, int width) {
            sum_rows(context, rows, width, width, data_or_null<float>(bias, width),
                     packets_of(sums, width));
        });
    });
    kernels.def("activate_rows", [](py::handle x, py::handle matrix, py::handle activations) {
        with_rows(x, matrix, [&](const Context& context, const float* rows, int width) {
            float* sums = packets_of(activations, width);
            float* pending = activate_rows(context, rows, width, width, nullptr, sums, sums);
            apply_sigmoid(pending, static_cast<int>(sums + width - pending));
        });
    });
    kernels.def("add_to_rows", [](py::handle x, py::handle matrix, py::handle deltas) {
        with_rows(x, matrix, [&](const Context& context, float* rows, int width) {
            add_to_rows(context, rows, width, width, packets_of(deltas, width));
        });
    });
}

NEURALBANDIT_END
