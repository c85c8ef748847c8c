#include "bindings/reader.hpp"

#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

namespace {

constexpr Py_ssize_t kMaxNameLength = 10000;
constexpr Py_ssize_t kMaxLabelLength = 1000;
constexpr double kMaxExactInteger = 0x1p53;
constexpr std::size_t kRecentDescriptionBytes = std::size_t{16} << 20U;
constexpr std::size_t kMaxCandidatesLength = 256 * kMaxContextLength;  // bytes of JSON

py::object from_names_py(const char* name) {
    return py::module_::import("neuralbandit._data.encoding.names").attr(name);
}

std::int64_t quick_hash(std::string_view text) {
    return static_cast<std::int64_t>(std::hash<std::string_view>()(text));
}

// A table holds integers as floats once one of them is missing.
std::optional<std::string> label_of(py::handle id) {
    if (id.is_none()) return "";
    if (PyFloat_Check(id.ptr())) {
        const double number = PyFloat_AS_DOUBLE(id.ptr());
        if (std::isnan(number)) return "";
        if (number != std::floor(number) || std::abs(number) >= kMaxExactInteger) return {};
        return std::to_string(static_cast<std::int64_t>(number));
    }
    if (PyLong_CheckExact(id.ptr())) {
        int overflows = 0;
        const std::int64_t number = PyLong_AsLongLongAndOverflow(id.ptr(), &overflows);
        if (overflows == 0) return std::to_string(number);
    }
    const bool is_integer = PyIndex_Check(id.ptr()) && !PyBool_Check(id.ptr());
    const auto text = py::reinterpret_steal<py::object>(is_integer ? PyNumber_ToBase(id.ptr(), 10)
                                                                   : id.inc_ref().ptr());
    Py_ssize_t size = 0;
    const char* bytes = text ? PyUnicode_AsUTF8AndSize(text.ptr(), &size) : nullptr;
    if (bytes == nullptr) return PyErr_Clear(), std::nullopt;
    if (PyUnicode_GET_LENGTH(text.ptr()) > kMaxLabelLength ||
        std::count(bytes, bytes + size, 0) > 0)
        return {};
    return std::string(bytes, size);
}

}  // namespace

Name read_name(py::handle name) {
    PyObject* object = name.ptr();
    if (PyUnicode_Check(object) && PyUnicode_GET_LENGTH(object) <= kMaxNameLength) {
        Py_ssize_t size = 0;
        if (const char* text = PyUnicode_AsUTF8AndSize(object, &size))
            return text_name({text, static_cast<std::size_t>(size)});
        PyErr_Clear();
    } else if (PyLong_CheckExact(object)) {
        int overflows = 0;
        const std::int64_t number = PyLong_AsLongLongAndOverflow(object, &overflows);
        if (overflows == 0) return integer_name(number);
    }
    return read_name(from_names_py("check_name")(name));
}

py::object name_object(const Name& name) {
    if (name.empty()) return py::none();
    if (is_integer(name)) return py::int_(integer_of(name));
    return from_utf8(text_of(name));
}

std::vector<Name> read_names(const char* what, py::handle names) {
    const bool is_plain = PyList_CheckExact(names.ptr()) || PyTuple_CheckExact(names.ptr());
    const auto listed = is_plain && py::len(names) <= kMaxArms
                            ? py::reinterpret_borrow<py::object>(names)
                            : from_names_py("listed_names")(what, names);
    std::vector<Name> read;
    read.reserve(py::len(listed));
    for (const py::handle name : listed) read.push_back(read_name(name));
    return read;
}

std::string read_label(py::handle cell, std::size_t row, std::string_view column) {
    if (std::optional<std::string> label = label_of(cell)) return std::move(*label);
    reject("in row ", row + 1, ", the value in column ", in_quotes(column),
           " must be an exact integer, or at most 1,000 characters of valid Unicode without NUL");
}

