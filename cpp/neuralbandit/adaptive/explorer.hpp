// From forecasts to exact probabilities, by upper confidence bounds in which a pending decision
// narrows the deviation and leaves the mean alone (Desautels, Krause and Burdick, 2014).
//
// Of N pending decisions, a candidate with probability p has had about p N in contexts like this
// one. So its upper bound is
//
//     mean - penalty + bonus / sqrt(1 + p × narrowing),    narrowing ∝ N × variance / noise
//
// and the probabilities are those that make the highest bounds equal. With nothing pending that is
// plain optimism. In a large batch, an uncertain candidate gets what it takes to find out.
#pragma once

#include <vector>

#include "neuralbandit/adaptive/forecast.hpp"

namespace neuralbandit::adaptive {

// What the explorer needs besides the forecasts.
struct Circumstances {
    double pending = 0;    // decisions, over all candidates
    double imitation = 0;  // how far the arms that were seldom played were passed over for a reason
    double even_share = 0;  // of traffic, to be spread over all candidates
    Floats penalties;       // in the forecasts' unit
    Floats shares;          // of traffic, that each candidate is to get in any case
};

class Explorer {
public:
    // Both must outlast the offer.
    void set_offer(const Forecasts& forecasts, const Circumstances& circumstances);
    // Of the next slot: 0 for the candidates that have been taken.
    const double* probabilities();
    void take(int candidate);

private:
    void find_bounds();
    void level_bounds();

    const Forecasts* forecasts_ = nullptr;
    const Circumstances* circumstances_ = nullptr;
    int left_ = 0;
    Floats closed_;  // 0, or a huge number once taken
    Floats means_;
    Floats bonuses_;
    Floats narrowings_;
    Floats weights_;
    std::vector<double> probabilities_;
};

}  // namespace neuralbandit::adaptive
