// Notices when rewards stop matching their forecasts. Each test is a CUSUM (Page, 1954) of the
// likelihood ratio for one shift in the log odds, so it works at any level of reward. One set of
// tests watches all rounds for a fall; another, per arm, watches for a rise or a fall.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "neuralbandit/adaptive/reward_level.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

constexpr int kAllArms = -1;

struct Alarm {
    int arm;             // or kAllArms
    std::int64_t since;  // the round at which the evidence began
    bool collapse;       // whether rewards have more than halved since
};

class ChangeDetector {
public:
    void add_arm() { watches_.emplace_back(); }
    void restart(int arm);  // or kAllArms

    std::optional<Alarm> observe(std::int64_t round, int arm, double forecast, double reward,
                                 const RewardLevel& level);

    void transfer(Archive& archive, std::int64_t rounds);

private:
    static constexpr int kTests = 4;

    struct Cusum {
        double evidence = 0;
        std::int64_t since = 0;
        double shortfall = 0;  // Σ (forecast / 2 - reward) since then
    };
    struct Watch {
        std::array<Cusum, kTests> tests;
        // The factor on the odds by which forecasts are usually off, which is no news.
        double usual_odds = 1;
        std::int64_t count = 0;
    };

    std::vector<Watch> watches_{1};  // of all arms, then of each
};

}  // namespace adaptive
NEURALBANDIT_END
