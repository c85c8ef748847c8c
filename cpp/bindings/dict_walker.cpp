#include "bindings/dict_walker.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "neuralbandit/named/json.hpp"

NEURALBANDIT_BEGIN

namespace {

// Each nested key is hashed with all those around it, so their total has a limit of its own.
constexpr std::size_t kMaxKeyBytes = 16 * kMaxContextLength;

py::object from_contexts_py(const char* name) {
    return py::module_::import("neuralbandit._data.encoding.contexts").attr(name);
}

py::object hold(PyObject* object) { return py::reinterpret_borrow<py::object>(object); }

}  // namespace

Utf8::Utf8(py::handle text) : owner_(hold(text.ptr())) {
    Py_ssize_t size = 0;
    if (const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) {
        view_ = {bytes, static_cast<std::size_t>(size)};
        return;
    }
    PyErr_Clear();
    // By way of UTF-16, which joins two halves that make a pair, as reading the JSON back would.
    owner_ = py::handle(reinterpret_cast<PyObject*>(&PyUnicode_Type))
                 .attr("encode")(text, "utf-16", "surrogatepass")
                 .attr("decode")("utf-16", "surrogatepass")
                 .attr("encode")("utf-8", "surrogatepass");
    view_ = owner_.cast<std::string_view>();
}

py::str from_utf8(std::string_view text) {
    PyObject* decoded =
        PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogatepass");
    if (decoded == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::str>(decoded);
}

void DictWalker::walk(py::handle features) {
    json_.clear();
    key_.clear();
    non_ascii_bytes_ = key_bytes_ = 0;
    if (PyDict_CheckExact(features.ptr())) return walk_dict(features, 0);
    walk_dict(from_contexts_py("plain_dict")(what_, features), 0);
}

void DictWalker::walk_dict(py::handle dict, int depth) {
    if (depth > kMaxContextDepth) {
        reject(what_, " may be nested ", kMaxContextDepth, " deep, but ", in_quotes(key_),
               " is deeper, or holds itself");
    }
    const auto n_keys = static_cast<std::size_t>(PyDict_GET_SIZE(dict.ptr()));
    if (is_limited_ && n_keys > kMaxContextLength / 5) {
        reject(what_, " may take 1,000,000 characters as JSON, but this one has ", n_keys, " keys");
    }
    const std::size_t prefix = key_.size();
    bool looks_like_date = false;
    char separator = '{';
    PyObject* key = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t next = 0; PyDict_Next(dict.ptr(), &next, &key, &item) != 0;) {
        const py::object value = hold(item);  // Python code may yet change the dict
        if (!PyUnicode_Check(key)) from_contexts_py("reject_key")(hold(key));
        const Utf8 name(key);
        non_ascii_bytes_ +=
            name.view().size() - PyUnicode_GET_LENGTH(key) * PyUnicode_IS_ASCII(key);
        key_.resize(prefix);
        if (depth > 0) key_ += '.';
        key_ += name.view();
        key_bytes_ += key_.size();
        require_room(name.view().size());
        json_ += std::exchange(separator, ',');
        append_json(json_, name.view());
        json_ += ':';
        if (!walk_plain(value, depth)) walk_other(value, depth);
        require_room(0);
        looks_like_date = name.view() == "date" || name.view() == "datetime";
    }
    if (separator == '{') json_ += '{';
    if (depth > 0 && n_keys == 1 && looks_like_date) json_ += R"(,"":null)";
    json_ += '}';
}

bool DictWalker::walk_plain(py::handle value, int depth) {
    PyObject* object = value.ptr();
    double number = 0;
    if (PyUnicode_Check(object)) {
        const Utf8 text(value);
        const std::string_view category = text.view();
        if (!PyUnicode_IS_ASCII(object)) non_ascii_bytes_ += category.size();
        require_room(category.size());
        append_json(json_, category);
        sink_.on_categories(key_, {&category, 1});
    } else if (write_number(value, number)) {
        std::isnan(number) ? sink_.on_missing(key_) : sink_.on_number(key_, number);
    } else if (PyDict_CheckExact(object)) {
        walk_dict(value, depth + 1);
    } else if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) {
        require_room(2 * PySequence_Fast_GET_SIZE(object));
        return walk_categories(value) || walk_numbers(value);
    } else {
        return walk_array<double>(value) || walk_array<float>(value);
    }
    return true;
}

