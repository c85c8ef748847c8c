// From forecasts to exact probabilities. A candidate's hope is its forecast plus a multiple of its
// deviation, and its weight falls with the distance of its hope from the highest, counted in its
// own deviations. So a candidate is played while it might be the best, and rivals take turns, which
// compares them at the same level. Beneath that, each keeps a least probability.
#pragma once

#include <vector>

#include "neuralbandit/adaptive/forecast.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class Explorer {
public:
    // `probing` is the share of traffic that each candidate is to get in any case, and `even` a
    // further share to be spread over them all.
    void set_offer(const Forecasts& forecasts, const float* probing, double even);
    // Of the next slot: 0 for the candidates that have been taken.
    const double* probabilities();
    void take(int candidate);

private:
    int size_ = 0;
    int left_ = 0;
    double even_ = 0;
    Floats hopes_;
    Floats sharpness_;
    Floats probing_;
    Floats open_;  // 1, or 0 once taken
    Floats weights_;
    std::vector<double> probabilities_;
};

}  // namespace adaptive
NEURALBANDIT_END
