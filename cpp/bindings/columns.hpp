// Between the core and the arrays of a _data.encoding.Columns: many dicts, stored by feature.
#pragma once

#include <memory>

#include "bindings/conversions.hpp"
#include "neuralbandit/named/feature_columns.hpp"
#include "neuralbandit/named/feature_table.hpp"

namespace neuralbandit {

// The array takes over the vector's memory.
template <typename T>
py::array_t<T> moved(std::vector<T>& values) {
    auto owner = std::make_unique<std::vector<T>>(std::move(values));
    const py::capsule keeper(owner.get(),
                             [](void* held) { delete static_cast<std::vector<T>*>(held); });
    const std::vector<T>& kept = *owner.release();
    return py::array_t<T>(static_cast<py::ssize_t>(kept.size()), kept.data(), keeper);
}

py::list texts_of(const Numbering& numbering);
// The arguments of Columns.from_core().
py::tuple moved(FeatureTable& table);
// `parts` is from Columns.for_core(), and must outlive the result.
FeatureColumns view_columns(const py::tuple& parts, const FeatureHasher& hasher);

}  // namespace neuralbandit
