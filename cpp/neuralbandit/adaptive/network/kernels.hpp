// The network's arithmetic. A trained first layer leaves most of its units at zero, so every
// product has a sparse side, and these kernels and sum_rows() do nearly all the work.
#pragma once

#include "neuralbandit/adaptive/features/sparse_batch.hpp"
#include "neuralbandit/nn/row_kernels.hpp"

namespace neuralbandit::adaptive {

// Every `width` below is a multiple of this.
constexpr int kWidthStep = 32;
constexpr int kFusedWidthStep = 128;

// products[i] = matrix[rows[i]] · vector, over the first `width` columns.
void dot_rows(Span<int> rows, const float* matrix, int stride, int width, const float* vector,
              float* products);

// sum_rows() and dot_rows() on the same rows, which are read only once. `scratch` needs a packet
// for each of them, and this `width` is a multiple of kFusedWidthStep.
void sum_and_dot_rows(const SparseRow& rows, const float* matrix, int width, const float* vector,
                      float* sums, float* products, float* scratch);

// Lists the positive values, and returns the end of the list. Needs room for `width` entries.
RowWriter list_positive(const float* values, int width, RowWriter list);

}  // namespace neuralbandit::adaptive
