// A layer keeps one row of weights per input. With few inputs set, its forward pass is a sum of a
// few rows, and its update adds to the same rows. Widths and strides are whole packets.
#pragma once

#include <cstddef>

#include "neuralbandit/base/context.hpp"

NEURALBANDIT_BEGIN

// sums[j] = bias[j] + Σ_i input[i] * rows[i * stride + j], for j < width. `bias` may be null.
void sum_rows(const Context& input, const float* rows, std::size_t stride, int width,
              const float* bias, float* sums);

// rows[i * stride + j] += input[i] * deltas[j], for j < width.
void add_to_rows(const Context& input, float* rows, std::size_t stride, int width,
                 const float* deltas);

NEURALBANDIT_END
