#include "bindings/fingerprint.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace neuralbandit {

namespace {

constexpr int kMaxFingerprintDepth = 4;

}  // namespace

std::string_view Fingerprint::of(py::handle dict) {
    size_ = 0;
    const bool is_plain = PyDict_CheckExact(dict.ptr()) && add_items(dict.ptr(), 0);
    return {bytes_.data(), is_plain ? size_ : 0};
}

template <typename T>
bool Fingerprint::put(char kind, T value) {
    if (size_ + 1 + sizeof(T) > bytes_.size()) return false;
    bytes_[size_] = kind;
    std::memcpy(&bytes_[size_ + 1], &value, sizeof(T));
    size_ += 1 + sizeof(T);
    return true;
}

bool Fingerprint::put_bytes(char kind, const void* bytes, std::size_t count) {
    if (!put(kind, static_cast<std::uint16_t>(count)) || count > bytes_.size() - size_)
        return false;
    std::memcpy(bytes_.data() + size_, bytes, count);
    size_ += count;
    return true;
}

template <typename T>
bool Fingerprint::add_array(char kind, PyObject* object) {
    if (!Array<T>::check_(object)) return false;
    const auto vector = py::reinterpret_borrow<Array<T>>(object);
    return vector.ndim() == 1 && put_bytes(kind, vector.data(), vector.size() * sizeof(T));
}

inline bool Fingerprint::add(PyObject* object, int depth) {
    if (PyUnicode_CheckExact(object)) {
        Py_ssize_t size = 0;
        if (const char* text = PyUnicode_AsUTF8AndSize(object, &size))
            return put_bytes('s', text, size);
        PyErr_Clear();
        return false;
    }
    if (PyFloat_CheckExact(object)) return put('f', PyFloat_AS_DOUBLE(object));
    if (PyBool_Check(object)) return put('b', object == Py_True);
    if (object == Py_None) return put('n', false);
    if (!PyLong_CheckExact(object))
        return depth < kMaxFingerprintDepth && add_items(object, depth + 1);
    int overflows = 0;
    const std::int64_t integer = PyLong_AsLongLongAndOverflow(object, &overflows);
    return overflows == 0 && put('i', integer);
}

bool Fingerprint::add_items(PyObject* object, int depth) {
    if (PyDict_CheckExact(object)) {
        if (!put('d', static_cast<std::uint32_t>(PyDict_GET_SIZE(object)))) return false;
        PyObject* key = nullptr;
        PyObject* value = nullptr;
        for (Py_ssize_t next = 0; PyDict_Next(object, &next, &key, &value) != 0;) {
            if (!PyUnicode_CheckExact(key) || !add(key, depth) || !add(value, depth)) return false;
        }
        return true;
    }
    if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) {
        const Py_ssize_t size = PySequence_Fast_GET_SIZE(object);
        PyObject** items = PySequence_Fast_ITEMS(object);
        return put('l', static_cast<std::uint32_t>(size)) &&
               std::all_of(items, items + size, [&](PyObject* item) { return add(item, depth); });
    }
    return std::string_view(Py_TYPE(object)->tp_name) == "numpy.ndarray" &&
           (add_array<double>('D', object) || add_array<float>('F', object));
}

}  // namespace neuralbandit
