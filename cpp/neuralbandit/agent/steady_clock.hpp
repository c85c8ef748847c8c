// The time that windows are measured in. It follows the caller's clock, but stands still when that
// steps back, and lets it step forward by as much again for free. So neither a clock that is set
// back for good nor one wrong reading closes a window early, or holds it open.
#pragma once

#include <limits>
#include <vector>

#include "neuralbandit/base/archive.hpp"

namespace neuralbandit {

class SteadyClock {
public:
    double reading() const { return reading_; }
    double now() const { return reading_ + offset_; }

    // What now() would be after set(reading).
    double peek(double reading) const {
        if (reading < reading_) return now();
        const std::size_t n_left = steps_left_at(reading);
        return reading + (n_left < steps_back_.size() ? steps_back_[n_left] : offset_);
    }

    void set(double reading) {
        if (reading < reading_) {
            if (steps_back_.size() == kMaxSteps) steps_back_.erase(steps_back_.begin());
            steps_back_.push_back(offset_);
            offset_ = now() - reading;
        } else if (const std::size_t n_left = steps_left_at(reading); n_left < steps_back_.size()) {
            offset_ = steps_back_[n_left];
            steps_back_.resize(n_left);
        }
        reading_ = reading;
    }

    void transfer(Archive& archive) {
        archive.values(&reading_, 1);
        archive.values(&offset_, 1);
        archive.resizable(steps_back_, kMaxSteps);
    }

private:
    static constexpr std::size_t kMaxSteps = 16;

    // How many steps back this later reading would not yet make up.
    std::size_t steps_left_at(double reading) const {
        std::size_t n_left = steps_back_.size();
        while (n_left > 0 && reading + steps_back_[n_left - 1] >= now()) --n_left;
        return n_left;
    }

    double reading_ = std::numeric_limits<double>::lowest();
    double offset_ = 0;
    std::vector<double> steps_back_;  // not yet made up, latest last: the offset before each
};

}  // namespace neuralbandit
