#pragma once

#include <vector>

namespace neuralbandit {

// A read-only view of consecutive values.
template <typename T>
class Span {
public:
    Span() = default;
    Span(const T* data, int size) : data_(data), size_(size) {}
    Span(const std::vector<T>& values) : Span(values.data(), static_cast<int>(values.size())) {}

    int size() const { return size_; }
    const T& operator[](int i) const { return data_[i]; }
    const T* begin() const { return data_; }
    const T* end() const { return data_ + size_; }

private:
    const T* data_ = nullptr;
    int size_ = 0;
};

// Arm indices: never empty, ascending, without repeats.
using Arms = Span<int>;

}  // namespace neuralbandit