FeatureColumns view_columns(const py::tuple& parts, const FeatureHasher& hasher) {
    const auto n_rows = parts[0].cast<std::int64_t>();
    std::vector<FeatureColumn> columns;
    for (const py::handle listed : parts[1]) {
        const auto [key, owner, values, rows, levels] =
            listed.cast<std::tuple<py::str, py::str, py::array, py::object, py::object>>();
        const Utf8 text(key);
        const Key hashed = hasher.key(text.view());
        FeatureColumn& column = columns.emplace_back();
        column.size = rows.is_none() ? n_rows : values.size();
        column.rows = data_or_null<std::int64_t>(rows, column.size);
        if (levels.is_none()) {
            column.numbers = borrow<double>(values, column.size).data();
            column.features = {hasher.number(hashed, 0)};
            continue;
        }
        column.codes = borrow<std::int32_t>(values, column.size).data();
        const Key date = hasher.key(Utf8(owner).view());
        for (const py::handle level : levels) {
            const Utf8 value(level);
            column.features.push_back(date.hash == hashed.hash
                                          ? hasher.category(hashed, value.view())
                                          : hasher.part_of(date, hashed, value.view()));
        }
    }
    return {n_rows, std::move(columns)};
}

Reader::Reader(const FeatureHasher& hasher)
    : hasher_(hasher), descriptions_(kRecentDescriptionBytes) {}

void Reader::read_context(py::handle context, Parsed& parsed, bool is_limited) const {
    DictWalker walker(a_context, is_limited);
    const JsonValue& walked = walker.walk(context);
    static std::string json;  // guarded by the GIL; the copy takes no more memory than it needs
    walker.write(json);
    parsed.json = json;
    hash_features(walked, hasher_, parsed.features);
}

DescriptionPointer Reader::read_description(py::handle features, const Name& name) {
    if (features.is_none()) return nullptr;
    const std::string_view fingerprint = fingerprint_.of(features);
    if (DescriptionPointer known = find(fingerprint)) return known;
    std::string text(fingerprint);  // before the walk, in which Python code may come here again
    DictWalker walker(
        [&] { return name.empty() ? "a description" : "the description of " + shown(name); });
    const JsonValue& walked = walker.walk(features);
    if (walked.extent == 1) return nullptr;
    std::string json;
    walker.write(json);
    if (text.empty()) {
        if (DescriptionPointer known = find(json)) return known;
        text = json;
    }
    const std::int64_t id = quick_hash(text);
    Known known{id, std::move(text), describe(walked, json, hasher_)};
    return descriptions_.keep(std::make_shared<Known>(std::move(known)))->description;
}

DescriptionPointer Reader::find(std::string_view text) {
    const auto known = descriptions_.find(quick_hash(text));
    return known && known->text == text ? known->description : nullptr;
}

void Reader::read_candidates(py::handle candidates, std::vector<Name>& names,
                             std::vector<DescriptionPointer>& descriptions) {
    const bool is_plain =
        PyDict_CheckExact(candidates.ptr()) || PyList_CheckExact(candidates.ptr());
    const auto listed = is_plain && py::len(candidates) <= kMaxArms
                            ? py::reinterpret_borrow<py::object>(candidates)
                            : from_names_py("listed_candidates")(candidates);
    if (py::len(listed) == 0) reject("candidates is empty, but at least one must be on offer");
    const bool are_named = PyDict_CheckExact(listed.ptr());
    std::size_t length = 0;
    for (const py::handle item : listed) {
        names.push_back(are_named ? read_name(item) : Name());
        const auto features =
            are_named ? py::object(listed[item]) : py::reinterpret_borrow<py::object>(item);
        descriptions.push_back(read_description(features, names.back()));
        if (descriptions.back()) length += descriptions.back()->json->size();
        if (length > kMaxCandidatesLength)
            reject("the candidates of one request may take 256 MB as JSON, but these take more");
    }
}

}  // namespace neuralbandit
