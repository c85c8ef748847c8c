// A layer keeps one row of weights per input. With few inputs set, its forward pass is a sum of a
// few rows, and its update adds to the same rows. Widths and strides are whole packets.
#pragma once

#include <cstddef>

#include "neuralbandit/base/context.hpp"

NEURALBANDIT_BEGIN

// sums[j] = bias[j] + Σ_i input[i] * rows[i * stride + j], for j < width. `bias` may be null.
void sum_rows(const Context& input, const float* rows, std::size_t stride, int width,
              const float* bias, float* sums);

// As sum_rows(), but applies the sigmoid to the sums, a strip behind: the arithmetic of one strip
// then hides the wait for the next one's rows. Sums from `pending` on still lack their sigmoid,
// and so do those from the result on. Pass the result to the next call, which continues where
// these sums end, or finish them with apply_sigmoid().
float* activate_rows(const Context& input, const float* rows, std::size_t stride, int width,
                     const float* bias, float* sums, float* pending);

// rows[i * stride + j] += input[i] * deltas[j], for j < width.
void add_to_rows(const Context& input, float* rows, std::size_t stride, int width,
                 const float* deltas);

NEURALBANDIT_END
