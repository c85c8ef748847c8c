#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "neuralbandit/base/random.hpp"

namespace neuralbandit {

// Independent normal variables, of which the largest wins.
class NormalRace {
public:
    void clear() {
        runners_.clear();
        scale_ = 0;
    }

    void enter(double mean, double deviation) {
        runners_.push_back({mean, deviation});
        scale_ = std::max({scale_, std::abs(mean), deviation});
    }

    // The position of the winner of one race.
    int draw(Random& random) const {
        int winner = 0;
        double highest = -std::numeric_limits<double>::infinity();
        for (int runner = 0; runner < static_cast<int>(runners_.size()); ++runner) {
            const double sample = runners_[runner].mean + deviation_of(runner) * random.normal();
            if (sample > highest) {
                winner = runner;
                highest = sample;
            }
        }
        return winner;
    }

    // Each one's chance of winning: all positive, and within about 1e-8 of the truth.
    // A runner wins with chance ∫ its density(t) · Π the others' P(below t) dt. The integral starts
    // where the maximum can first lie, and its panels widen as the narrow runners fall behind.
    const std::vector<double>& chances() {
        chances_.assign(runners_.size(), kMinChance);
        contenders_.resize(runners_.size());
        std::iota(contenders_.begin(), contenders_.end(), 0);
        double start = -std::numeric_limits<double>::infinity();
        for (const int runner : contenders_) {
            start = std::max(start, runners_[runner].mean - kReach * deviation_of(runner));
        }

        const auto is_behind = [&](int runner) {
            return runners_[runner].mean + kReach * deviation_of(runner) <= start;
        };
        while (true) {
            contenders_.erase(std::remove_if(contenders_.begin(), contenders_.end(), is_behind),
                              contenders_.end());
            if (contenders_.empty()) break;
            double narrowest = std::numeric_limits<double>::infinity();
            for (const int runner : contenders_)
                narrowest = std::min(narrowest, deviation_of(runner));
            // The maximum of n runners is narrower than they are, by about √(2 ln n).
            const double crowding = std::max(1.0, std::sqrt(std::log(contenders_.size())));
            const double half = kPanelWidth / 2 * narrowest / crowding;
            for (std::size_t node = 0; node < kLegendreNodes.size(); ++node) {
                for (const double side : {-half, half}) {
                    add_densities_at(start + half + side * kLegendreNodes[node],
                                     half * kLegendreWeights[node]);
                }
            }
            start += 2 * half;
        }

        const double total = std::accumulate(chances_.begin(), chances_.end(), 0.0);
        for (double& chance : chances_) chance /= total;
        return chances_;
    }

private:
    // Deviations from its mean beyond which a runner is ignored: one chance in 10¹¹.
    static constexpr double kReach = 6.7;
    // The width of a panel of the integral, in deviations of the narrowest runner that reaches it.
    static constexpr double kPanelWidth = 2;
    // Deviations are at least this share of the race's scale, so that every panel has a width.
    static constexpr double kMinRelativeDeviation = 1e-9;
    static constexpr double kMinDeviation = 1e-150;
    // What a runner out of reach is given, since a decision's probability must be positive.
    static constexpr double kMinChance = 1e-15;

    // Gauss-Legendre's rule of 8 points on [-1, 1]; each node stands for itself and its negative.
    static constexpr std::array kLegendreNodes{0.1834346424956498, 0.5255324099163290,
                                               0.7966664774136267, 0.9602898564975363};
    static constexpr std::array kLegendreWeights{0.3626837833783620, 0.3137066458778873,
                                                 0.2223810344533745, 0.1012285362903763};
    static constexpr double kInverseRootOfTwo = 0.7071067811865476;
    static constexpr double kInverseRootOfTwoPi = 0.3989422804014327;

    struct Runner {
        double mean;
        double deviation;
    };

    double deviation_of(int runner) const {
        return std::max(
            {runners_[runner].deviation, kMinRelativeDeviation * scale_, kMinDeviation});
    }

    void add_densities_at(double point, double weight) {
        double all_below = 1;
        hazards_.clear();
        for (const int runner : contenders_) {
            const double deviation = deviation_of(runner);
            const double z = (point - runners_[runner].mean) / deviation;
            const double below = std::erfc(-z * kInverseRootOfTwo) / 2;
            all_below *= below;
            hazards_.push_back(kInverseRootOfTwoPi * std::exp(-z * z / 2) / (deviation * below));
        }
        for (std::size_t i = 0; i < contenders_.size(); ++i) {
            chances_[contenders_[i]] += weight * hazards_[i] * all_below;
        }
    }

    std::vector<Runner> runners_;
    double scale_ = 0;  // the largest mean or deviation

    std::vector<int> contenders_;
    std::vector<double> hazards_;
    std::vector<double> chances_;
};

}  // namespace neuralbandit
