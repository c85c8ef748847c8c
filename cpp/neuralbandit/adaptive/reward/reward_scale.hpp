// How a reward in the user's unit is put to the models, which forecast numbers from 0 to 1:
//
//     sparse rewards, most of which are 0:   reward = unit × response × size
//     dense rewards:                         reward = low + unit × response
//
// The form and its numbers are fitted to order statistics of the rewards, so that a few wild ones
// move nothing, and count only as much as the largest of the others.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/maths.hpp"

namespace neuralbandit::adaptive {

class RewardScale {
public:
    // What must be learnt again after a fit.
    enum class Stale : std::uint8_t { kNothing, kSizes, kEverything };

    double low() const { return low_; }
    double unit() const { return unit_; }
    bool has_sizes() const { return least_size_ < greatest_size_; }
    bool has_losses() const { return least_size_ < 0; }

    // Of a decision that has had this reward in all, after this exposure.
    Response response(double reward, double exposure) const;
    double size(double reward) const {  // 0 only if there was no response
        const double size = bounded(reward / unit_, least_size_, greatest_size_);
        return size == 0 && reward != 0 ? kTiny : size;
    }

    // Call for each update, with the number of rounds so far if it added one, and else -1.
    // Returns whether fit() is due.
    bool count(double reward, std::int64_t rounds);
    // Unless these are about all the rewards that there have been, only a scale that is wrong is
    // replaced, since older rounds cannot be learnt again.
    Stale fit(std::vector<double> rewards, bool are_all);

    void observe(Response response, double forecast);
    // Of the responses: their mean, and the mean squared error of their forecasts.
    double mean() const { return mean_; }
    double noise() const { return noise_; }
    // A response's variance over that of a coin with the same mean: exactly 1 for 0 or 1.
    double dispersion() const { return std::max(noise_ / (noise_ + interior_), 1e-5); }
    // Falls from 1 as responses become rare events, of which a round says little.
    double commonness() const { return bounded(4 * std::max(mean_, 1 - dispersion()), 0, 1); }

    void transfer(Archive& archive, std::uint32_t version);

private:
    bool is_outside(double reward) const;
    Stale fit_sparse(std::vector<double>& sizes, bool are_all);
    Stale fit_dense(std::vector<double>& rewards, bool are_all);

    std::uint8_t is_sparse_ = 1;
    double low_ = 0;
    double unit_ = 1;
    double least_size_ = 1;  // in units; sizes are clipped to these
    double greatest_size_ = 1;
    std::int64_t tolerated_ = 0;  // further rewards outside the scale, before it is fitted again

    std::int64_t rounds_ = 0;
    double mean_ = 0.5;
    double noise_ = 0.25;
    double interior_ = 0;  // the mean of r(1 - r)
};

}  // namespace neuralbandit::adaptive
