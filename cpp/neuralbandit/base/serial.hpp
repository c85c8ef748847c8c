// A policy's state as bytes: little-endian values without padding, so that it loads on every
// instruction set. The reader trusts nothing.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "neuralbandit/base/errors.hpp"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "saved state is little-endian");

NEURALBANDIT_BEGIN

class Writer {
public:
    template <typename T>
    void write(const T* values, std::size_t count) {
        static_assert(std::is_arithmetic_v<T>);
        if (count > 0) bytes_.append(reinterpret_cast<const char*>(values), count * sizeof(T));
    }

    template <typename T>
    void write(T value) {
        write(&value, 1);
    }

    std::string& bytes() { return bytes_; }

private:
    std::string bytes_;
};

class Reader {
public:
    explicit Reader(std::string_view bytes) : rest_(bytes) {}

    // Refuses NaN and infinity.
    template <typename T>
    void read(T* values, std::size_t count) {
        static_assert(std::is_arithmetic_v<T> && !std::is_same_v<T, bool>);
        require(count <= rest_.size() / sizeof(T), "it ends too soon");
        rest_.copy(reinterpret_cast<char*>(values), count * sizeof(T));
        rest_.remove_prefix(count * sizeof(T));
        if constexpr (std::is_floating_point_v<T>) {
            bool finite = true;
            for (std::size_t i = 0; i < count; ++i) finite &= std::isfinite(values[i]);
            require(finite, "it holds NaN or infinity");
        }
    }

    template <typename T>
    T read() {
        T value{};
        read(&value, 1);
        return value;
    }

    template <typename T>
    T read_within(T low, T high) {
        const T value = read<T>();
        require(low <= value && value <= high, "a value is out of range");
        return value;
    }

    std::size_t remaining() const { return rest_.size(); }

    static void require(bool holds, const char* otherwise) {
        if (!holds) reject("the policy's state is damaged: ", otherwise);
    }

private:
    std::string_view rest_;
};

NEURALBANDIT_END
