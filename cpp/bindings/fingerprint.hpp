// The raw bytes of a dict of plain values. They are several times quicker to make than its features
// and its JSON, and tell whether it has been read before. No Python code runs meanwhile.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "bindings/conversions.hpp"

namespace neuralbandit {

class Fingerprint {
public:
    // Empty if the dict is large, or holds anything else. It is never JSON, and lasts until the
    // next call. Two dicts with the same fingerprint have the same features.
    std::string_view of(py::handle dict) {
        size_ = 0;
        const bool is_plain = PyDict_CheckExact(dict.ptr()) && add_items(dict.ptr(), 0);
        return {bytes_.data(), is_plain ? size_ : 0};
    }

private:
    static constexpr int kMaxDepth = 4;

    bool add(PyObject* object, int depth) {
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
        if (!PyLong_CheckExact(object)) return depth < kMaxDepth && add_items(object, depth + 1);
        int overflows = 0;
        const std::int64_t integer = PyLong_AsLongLongAndOverflow(object, &overflows);
        return overflows == 0 && put('i', integer);
    }

    bool add_items(PyObject* object, int depth) {
        if (PyDict_CheckExact(object)) {
            if (!put('d', static_cast<std::uint32_t>(PyDict_GET_SIZE(object)))) return false;
            PyObject* key = nullptr;
            PyObject* value = nullptr;
            for (Py_ssize_t next = 0; PyDict_Next(object, &next, &key, &value) != 0;) {
                if (!PyUnicode_CheckExact(key) || !add(key, depth) || !add(value, depth))
                    return false;
            }
            return true;
        }
        if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) {
            const Py_ssize_t size = PySequence_Fast_GET_SIZE(object);
            PyObject** items = PySequence_Fast_ITEMS(object);
            return put('l', static_cast<std::uint32_t>(size)) &&
                   std::all_of(items, items + size,
                               [&](PyObject* item) { return add(item, depth); });
        }
        return std::string_view(Py_TYPE(object)->tp_name) == "numpy.ndarray" &&
               (add_array<double>('D', object) || add_array<float>('F', object));
    }

    template <typename T>
    bool add_array(char kind, PyObject* object) {
        if (!Array<T>::check_(object)) return false;
        const auto vector = py::reinterpret_borrow<Array<T>>(object);
        return vector.ndim() == 1 && put_bytes(kind, vector.data(), vector.size() * sizeof(T));
    }

    template <typename T>
    bool put(char kind, T value) {
        if (size_ + 1 + sizeof(T) > bytes_.size()) return false;
        bytes_[size_] = kind;
        std::memcpy(&bytes_[size_ + 1], &value, sizeof(T));
        size_ += 1 + sizeof(T);
        return true;
    }

    bool put_bytes(char kind, const void* bytes, std::size_t count) {
        if (!put(kind, static_cast<std::uint16_t>(count)) || count > bytes_.size() - size_)
            return false;
        std::memcpy(bytes_.data() + size_, bytes, count);
        size_ += count;
        return true;
    }

    std::array<char, 1U << 15U> bytes_{};
    std::size_t size_ = 0;
};

}  // namespace neuralbandit
