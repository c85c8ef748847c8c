// From forecasts to exact probabilities. A candidate's hope is its forecast plus a multiple of its
// deviation. The multiple grows as it is left behind by the best-known candidate, much as in MOSS
// (Audibert and Bubeck, 2009), or a few unlucky plays would bury it. Its weight falls with the
// distance of its hope from the highest, counted in its own deviations. So a candidate is played
// while it might be the best, and rivals take turns, which compares them at the same level. Beneath
// that, each keeps a least probability.
#pragma once

#include <vector>

#include "neuralbandit/adaptive/forecast.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class Explorer {
public:
    // `probing` is the share of traffic that each candidate is to get in any case, and `even` a
    // further share to be spread over them all. The forecasts must outlast the offer.
    void set_offer(const Forecasts& forecasts, const float* probing, double even);
    // Of the next slot: 0 for the candidates that have been taken.
    const double* probabilities();
    void take(int candidate);

private:
    void find_weights();

    const Forecasts* forecasts_ = nullptr;
    int left_ = 0;
    double even_ = 0;
    Floats probing_;
    Floats closed_;  // 0, or a huge number once taken
    Floats weights_;
    std::vector<double> probabilities_;
};

}  // namespace adaptive
NEURALBANDIT_END
