// Tables and lists of people, as a ContextBatch.
#include <algorithm>

#include "bindings/dict_walker.hpp"
#include "bindings/module.hpp"
#include "bindings/reader.hpp"
#include "neuralbandit/base/text.hpp"
#include "neuralbandit/named/context_batch.hpp"

namespace neuralbandit {

namespace {

// `cells` is an array of numbers, a list of values, or such a list and each row's index in it.
BatchColumn view_column(py::handle key, py::handle cells, std::int64_t first, std::int64_t size) {
    BatchColumn column;
    column.key = Utf8(key).view();
    if (Array<double>::check_(cells)) {
        column.reals = borrow<double>(cells, size).data();
    } else if (py::isinstance<py::array>(cells)) {
        column.integers = borrow<std::int64_t>(cells, size).data();
    } else {
        const auto [values, codes] = cells.cast<std::pair<py::list, py::object>>();
        column.codes = data_or_null<std::int64_t>(codes, size);
        DictWalker walker([&] {
            const auto at = static_cast<std::int64_t>(column.values.size()) - 1;
            if (column.codes == nullptr) return message("row ", first + at + 1);
            return message(
                "row ",
                first + (std::find(column.codes, column.codes + size, at) - column.codes) + 1);
        });
        for (const py::handle value : values)
            walker.write_value(column.key, value, column.values.emplace_back());
    }
    return column;
}

void add_columns(ContextBatch& batch, const py::dict& table, std::int64_t n_rows) {
    const auto first = static_cast<std::int64_t>(batch.contexts.size());
    std::vector<BatchColumn> columns;
    for (const auto& [key, cells] : table)
        columns.push_back(view_column(key, cells, first, n_rows));
    batch.add_contexts(columns, n_rows);
}

void add_dicts(ContextBatch& batch, const py::list& people, const py::object& visitor) {
    DictWalker walker([&] { return message("row ", batch.contexts.size() + 1); });
    std::string json;
    for (const py::handle person : people) {
        walker.walk(person, visitor);
        walker.write(json);
        batch.contexts.push_back(json);
    }
}

void add_visitors(ContextBatch& batch, const py::list& ids, std::string_view column) {
    for (const py::handle id : ids)
        batch.visitors.push_back(read_label(id, batch.visitors.size(), column));
}

template <Texts ContextBatch::* kTexts>
py::list listed(const ContextBatch& batch) {
    py::list texts;
    for (std::size_t row = 0; row < (batch.*kTexts).size(); ++row)
        texts.append((batch.*kTexts)[row]);
    return texts;
}

}  // namespace

void bind_batch(py::module_& module) {
    py::class_<ContextBatch>(module, "ContextBatch")
        .def(py::init<>())
        .def("__len__", [](const ContextBatch& batch) { return batch.contexts.size(); })
        .def_property_readonly("contexts", listed<&ContextBatch::contexts>)
        .def_property_readonly("visitors", listed<&ContextBatch::visitors>)
        .def("add_columns", add_columns)
        .def("add_dicts", add_dicts)
        .def("add_visitors", add_visitors);
}

}  // namespace neuralbandit
