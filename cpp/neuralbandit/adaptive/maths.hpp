#pragma once

#include <cmath>

#include "neuralbandit/base/variant.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

inline double square(double x) { return x * x; }
inline double logistic(double z) { return 1 / (1 + std::exp(-z)); }
inline double logit(double p) { return std::log(p / (1 - p)); }

// Unlike std::clamp, this turns NaN into `low`.
inline double bounded(double x, double low, double high) {
    if (x > high) return high;
    return x > low ? x : low;
}

}  // namespace adaptive
NEURALBANDIT_END
