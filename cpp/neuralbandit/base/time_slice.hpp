#pragma once

#include <chrono>
#include <cstdint>

namespace neuralbandit {

// Long work stops now and then, so that its caller can show progress and notice Ctrl-C.
class TimeSlice {
public:
    bool is_over() const { return Clock::now() > end_; }
    // Reading the clock costs as much as the quickest round, so only some of those read it.
    bool is_over(std::int64_t round, bool is_quick) const {
        return (!is_quick || round % 16 == 0) && is_over();
    }

private:
    using Clock = std::chrono::steady_clock;

    Clock::time_point end_ = Clock::now() + std::chrono::milliseconds(50);
};

}  // namespace neuralbandit
