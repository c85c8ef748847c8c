// Vowpal Wabbit's logs: lines in, arrays out.
#include "bindings/columns.hpp"
#include "bindings/module.hpp"
#include "neuralbandit/vw/log_reader.hpp"

namespace neuralbandit {

namespace {

py::dict finish(vw::LogReader& reader) {
    using namespace py::literals;
    vw::LogArrays& log = reader.finish();
    return py::dict(
        "is_json"_a = reader.is_json(), "are_numbered"_a = log.are_numbered,
        "n_unlabelled"_a = log.n_unlabelled, "n_checkpoints"_a = log.n_checkpoints,
        "is_cut"_a = log.is_cut, "contexts"_a = moved(log.contexts),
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

}  // namespace neuralbandit
