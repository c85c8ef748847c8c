// How long candidates last. Exploring pays only as far as there is time to use what it finds, and
// the rounds that each candidate has had so far stand for those that it has left.
#pragma once

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

class Turnover {
public:
    void add_round(double information) {
        information_ += information - information_ / kLongestTime;
        newcomers_ -= newcomers_ / kLongestTime;
    }
    void add_newcomer() { ++newcomers_; }

    // The share of the variance of a candidate's own weight that its life gives evidence to settle.
    double settleable_share(double variance) const {
        const double each = square(variance * information_ / (newcomers_ + 1));
        return (each + kTiny) / (each + square(kSettlingInformation) + kTiny);
    }

    void transfer(Archive& archive) {
        for (double* sum : {&information_, &newcomers_}) archive.value(*sum, 0, kMaxSum);
    }

private:
    double information_ = 0;
    double newcomers_ = 0;
};

}  // namespace neuralbandit::adaptive
