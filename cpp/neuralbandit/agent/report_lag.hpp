// How long after they happen rewards have lately been reported. Decisions stay open that much
// longer, so that a nightly upload still finds the decisions that earned it.
#pragma once

#include <algorithm>

#include "neuralbandit/agent/transfer.hpp"

namespace neuralbandit {

class ReportLag {
public:
    static constexpr double kDay = 86400;
    static constexpr double kLongestPause = 8 * kDay;  // between uploads

    double seconds() const { return kMargin * std::max(latest_, previous_); }

    // Rewards from before then should be in. An upload that is overdue is awaited for a while.
    double horizon(double now) const {
        return std::min(now - seconds(), std::max(last_report_, now - kLagsAwaited * seconds()));
    }

    void observe(double now, double lag, bool has_counted) {
        if (now - last_report_ > kBurstSeconds) pause_ = now - last_report_;
        last_report_ = now;
        // One that found no decision may be old news sent again. Had it been new, it could not have
        // waited longer than since the upload before.
        if (!has_counted) lag = std::min(lag, std::clamp(pause_, kDay, kLongestPause));
        if (now - period_start_ > kMemory * std::max(kDay, seconds())) {
            previous_ = std::exchange(latest_, 0);
            period_start_ = now;
        }
        latest_ = std::max(latest_, lag);
    }

    void start(double now) { last_report_ = period_start_ = now; }

    void transfer(Archive& archive) {
        transfer_all(archive, latest_, previous_, period_start_, last_report_, pause_);
    }

private:
    static constexpr double kMargin = 1.1;         // tomorrow's upload may start a little later
    static constexpr double kMemory = 2;           // in lags: a period holds at least one upload
    static constexpr double kBurstSeconds = 3600;  // reports closer than this are one upload
    static constexpr double kLagsAwaited = 3;      // so two uploads in a row may fail

    double latest_ = 0;  // the longest lag in this period, and in the one before
    double previous_ = 0;
    double period_start_ = 0;
    double last_report_ = 0;
    double pause_ = 0;
};

}  // namespace neuralbandit
