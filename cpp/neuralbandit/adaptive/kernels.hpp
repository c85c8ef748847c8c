// The network's arithmetic. A trained first layer leaves most of its units at zero, so every
// product has a sparse side, and three kernels do nearly all the work.
#pragma once

#include <cstddef>

#include "neuralbandit/adaptive/sparse_batch.hpp"
#include "neuralbandit/base/errors.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

// Every `width` below is a multiple of this.
constexpr int kWidthStep = 64;

inline int checked_width(int width) {
    if (width <= 0 || width > 64 * kWidthStep || width % kWidthStep != 0) {
        reject("a width must be 1 to 64 times ", kWidthStep, ", but is ", width);
    }
    return width;
}

inline const float* row_of(const float* matrix, int row, int width) {
    return matrix + static_cast<std::ptrdiff_t>(row) * width;
}

// sum = Σ value * matrix[index], over the entries.
void combine_rows(Entries entries, const float* matrix, int width, float* sum);

// products[i] = matrix[entries[i].index] · vector.
void dot_rows(Entries entries, const float* matrix, int width, const float* vector,
              float* products);

// Lists the positive values, and returns the end of the list. Needs room for `width` entries.
Entry* list_positive(const float* values, int width, Entry* list);

}  // namespace adaptive
NEURALBANDIT_END
