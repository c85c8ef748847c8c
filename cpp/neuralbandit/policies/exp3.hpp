// Exp3 (Auer, Cesa-Bianchi, Freund and Schapire, 2002) over a set of options: models, or arms.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/span.hpp"

namespace neuralbandit {

class Exp3 {
public:
    Exp3(int size, double gamma) : gamma_(gamma), log_weights_(size) { refresh_weights(); }

    int size() const { return static_cast<int>(log_weights_.size()); }

    double probability(int option) const { return weights_[option] * scale_ + floor_; }

    std::vector<double> probabilities() const {
        std::vector<double> all(size());
        for (int option = 0; option < size(); ++option) all[option] = probability(option);
        return all;
    }

    double log_weight(int option) const { return log_weights_[option]; }

    // Sets probabilities[option] for each of `options`, as if there were no others.
    void probabilities_among(Span<int> options, double* probabilities) const {
        if (options.size() == size()) {
            for (const int option : options) probabilities[option] = probability(option);
            return;
        }
        // From the logarithms, since these weights may all be 0 beside an absent option's.
        double largest = log_weights_[options[0]];
        for (const int option : options) largest = std::max(largest, log_weights_[option]);
        double total = 0;
        for (const int option : options) {
            total += probabilities[option] = std::exp(log_weights_[option] - largest);
        }
        for (const int option : options) {
            probabilities[option] =
                (1 - gamma_) * probabilities[option] / total + gamma_ / options.size();
        }
    }

    // Counts without branching, since the draw cannot be predicted.
    int draw(Random& random) const {
        const double chance = random.uniform();
        const auto count = static_cast<int>(running_totals_.size());
        int option = 0;
        for (int i = 0; i < count; ++i) {
            option += running_totals_[i] * scale_ + (i + 1) * floor_ <= chance ? 1 : 0;
        }
        return std::min(option, size() - 1);
    }

    // `drawn_with` is the option's probability when it was drawn, which may be long ago.
    void credit(int option, double drawn_with, double reward) {
        if (reward == 0) return;
        log_weights_[option] += reward * floor_ / std::max(drawn_with, floor_);
        if (log_weights_[option] > kMaxLogWeight) {
            refresh_weights();
        } else {
            weights_[option] = std::exp(log_weights_[option]);
            refresh_totals(option);
        }
    }

    // Multiplies each option's weight by exp(gain · shares[option]).
    void credit_all(const double* shares, double gain) {
        for (int i = 0; i < size(); ++i) log_weights_[i] += gain * shares[i];
        refresh_weights();
    }

    // A new or reset option starts at the others' mean weight: at 1 it might never catch up.
    void add_option() {
        log_weights_.push_back(std::log(running_totals_[size() - 1] / size()));
        weights_.push_back(std::exp(log_weights_.back()));
        fit_size();
        refresh_totals(size() - 1);
    }

    void reset_option(int option) {
        if (size() > 1) {
            log_weights_[option] = -std::numeric_limits<double>::infinity();
            const double largest = *std::max_element(log_weights_.begin(), log_weights_.end());
            double total = 0;
            for (const double other : log_weights_) total += std::exp(other - largest);
            log_weights_[option] = largest + std::log(total / (size() - 1));
        }
        refresh_weights();
    }

    void transfer(Archive& archive) {
        archive.section("exp3", 1, [&](std::uint32_t /*version*/) {
            for (double& log_weight : log_weights_) archive.value(log_weight, -1e18, 1e18);
            if (archive.loading()) refresh_weights();
        });
    }

private:
    // Plain weights would overflow, so the logarithms are shifted when the largest passes this.
    static constexpr double kMaxLogWeight = 64;

    void refresh_weights() {
        const double largest = *std::max_element(log_weights_.begin(), log_weights_.end());
        const double shift = std::abs(largest) > kMaxLogWeight ? largest : 0;
        weights_.resize(log_weights_.size());
        for (int i = 0; i < size(); ++i) weights_[i] = std::exp(log_weights_[i] -= shift);
        fit_size();
        refresh_totals(0);
    }

    void fit_size() {
        floor_ = gamma_ / size();
        // Padded with totals that no draw reaches, so that draw() works in whole vectors.
        running_totals_.resize((size() + 15) / 16 * 16, std::numeric_limits<double>::infinity());
    }

    void refresh_totals(int first) {
        double total = first > 0 ? running_totals_[first - 1] : 0;
        for (int i = first; i < size(); ++i) running_totals_[i] = total += weights_[i];
        scale_ = (1 - gamma_) / total;
    }

    double gamma_;
    std::vector<double> log_weights_;
    // Derived from the above, so that a round computes one exponential and not size() of them.
    std::vector<double> weights_;
    std::vector<double> running_totals_;
    double scale_ = 0;
    double floor_ = 0;
};

}  // namespace neuralbandit
