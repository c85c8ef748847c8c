// Between Python objects and the core's views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <optional>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/base/rows.hpp"

namespace py = pybind11;

namespace neuralbandit {

template <typename T>
using Array = py::array_t<T, py::array::c_style>;

// The array itself, never a converted copy, which would be gone before its data is used.
template <typename T>
Array<T> borrow(py::handle object, py::ssize_t size) {
    if (!Array<T>::check_(object))
        throw py::type_error("the core was given an array of the wrong type");
    auto array = py::reinterpret_borrow<Array<T>>(object);
    if (size >= 0 && array.size() != size) reject("the core was given an array of the wrong size");
    return array;
}

template <typename T>
const T* data_or_null(py::handle object, py::ssize_t size) {
    return object.is_none() ? nullptr : borrow<T>(object, size).data();
}

// The array takes over the vector's memory.
template <typename T>
py::array_t<T> moved(std::vector<T>& values) {
    auto owner = std::make_unique<std::vector<T>>(std::move(values));
    const py::capsule keeper(owner.get(),
                             [](void* held) { delete static_cast<std::vector<T>*>(held); });
    const std::vector<T>& kept = *owner.release();
    return py::array_t<T>(static_cast<py::ssize_t>(kept.size()), kept.data(), keeper);
}

struct Contexts {
    Rows rows;
    bool single = false;  // one context, as opposed to a matrix
};

inline Contexts view_sparse(const py::tuple& parts) {
    const auto entries = borrow<double>(parts[0], -1);
    const auto row_starts = borrow<std::int64_t>(parts[2], -1);
    if (row_starts.size() == 0) reject("the sparse matrix is malformed: it has no row pointers");
    Rows rows;
    rows.layout = Rows::Layout::kSparse;
    rows.count = row_starts.size() - 1;
    rows.n_features = parts[3].cast<std::int64_t>();
    rows.row_starts = row_starts.data();
    rows.columns = borrow<std::int64_t>(parts[1], entries.size()).data();
    rows.entries = entries.data();
    rows.n_entries = entries.size();
    return {rows, rows.count == 1};
}

// Of the types that are read in place.
inline std::optional<Rows::Layout> layout_of(const py::dtype& type) {
    if (type.byteorder() == '>') return {};
    switch (type.char_()) {
        case 'd': return Rows::Layout::kFloat64;
        case 'f': return Rows::Layout::kFloat32;
        case 'B':
        case '?': return Rows::Layout::kUint8;
        default: return {};
    }
}

// Views what _base.contexts.as_contexts() returned, for as long as that lives.
inline Contexts view_contexts(py::handle object) {
    if (py::isinstance<py::tuple>(object))
        return view_sparse(py::reinterpret_borrow<py::tuple>(object));
    if (!py::isinstance<py::array>(object)) throw py::type_error("expected an array of contexts");
    const auto array = py::reinterpret_borrow<py::array>(object);
    const py::ssize_t dimensions = array.ndim();
    if (dimensions != 1 && dimensions != 2) {
        reject("expected a row of features or a matrix of rows, but got ", dimensions,
               " dimensions");
    }
    Rows rows;
    const auto layout = layout_of(array.dtype());
    if (!layout) throw py::type_error("the core was given contexts of the wrong type");
    rows.layout = *layout;
    rows.count = dimensions == 1 ? 1 : array.shape(0);
    rows.n_features = array.shape(dimensions - 1);
    rows.data = static_cast<const char*>(array.data());
    rows.row_stride = array.strides(0);
    rows.column_stride = array.strides(dimensions - 1);
    return {rows, dimensions == 1};
}

}  // namespace neuralbandit
