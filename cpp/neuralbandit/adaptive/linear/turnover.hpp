// How long candidates last, in evidence. Doubt about a candidate's own appeal is worth traffic only
// as far as there is traffic enough to settle it while the candidate lasts.
#pragma once

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class Turnover {
public:
    void add_round(double information) {
        information_ += information - information_ / kLongMemory;
        newcomers_ -= newcomers_ / kLongMemory;
    }
    void add_newcomer() { ++newcomers_; }

    // The share of such doubt that counts, from 0 to 1, where the prior has this variance.
    double settleable_share(double variance) const {
        const double each = square(variance * information_ / (newcomers_ + 1));
        return each / (each + square(kSettlingInformation) + kTiny);
    }

    void transfer(Archive& archive) {
        for (double* sum : {&information_, &newcomers_}) archive.value(*sum, 0, kMaxSum);
    }

private:
    double information_ = 0;
    double newcomers_ = 0;
};

}  // namespace adaptive
NEURALBANDIT_END
