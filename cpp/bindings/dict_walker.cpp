#include "bindings/dict_walker.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "neuralbandit/named/json.hpp"

namespace neuralbandit {

namespace {

// Each nested key is hashed with all those around it, so their total has a limit of its own.
constexpr std::size_t kMaxKeyBytes = 16 * kMaxContextLength;
constexpr std::size_t kMaxContextDepth = 32;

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

DictWalker::DictWalker(std::function<std::string()> what, bool is_limited)
    : what_(std::move(what)), is_limited_(is_limited) {
    constexpr std::size_t kUsualSize = 16;
    values_.reserve(kUsualSize);
    texts_.reserve(2 * kUsualSize);
}

void DictWalker::clear() {
    values_.assign(1, {});
    texts_.clear();
    open_.clear();
    characters_ = key_bytes_ = 0;
}

const JsonValue& DictWalker::walk(py::handle features, py::handle left_out) {
    clear();
    const bool is_plain = PyDict_CheckExact(features.ptr());
    add_members(is_plain ? features : from_contexts_py("plain_dict")(what_(), features), left_out);
    return values_.front();
}

void DictWalker::write_value(std::string_view key, py::handle value, std::string& json) {
    clear();
    add(value, key);
    json.clear();
    append_json(json, values_[1]);
}

void DictWalker::write(std::string& json) const {
    json.clear();
    append_json(json, values_.front());
    if (is_limited_ && is_too_long(json))
        reject(what_(), " may take 1,000,000 characters as JSON, but this one takes more");
}

void DictWalker::add(py::handle value, std::string_view key) {
    values_.emplace_back().key = key;
    if (!add_plain(value)) add_other(value);
}

// These fill in the last value. They return false, and add nothing, if they cannot read it.
bool DictWalker::add_plain(py::handle value) {
    PyObject* object = value.ptr();
    if (PyUnicode_Check(object)) {
        values_.back().kind = JsonValue::Kind::kText;
        values_.back().text = keep(value);
        return true;
    }
    if (PyDict_CheckExact(object)) return add_members(value), true;
    if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) return add_list(value);
    if (add_number(object)) return true;
    if (std::string_view(Py_TYPE(object)->tp_name) == "datetime.datetime")
        return add_tagged("datetime", value.attr("isoformat")()), true;
    return add_array<double>(value) || add_array<float>(value);
}

bool DictWalker::add_number(PyObject* object) {
    if (PyBool_Check(object)) {
        values_.back().set_integer(object == Py_True, JsonValue::Form::kBoolean);
        return true;
    }
    if (PyLong_CheckExact(object)) {
        int overflows = 0;
        const std::int64_t integer = PyLong_AsLongLongAndOverflow(object, &overflows);
        constexpr auto kLargest = static_cast<std::int64_t>(kMaxMagnitude);
        if (overflows != 0 || integer > kLargest || integer < -kLargest) return false;
        values_.back().set_integer(integer);
        return true;
    }
    return object == Py_None || (PyFloat_Check(object) && add_real(PyFloat_AS_DOUBLE(object)));
}

bool DictWalker::add_real(double number) {
    if (std::abs(number) > kMaxMagnitude) return false;
    if (!std::isnan(number)) values_.back().kind = JsonValue::Kind::kNumber;
    values_.back().number = number;
    return true;
}

bool DictWalker::add_list(py::handle list) {
    const std::size_t place = values_.size() - 1;
    count(2 * PySequence_Fast_GET_SIZE(list.ptr()));
    const py::tuple items(hold(list.ptr()));  // Python code may yet change a list
    PyObject** first = PySequence_Fast_ITEMS(items.ptr());
    PyObject** last = first + items.size();
    if (items.size() >= kMinEmbeddingLength &&
        std::all_of(first, last, [](PyObject* item) { return PyFloat_Check(item); })) {
        std::vector<float> vector(items.size());
        std::transform(first, last, vector.begin(),
                       [](PyObject* item) { return PyFloat_AS_DOUBLE(item); });
        if (add_packed(std::move(vector))) return true;
    }
    if (std::all_of(first, last, [](PyObject* item) { return PyUnicode_Check(item); }) ||
        std::all_of(first, last, [](PyObject* item) { return PyDict_CheckExact(item); })) {
        open_.push_back(place);
        for (const py::handle item : items) add(item, {});
        open_.pop_back();
    } else if (!std::all_of(first, last, [&](PyObject* item) {
                   return values_.emplace_back(), add_number(item);
               })) {
        values_.resize(place + 1);
        characters_ -= 2 * items.size();
        return false;
    }
    values_[place].kind = JsonValue::Kind::kArray;
    values_[place].extent = static_cast<std::uint32_t>(values_.size() - place);
    return true;
}

template <typename T>
bool DictWalker::add_array(py::handle array) {
    if (!Array<T>::check_(array) ||
        std::string_view(Py_TYPE(array.ptr())->tp_name) != "numpy.ndarray")
        return false;
    const auto vector = py::reinterpret_borrow<Array<T>>(array);
    const T* last = vector.data() + vector.size();
    const auto is_too_large = [](double number) { return std::abs(number) > kMaxMagnitude; };
    if (vector.ndim() != 1) return false;
    count(2 * vector.size());
    if (vector.size() >= kMinEmbeddingLength && add_packed({vector.data(), last})) return true;
    if (std::any_of(vector.data(), last, is_too_large)) return false;
    values_.back().kind = JsonValue::Kind::kArray;
    values_.back().extent = static_cast<std::uint32_t>(1 + vector.size());
    for (const T* number = vector.data(); number != last; ++number) {
        values_.emplace_back();
        add_real(*number);
    }
    return true;
}

bool DictWalker::add_packed(std::vector<float> vector) {
    if (!can_be_packed(vector)) return false;
    characters_ -= 2 * vector.size();  // its text is counted instead
    add_tagged(kPackedTag, py::str(pack_vector(std::move(vector))));
    values_.back().form = JsonValue::Form::kBase64;
    return true;
}

void DictWalker::add_members(py::handle dict, py::handle left_out) {
    if (open_.size() > kMaxContextDepth) {
        reject(what_(), " may be nested ", kMaxContextDepth, " deep, but ", in_quotes(key()),
               " is deeper, or holds itself");
    }
    const auto n_keys = static_cast<std::size_t>(PyDict_GET_SIZE(dict.ptr()));
    if (is_limited_ && n_keys > kMaxContextLength / 5)
        reject(what_(), " may take 1,000,000 characters as JSON, but this one has ", n_keys,
               " keys");
    const std::size_t place = values_.size() - 1;
    open_.push_back(place);
    for (const std::size_t outer : open_) key_bytes_ += n_keys * values_[outer].key.size();
    PyObject* name = nullptr;
    PyObject* item = nullptr;
    std::string_view last_name;
    for (Py_ssize_t next = 0; PyDict_Next(dict.ptr(), &next, &name, &item) != 0;) {
        const py::object value = hold(item);  // Python code may yet change the dict
        if (!PyUnicode_Check(name)) from_contexts_py("reject_key")(what_(), hold(name));
        if (!left_out.is_none() && PyUnicode_Compare(name, left_out.ptr()) == 0) continue;
        characters_ += 3;  // its colon, value and comma
        add(value, last_name = keep(name));
    }
    open_.pop_back();
    if (place > 0 && n_keys == 1 && is_tag(last_name))
        values_.emplace_back();  // or it would be read as a date or a vector
    values_[place].kind = JsonValue::Kind::kObject;
    values_[place].extent = static_cast<std::uint32_t>(values_.size() - place);
}

void DictWalker::add_tagged(std::string_view kind, py::handle text) {
    values_.back().kind = JsonValue::Kind::kObject;
    values_.back().extent = 2;
    add(text, kind);
}

void DictWalker::add_other(py::handle value) {
    const std::size_t room = is_limited_ ? kMaxContextLength / 2 : SIZE_MAX;
    const py::object plain =
        from_contexts_py("plain_value")(what_(), from_utf8(key()), value, room);
    if (PyTuple_CheckExact(plain.ptr())) {  // a date's one key, and its text
        add_tagged(keep(PyTuple_GET_ITEM(plain.ptr(), 0)), PyTuple_GET_ITEM(plain.ptr(), 1));
    } else if (!add_plain(plain)) {
        reject("feature ", in_quotes(key()), " cannot be read");
    }
}

std::string_view DictWalker::keep(py::handle text) {
    count(PyUnicode_GET_LENGTH(text.ptr()) + 2);
    return texts_.emplace_back(text).view();
}

void DictWalker::count(std::size_t characters) {
    characters_ += characters;
    if (!is_limited_ || (characters_ <= kMaxContextLength && key_bytes_ <= kMaxKeyBytes)) return;
    reject(what_(), " may take 1,000,000 characters as JSON, but this one has passed that at ",
           in_quotes(key()));
}

std::string DictWalker::key() const {
    std::string key;
    for (const std::size_t place : open_) {
        if (!values_[place].key.empty()) key.append(values_[place].key) += '.';
    }
    return key.append(values_.back().key);
}

}  // namespace neuralbandit
