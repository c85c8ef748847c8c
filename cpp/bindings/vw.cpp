// Vowpal Wabbit's logs: lines in, arrays out. Python's own library parses the JSON.
#include "bindings/module.hpp"
#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/vw/dsjson.hpp"
#include "neuralbandit/vw/text_reader.hpp"

NEURALBANDIT_BEGIN

namespace {

using vw::Json;

constexpr int max_depth = 64;

std::string_view view_text(PyObject* text) {
    Py_ssize_t size = 0;
    const char* bytes = PyUnicode_AsUTF8AndSize(text, &size);
    if (bytes == nullptr) throw py::error_already_set();
    return {bytes, static_cast<std::size_t>(size)};
}

// An object arrives as a tuple of pairs, since VW lets a key repeat, and every number as a float.
void view_json(PyObject* value, Json& json, int depth) {
    if (depth > max_depth) reject("the JSON is nested over ", max_depth, " deep");
    if (PyUnicode_Check(value)) {
        json.kind = Json::Kind::text;
        json.text = view_text(value);
    } else if (PyFloat_Check(value) || PyBool_Check(value)) {
        json.kind = Json::Kind::number;
        json.number = PyFloat_AsDouble(value);
    } else if (value != Py_None) {
        const bool is_object = PyTuple_Check(value);
        json.kind = is_object ? Json::Kind::object : Json::Kind::array;
        json.children.resize(PySequence_Fast_GET_SIZE(value));
        PyObject* const* item = PySequence_Fast_ITEMS(value);
        for (Json& child : json.children) {
            if (is_object) child.key = view_text(PyTuple_GET_ITEM(*item, 0));
            view_json(is_object ? PyTuple_GET_ITEM(*item, 1) : *item, child, depth + 1);
            ++item;
        }
    }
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

py::list moved(vw::FeatureTable& table) {
    py::list columns;
    for (auto& column : table.columns()) {
        if (column.last_row < 0) continue;  // only unlabelled examples had it
        const auto values =
            column.is_category ? py::array(moved(column.codes)) : py::array(moved(column.numbers));
        columns.append(py::make_tuple(column.key, column.is_category ? "category" : "number",
                                      values, moved(column.rows), column.levels.texts()));
    }
    return columns;
}

class VwReader {
public:
    explicit VwReader(py::function parse_json) : parse_json_(std::move(parse_json)) {}

    // Whole lines of valid UTF-8.
    void read(std::string_view lines) {
        while (!lines.empty()) {
            const std::string_view line = lines.substr(0, lines.find('\n'));
            lines.remove_prefix(std::min(line.size() + 1, lines.size()));
            read_line(line);
        }
    }

    std::int64_t line_number() const { return text_.line_number() + n_json_lines_; }

    py::dict finish() {
        using namespace py::literals;
        text_.finish();
        vw::LogArrays& log = builder_.log;
        return py::dict("is_json"_a = n_json_lines_ > 0, "are_numbered"_a = log.are_numbered,
                        "n_unlabelled"_a = log.n_unlabelled, "contexts"_a = moved(log.contexts),
                        "offered"_a = moved(log.offered), "played"_a = moved(log.played),
                        "costs"_a = moved(log.costs), "probabilities"_a = moved(log.probabilities),
                        "weights"_a = moved(log.weights), "times"_a = moved(log.times),
                        "lines"_a = moved(log.lines), "offer_starts"_a = moved(log.offer_starts),
                        "offer_members"_a = moved(log.offer_members),
                        "descriptions"_a = moved(log.descriptions),
                        "name_of_description"_a = moved(log.name_of_description),
                        "names"_a = log.names.texts());
    }

private:
    void read_line(std::string_view line) {
        if (line.substr(0, 3) == "\xEF\xBB\xBF") line.remove_prefix(3);
        while (!line.empty() && line.back() == '\r') line.remove_suffix(1);
        const std::size_t start = line.find_first_not_of(" \t");
        const bool is_blank = start == std::string_view::npos;
        if (!is_json_ && !is_blank) is_json_ = line[start] == '{';
        if (!is_json_.value_or(false)) return text_.read(line);
        ++n_json_lines_;
        if (is_blank) return;
        const py::object parsed = parse_json_(line);
        Json event;
        view_json(parsed.ptr(), event, 0);
        vw::read_event(event, line_number(), builder_);
    }

    py::function parse_json_;
    std::optional<bool> is_json_;  // the first line that is not blank says
    std::int64_t n_json_lines_ = 0;
    vw::LogBuilder builder_;
    vw::TextReader text_{builder_};
};

}  // namespace

void bind_vw(py::module_& module) {
    py::class_<VwReader>(module, "VwReader")
        .def(py::init<py::function>())
        .def("read", &VwReader::read)
        .def("line_number", &VwReader::line_number)
        .def("finish", &VwReader::finish);
}

NEURALBANDIT_END
