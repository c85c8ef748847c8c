#pragma once

namespace neuralbandit {

// Holds a Unix time in microseconds, and leaves float32 room for a weight times a feature.
constexpr double kMaxMagnitude = 1e16;

// The non-zero features of one context, by ascending index. Dense and sparse input of any type
// takes this one form, so it gives the same result, at a cost that follows the features set.
struct Context {
    int size = 0;
    const int* indices = nullptr;
    const float* values = nullptr;
    const double* exact = nullptr;  // the values before rounding to float32
};

}  // namespace neuralbandit
