// What the context does to all arms alike, beyond a straight line: a piecewise-linear curve for
// each number, and a term for each pair of categories. Such effects, as of recency on clicks or of
// past spending on revenue, can be many times the arms' own. Left to the linear model, they would
// be shared out between the arms, which would so seem to differ.
//
// Where responses are not just 0 and 1, the same terms also say how large the noise is.
#pragma once

#include <vector>

#include "neuralbandit/adaptive/features/sparse_batch.hpp"
#include "neuralbandit/adaptive/maths.hpp"

namespace neuralbandit::adaptive {

class Baseline {
public:
    struct Value {
        double shift = 0;  // in the log odds
        double noise = 1;  // a factor on the dispersion
    };

    // Appends the terms of a plain row.
    static void encode(const SparseRow& row, SparseBatch& terms);

    // The terms also follow the arms' luck, so they count only while they forecast better.
    bool is_in_use() const;
    Value at(const SparseRow& terms) const;
    // `forecast` has at(terms) in it, and `dispersion` has not.
    void learn(const SparseRow& terms, const Belief& forecast, Response response,
               double dispersion);
    void forget_feature(int place);

    void transfer(Archive& archive);

private:
    struct Term {
        float shift = 0;
        float log_noise = 0;
        float mass = 0;
    };

    // Asking for many nats would let the arms take up the effects first, and leave no error to
    // show.
    bool shifts() const { return evidence_ > 1; }
    Value value_at(const SparseRow& terms) const;
    double learn_noise(double square_error, double noise, double rate, double trials);

    std::vector<Term> terms_;
    double evidence_ = 0;  // in nats, that the shifts forecast better than none
    // Means over the latest rounds.
    double rounds_ = 1;
    double log_square_ = 0;  // of the standardised errors
    double mean_slope_ = 0.25;
    // These two are weighted by the slope, and are taken out. A shift that the intercepts had
    // made up for would seem to be needed for ever.
    double mean_shift_ = 0;
    double mean_noise_ = 1;
};

}  // namespace neuralbandit::adaptive
