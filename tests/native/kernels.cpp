// The tuned kernels, exposed so that the tests can compare each with its naive twin.
#include "neuralbandit/nn/output_kernels.hpp"
#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"
#include "probes.hpp"

namespace neuralbandit {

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
    kernels.def("dot", [](py::handle weights, py::handle activations, int first, int count) {
        const Columns columns(first, count);
        return dot(packets_of(weights, columns.end) + columns.begin,
                   packets_of(activations, columns.end) + columns.begin, columns);
    });
    kernels.def("backpropagate_outputs", [](py::handle weights, py::handle activations, int width,
                                            py::handle deltas) {
        backpropagate_outputs(packets_of(weights, width), packets_of(activations, width), width,
                              packets_of(deltas, width));
    });
    kernels.def("sum_rows", [](py::handle x, py::handle matrix, py::handle bias, py::handle sums) {
        with_rows(x, matrix, [&](const Context& context, const float* rows, int width) {
            sum_rows(context, rows, width, width, data_or_null<float>(bias, width),
                     packets_of(sums, width));
        });
    });
    kernels.def("sum_listed_rows", [](py::handle x, py::handle matrix, py::handle sums) {
        with_rows(x, matrix, [&](const Context& context, const float* rows, int width) {
            std::vector<const float*> packets(width / kLanes + kListPadding);
            list_packets(rows, width, packets.data());
            sum_listed_rows(context, packets.data(), width / kLanes, width, kNoBias,
                            packets_of(sums, width));
        });
    });
    kernels.def("multiply", [](const Array<float>& inputs, const Array<float>& matrix) {
        const py::ssize_t count = inputs.shape(0);
        const py::ssize_t width = matrix.shape(1);
        if (count % kProductRows != 0 || width % kLanes != 0 ||
            matrix.shape(0) != inputs.shape(1) + 1) {
            reject("the shapes do not agree");
        }
        Array<float> sums({count, width});
        multiply(inputs.data(), count, inputs.shape(1), matrix.data(), width, sums.mutable_data());
        return sums;
    });
    kernels.def("add_to_rows", [](py::handle x, py::handle matrix, py::handle deltas) {
        with_rows(x, matrix, [&](const Context& context, float* rows, int width) {
            add_to_rows(context, rows, width, width, packets_of(deltas, width));
        });
    });
}

}  // namespace neuralbandit
