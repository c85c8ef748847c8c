// Vowpal Wabbit's logs: lines in, arrays out.
#include "bindings/dict_walker.hpp"
#include "bindings/module.hpp"
#include "neuralbandit/vw/log_reader.hpp"

NEURALBANDIT_BEGIN

namespace {

// The array takes over the vector's memory.
template <typename T>
py::array_t<T> moved(std::vector<T>& values) {
    auto owner = std::make_unique<std::vector<T>>(std::move(values));
    const py::capsule keeper(owner.get(),
                             [](void* held) { delete static_cast<std::vector<T>*>(held); });
    const std::vector<T>& kept = *owner.release();
    return py::array_t<T>(static_cast<py::ssize_t>(kept.size()), kept.data(), keeper);
}

py::list texts_of(const vw::Numbering& numbering) {
    py::list texts;
    for (std::int32_t number = 0; number < numbering.size(); ++number)
        texts.append(from_utf8(numbering[number]));
    return texts;
}

py::list moved(vw::FeatureTable& table) {
    py::list columns;
    for (auto& column : table.columns()) {
        if (column.last_row < 0) continue;  // only unlabelled examples had it
        const auto values =
            column.is_category ? py::array(moved(column.codes)) : py::array(moved(column.numbers));
        columns.append(py::make_tuple(from_utf8(column.key),
                                      column.is_category ? "category" : "number", values,
                                      moved(column.rows), texts_of(column.levels)));
    }
    return columns;
}

py::dict finish(vw::LogReader& reader) {
    using namespace py::literals;
    vw::LogArrays& log = reader.finish();
    return py::dict(
        "is_json"_a = reader.is_json(), "are_numbered"_a = log.are_numbered,
        "n_unlabelled"_a = log.n_unlabelled, "contexts"_a = moved(log.contexts),
        "offered"_a = moved(log.offered), "played"_a = moved(log.played),
        "costs"_a = moved(log.costs), "probabilities"_a = moved(log.probabilities),
        "weights"_a = moved(log.weights), "times"_a = moved(log.times),
        "lines"_a = moved(log.lines), "offer_starts"_a = moved(log.offer_starts),
        "offer_members"_a = moved(log.offer_members), "descriptions"_a = moved(log.descriptions),
        "name_of_description"_a = moved(log.name_of_description), "names"_a = texts_of(log.names));
}

}  // namespace

void bind_vw(py::module_& module) {
    py::class_<vw::LogReader>(module, "VwReader")
        .def(py::init<>())
        .def("read", &vw::LogReader::read)
        .def("line_number", &vw::LogReader::line_number)
        .def("finish", &finish);
}

NEURALBANDIT_END
