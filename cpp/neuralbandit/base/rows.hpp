// The caller's matrix of contexts, and the reader that turns one of its rows into a Context.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "neuralbandit/base/context_builder.hpp"

namespace neuralbandit {

struct Rows {
    enum class Layout : std::uint8_t { kFloat64, kFloat32, kUint8, kSparse };

    Layout layout = Layout::kFloat64;
    std::int64_t count = 0;
    std::int64_t n_features = 0;

    // Dense layouts. Strides are in bytes.
    const char* data = nullptr;
    std::ptrdiff_t row_stride = 0;
    std::ptrdiff_t column_stride = 0;

    // Compressed sparse rows.
    const std::int64_t* row_starts = nullptr;
    const std::int64_t* columns = nullptr;
    const double* entries = nullptr;
    std::int64_t n_entries = 0;

    Rows slice(std::int64_t first, std::int64_t size) const {
        Rows part = *this;
        part.count = size;
        if (layout == Layout::kSparse) {
            part.row_starts += first;
        } else {
            part.data += first * row_stride;
        }
        return part;
    }
};

class RowReader {
public:
    // Checks the row as it goes. The result is valid until the next call.
    Context read(const Rows& rows, std::int64_t row);

private:
    template <typename T>
    int read_dense(const Rows& rows, std::int64_t row);
    int read_sparse(const Rows& rows, std::int64_t row);
    void reserve(std::int64_t size);

    std::vector<int> indices_;
    std::vector<float> values_;
    std::vector<double> exact_;
    ContextBuilder sorted_;
};

// Equal for equal contexts, whatever their layout. A saved UCB holds these, so they must not
// change.
std::uint64_t hash_of(const Context& context);

}  // namespace neuralbandit
