// A layer keeps one row of weights per input. With few inputs set, its forward pass is a sum of a
// few rows, and its update adds to the same rows. Widths and strides are whole packets.
#pragma once

#include <cstddef>

#include "neuralbandit/base/context.hpp"
#include "neuralbandit/nn/packet.hpp"

namespace neuralbandit {

// sums[j] = bias[j] + Σ_i input[i] * rows[i * stride + j], for j < width. `bias` may be null.
void sum_rows(const Context& input, const float* rows, std::size_t stride, int width,
              const float* bias, float* sums);

// The packets of a list that are summed together. Each needs a register for its address too.
constexpr int kListedPackets = 10;
// list_packets() writes this many at a time, to spare a branch, so a list needs room for them.
constexpr int kListPadding = 8;
constexpr int kNoBias = -1;

// Writes the address of each packet among the `width` columns from `first` on.
inline void list_packets(const float* first, int width, const float** packets) {
    for (int column = 0; column < width; column += kListPadding * kLanes) {
        for (int p = 0; p < kListPadding; ++p) *packets++ = first + column + p * kLanes;
    }
}

// As sum_rows(), for `count` packets of columns that may lie anywhere, in any matrices of this
// stride. Each is given by its address in the first row.
void sum_listed_rows(const Context& input, const float* const* packets, int count,
                     std::size_t stride, int bias_row, float* sums);

// multiply() takes this many rows at a time, so its inputs and sums need a multiple of them.
constexpr int kProductRows = 6;

// As sum_rows(), for `count` dense rows of inputs. The biases are the row after the inputs' rows.
void multiply(const float* inputs, int count, int n_inputs, const float* rows, int width,
              float* sums);

// rows[i * stride + j] += input[i] * deltas[j], for j < width.
void add_to_rows(const Context& input, float* rows, std::size_t stride, int width,
                 const float* deltas);

}  // namespace neuralbandit