void DictWalker::walk_other(py::handle value, int depth) {
    if (py::isinstance<py::array>(value))
        require_room(2 * py::reinterpret_borrow<py::array>(value).size());
    const py::object plain = from_contexts_py("plain_value")(from_utf8(key_), value);
    if (PyTuple_CheckExact(plain.ptr())) {
        const auto [json, seconds] = plain.cast<std::pair<std::string, double>>();
        json_ += json;
        sink_.on_date(key_, seconds);
    } else if (!walk_plain(plain, depth)) {
        reject("feature ", in_quotes(key_), " cannot be read");
    }
}

bool DictWalker::walk_categories(py::handle list) {
    PyObject** items = PySequence_Fast_ITEMS(list.ptr());
    PyObject** end = items + PySequence_Fast_GET_SIZE(list.ptr());
    if (!std::all_of(items, end, [](PyObject* item) { return PyUnicode_Check(item); }))
        return false;
    std::vector<py::object> held;
    std::transform(items, end, std::back_inserter(held), hold);
    std::vector<Utf8> texts;
    std::vector<std::string_view> categories;
    json_ += '[';
    for (const py::object& item : held) {
        if (!texts.empty()) json_ += ',';
        categories.push_back(texts.emplace_back(item).view());
        if (!PyUnicode_IS_ASCII(item.ptr())) non_ascii_bytes_ += categories.back().size();
        require_room(categories.back().size());
        append_json(json_, categories.back());
    }
    json_ += ']';
    std::sort(categories.begin(), categories.end());
    categories.erase(std::unique(categories.begin(), categories.end()), categories.end());
    categories.empty() ? sink_.on_missing(key_) : sink_.on_categories(key_, categories);
    return true;
}

bool DictWalker::walk_numbers(py::handle list) {
    const std::size_t start = json_.size();
    numbers_.resize(PySequence_Fast_GET_SIZE(list.ptr()));
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
        json_ += i == 0 ? '[' : ',';
        if (write_number(PySequence_Fast_GET_ITEM(list.ptr(), i), numbers_[i])) continue;
        json_.resize(start);
        return false;
    }
    json_ += ']';
    sink_.on_vector(key_, numbers_);
    return true;
}

template <typename T>
bool DictWalker::walk_array(py::handle array) {
    if (!Array<T>::check_(array) ||
        std::string_view(Py_TYPE(array.ptr())->tp_name) != "numpy.ndarray")
        return false;
    const auto vector = py::reinterpret_borrow<Array<T>>(array);
    if (vector.ndim() != 1 || vector.size() == 0) return false;
    require_room(2 * vector.size());
    const std::size_t start = json_.size();
    numbers_.assign(vector.data(), vector.data() + vector.size());
    for (const double number : numbers_) {
        json_ += json_.size() == start ? '[' : ',';
        if (write_real(number)) continue;
        json_.resize(start);
        return false;
    }
    json_ += ']';
    sink_.on_vector(key_, numbers_);
    return true;
}

bool DictWalker::write_number(py::handle value, double& number) {
    PyObject* object = value.ptr();
    if (PyBool_Check(object)) {
        number = object == Py_True;
        json_ += object == Py_True ? "true" : "false";
        return true;
    }
    if (PyLong_CheckExact(object)) {
        int overflows = 0;
        const std::int64_t integer = PyLong_AsLongLongAndOverflow(object, &overflows);
        constexpr auto kLargest = static_cast<std::int64_t>(kMaxMagnitude);
        if (overflows != 0 || integer > kLargest || integer < -kLargest) return false;
        number = static_cast<double>(integer);
        append_json(json_, integer);
        return true;
    }
    if (object == Py_None) return write_real(number = std::numeric_limits<double>::quiet_NaN());
    return PyFloat_Check(object) && write_real(number = PyFloat_AS_DOUBLE(object));
}

bool DictWalker::write_real(double number) {
    if (std::abs(number) > kMaxMagnitude) return false;
    if (std::isnan(number)) {
        json_ += "null";
    } else {
        append_json(json_, number);
    }
    return true;
}

void DictWalker::require_room(std::size_t characters) {
    const std::size_t bytes = json_.size() + characters;
    if (!is_limited_ || (bytes <= kMaxContextLength && key_bytes_ <= kMaxKeyBytes)) return;
    // Text that is not ASCII takes up to four bytes a character, and is given that much.
    if (bytes <= kMaxContextLength + non_ascii_bytes_ * 3 / 4 && key_bytes_ <= kMaxKeyBytes) return;
    reject(what_, " may take 1,000,000 characters as JSON, but this one has passed that at ",
           in_quotes(key_));
}

NEURALBANDIT_END
