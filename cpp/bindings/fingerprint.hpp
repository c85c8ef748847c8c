// The raw bytes of a dict of plain values. They are several times quicker to make than its features
// and its JSON, and tell whether it has been read before. No Python code runs meanwhile.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "bindings/conversions.hpp"

namespace neuralbandit {

class Fingerprint {
public:
    // Empty if the dict is large, or holds anything else. It is never JSON, and lasts until the
    // next call. Two dicts with the same fingerprint have the same features.
    std::string_view of(py::handle dict);

private:
    bool add(PyObject* object, int depth);
    bool add_items(PyObject* object, int depth);
    template <typename T>
    bool add_array(char kind, PyObject* object);
    template <typename T>
    bool put(char kind, T value);
    bool put_bytes(char kind, const void* bytes, std::size_t count);

    std::array<char, 1U << 15U> bytes_{};
    std::size_t size_ = 0;
};

}  // namespace neuralbandit
