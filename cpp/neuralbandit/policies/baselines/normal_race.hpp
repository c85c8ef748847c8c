#pragma once

#include <vector>

#include "neuralbandit/base/random.hpp"

namespace neuralbandit {

// Independent normal variables, of which the largest wins.
class NormalRace {
public:
    void clear();
    void enter(double mean, double deviation);

    // The position of the winner of one race.
    int draw(Random& random) const;
    // Each one's chance of winning: all positive, and within about 1e-8 of the truth.
    const std::vector<double>& chances();

private:
    struct Runner {
        double mean;
        double deviation;
    };

    double deviation_of(int runner) const;
    void add_densities_at(double point, double weight);

    std::vector<Runner> runners_;
    double scale_ = 0;  // the largest mean or deviation

    std::vector<int> contenders_;
    std::vector<double> hazards_;
    std::vector<double> chances_;
};

}  // namespace neuralbandit
