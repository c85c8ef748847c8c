#include "neuralbandit/base/rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/base/nonzeros.hpp"
#include "neuralbandit/base/random.hpp"

namespace neuralbandit {

Context RowReader::read(const Rows& rows, std::int64_t row) {
    int size = 0;
    switch (rows.layout) {
        case Rows::Layout::kFloat64: size = read_dense<double>(rows, row); break;
        case Rows::Layout::kFloat32: size = read_dense<float>(rows, row); break;
        case Rows::Layout::kUint8:  // needs no check
            size = read_dense<std::uint8_t>(rows, row);
            return {size, indices_.data(), values_.data(), exact_.data()};
        case Rows::Layout::kSparse: size = read_sparse(rows, row); break;
    }
    for (int i = 0; i < size; ++i) {
        if (!(std::abs(exact_[i]) <= kMaxMagnitude)) {
            reject("feature ", indices_[i], rows.count > 1 ? message(" of row ", row) : "", " is ",
                   std::isnan(exact_[i]) ? "NaN" : message(exact_[i]),
                   ", but features must be finite and at most ", kMaxMagnitude, " in size");
        }
        values_[i] = static_cast<float>(exact_[i]);
    }
    const int* first = indices_.data();
    if (rows.layout != Rows::Layout::kSparse ||
        std::adjacent_find(first, first + size, std::greater_equal<>()) == first + size)
        return {size, first, values_.data(), exact_.data()};
    // SciPy allows a row's entries in any order, and repeated ones add up.
    sorted_.clear();
    for (int i = 0; i < size; ++i) sorted_.add(indices_[i], exact_[i]);
    return sorted_.finish();
}

template <typename T>
int RowReader::read_dense(const Rows& rows, std::int64_t row) {
    reserve(rows.n_features);
    const char* start = rows.data + row * rows.row_stride;
    const std::ptrdiff_t stride = rows.column_stride;
    int* indices = indices_.data();
    const int size = find_nonzeros<T>(start, stride, static_cast<int>(rows.n_features), indices);
    for (int i = 0; i < size; ++i) {
        const T value = load_unaligned<T>(start + indices[i] * stride);
        exact_[i] = value;
        if constexpr (std::is_integral_v<T>) values_[i] = value;
    }
    return size;
}

int RowReader::read_sparse(const Rows& rows, std::int64_t row) {
    const std::int64_t begin = rows.row_starts[row];
    const std::int64_t end = rows.row_starts[row + 1];
    if (begin < 0 || end < begin || end > rows.n_entries) {
        reject("the sparse matrix is malformed: row ", row, " points outside its data");
    }
    reserve(end - begin);
    int size = 0;
    for (std::int64_t entry = begin; entry < end; ++entry) {
        const std::int64_t column = rows.columns[entry];
        if (column < 0 || column >= rows.n_features) {
            reject("the sparse matrix is malformed: row ", row, " has an entry in column ", column);
        }
        if (rows.entries[entry] == 0) continue;
        indices_[size] = static_cast<int>(column);
        exact_[size++] = rows.entries[entry];
    }
    return size;
}

void RowReader::reserve(std::int64_t size) {
    if (size <= static_cast<std::int64_t>(exact_.size())) return;
    if (size > std::numeric_limits<int>::max()) reject("a context has too many values: ", size);
    indices_.resize(size);
    values_.resize(size);
    exact_.resize(size);
}

std::uint64_t hash_of(const Context& context) {
    std::uint64_t hash = 0;
    for (int i = 0; i < context.size; ++i) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, &context.exact[i], sizeof(bits));
        hash += scramble(bits ^ scramble(context.indices[i] + 1ULL));
    }
    return hash;
}

}  // namespace neuralbandit
