// Decides when the network takes a step, on which rounds, and how large. Each round earns a few
// replays, and a step is taken when they fill a batch, so no call ever takes more than one. A round
// is replayed more often the more wrong its forecast was, and counts for that much less each time.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/blend.hpp"
#include "neuralbandit/adaptive/network/network.hpp"
#include "neuralbandit/adaptive/network/replay.hpp"

namespace neuralbandit::adaptive {

// Which of the replay's rounds still hold.
struct Eras {
    std::int64_t present = 0;        // earlier rounds train the former heads
    std::int64_t former = 0;         // and those before this are dropped
    std::vector<std::int64_t> arms;  // as are an arm's rounds before this

    bool holds(std::int64_t round, const Played& played) const {
        return played.weight > 0 && (played.arm < 0 || round >= arms[played.arm]);
    }
    void transfer(Archive& archive, std::int64_t rounds);
};

// What a step learns from, and is paced by.
struct TrainingSet {
    Replay& replay;
    const Eras& eras;
    const Scaler& contexts;
    const Scaler& descriptions;
    const Blend& blend;
    const RewardScale& scale;
};

class Trainer {
public:
    explicit Trainer(std::uint64_t seed) : random_(seed, Purpose::kReplay) {}

    // The targets have jumped, so the weights are averaged over few steps again.
    void unsettle(bool wholly);
    // Call for each update of the replay, with how far that round's response was from its forecast.
    void train(Network& network, const TrainingSet& set, std::int64_t round, double surprise);

    void transfer(Archive& archive);

private:
    struct Pick {
        std::int64_t round;
        float weight;
    };

    void pick_rounds(const TrainingSet& set, int count);
    void fill_batch(const TrainingSet& set);
    StepSize step_size(const TrainingSet& set) const;
    void update_average(Network& network);

    Random random_;
    double credit_ = 0;
    std::int64_t steps_ = 0;
    std::int64_t steady_steps_ = 0;  // since the targets last jumped
    std::int64_t last_step_round_ = 0;
    double mean_priority_ = 0;  // of the rounds lately drawn at random

    std::vector<Pick> picks_;
    Batch batch_;
    Scaler::Workspace work_;
};

}  // namespace neuralbandit::adaptive
