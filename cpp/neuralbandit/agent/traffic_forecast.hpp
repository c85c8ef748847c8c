// How many decisions a period has still to bring, going by how earlier periods were spread.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "neuralbandit/agent/transfer.hpp"

namespace neuralbandit {

// A `phase` is the share of the period that has passed.
class TrafficForecast {
public:
    double n_seen() const { return n_seen_; }

    void add(double phase) {
        if (n_seen_++ == 0) first_phase_ = phase;
        ++seen_[bin_of(phase)];
    }

    double remaining(double phase) const {
        if (!has_history()) return n_seen_ == 0 ? kBins : n_seen_ * (1 - phase) / span_seen(phase);
        const int bin = bin_of(phase);
        // A bin's traffic may come in one burst, so it is measured by count as well as by time.
        const double within =
            std::clamp(seen_[bin], (phase * kBins - bin) * usual_[bin], usual_[bin]);
        const double before = std::accumulate(usual_.begin(), usual_.begin() + bin, within);
        const double prior = kPriorShare * n_usual_;
        return std::max(n_usual_ - before, 0.0) * (n_seen_ + prior) / (before + prior);
    }

    void end_period() {
        if (n_seen_ == 0) return;
        const bool is_first = !has_history();
        for (int bin = 0; bin < kBins; ++bin) {
            const bool was_watched = n_usual_ > 0 || bin >= bin_of(first_phase_);
            const double count = was_watched ? seen_[bin] : n_seen_ / (span_seen(1) * kBins);
            usual_[bin] = is_first ? count : (usual_[bin] + count) / 2;
        }
        n_usual_ = std::accumulate(usual_.begin(), usual_.end(), 0.0);
        seen_ = {};
        n_seen_ = 0;
    }

    void transfer(Archive& archive) {
        archive.values(usual_);
        archive.values(seen_);
        transfer_all(archive, n_usual_, n_seen_, first_phase_);
    }

private:
    static constexpr int kBins = 48;
    static constexpr double kPriorShare = 0.05;  // of a period: until then, expect the usual level

    static int bin_of(double phase) { return std::min(static_cast<int>(phase * kBins), kBins - 1); }
    // Earlier periods say little of one that has already been twice as busy.
    bool has_history() const { return 2 * n_usual_ > n_seen_; }
    double span_seen(double phase) const { return std::max(phase - first_phase_, 0.1 / kBins); }

    std::array<double, kBins> usual_{}, seen_{};
    double n_usual_ = 0, n_seen_ = 0;
    double first_phase_ = 0;
};

}  // namespace neuralbandit
