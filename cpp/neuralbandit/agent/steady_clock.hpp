// The time that windows are measured in. It follows the caller's clock, but stands still when that
// steps back, and lets it step forward by as much again for free. So neither a clock that is set
// back for good nor one wrong reading closes a window early, or holds it open.
#pragma once

#include <algorithm>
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
        double offset = offset_;
        for (auto step = steps_back_.rbegin(); step != steps_back_.rend(); ++step) {
            if (reading + step->offset_before < now()) break;
            offset = step->offset_before;
        }
        return reading + offset;
    }

    void set(double reading) {
        const double steady = now();
        if (reading < reading_) {
            if (steps_back_.size() == kMaxSteps) steps_back_.erase(steps_back_.begin());
            steps_back_.push_back({offset_});
            offset_ = steady - reading;
        } else {
            while (!steps_back_.empty() && reading + steps_back_.back().offset_before >= steady) {
                offset_ = steps_back_.back().offset_before;
                steps_back_.pop_back();
            }
        }
        reading_ = reading;
    }

    void transfer(Archive& archive) {
        archive.values(&reading_, 1);
        archive.values(&offset_, 1);
        steps_back_.resize(archive.length(steps_back_.size(), kMaxSteps, sizeof(double)));
        for (Step& step : steps_back_) archive.values(&step.offset_before, 1);
    }

private:
    static constexpr std::size_t kMaxSteps = 16;

    struct Step {
        double offset_before = 0;
    };

    double reading_ = std::numeric_limits<double>::lowest();
    double offset_ = 0;
    std::vector<Step> steps_back_;  // that have not been made up, latest last
};

}  // namespace neuralbandit
