// Decides when the network takes a step, on which rounds, and how large. Each round earns a few
// replays, and a step is taken when they fill a batch, so no call ever takes more than one.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/committee.hpp"
#include "neuralbandit/adaptive/network.hpp"
#include "neuralbandit/adaptive/replay.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class Trainer {
public:
    Trainer(const AdaptiveOptions& options, std::uint64_t seed);

    std::int64_t rounds() const { return replay_.end(); }
    std::int64_t age() const { return rounds() - era_; }  // rounds since the last change

    void add_arm() { valid_from_.push_back(0); }
    // The arm's earlier rounds are no longer replayed.
    void forget_arm(int arm, std::int64_t before);
    // Rounds before `since` now train the former heads, and those of the era before are dropped.
    void start_era(std::int64_t since);

    void record(const RawContext& context, int arm, double reward) {
        replay_.add(context, arm, static_cast<float>(reward));
    }
    void train(Network& network, Encoder& encoder, const Committee& committee,
               const RewardLevel& level);

    void transfer(Archive& archive, const Encoder& encoder, const Network& network);

private:
    double replays_a_round(const Committee& committee, const RewardLevel& level) const;
    int batch_size() const;
    std::int64_t draw(std::int64_t begin, std::int64_t end);
    bool is_valid(std::int64_t round) const { return round >= valid_from_[replay_[round].arm]; }
    void pick_rounds(int count);
    void fill_batch(Encoder& encoder);
    StepSize step_size(double overfitting) const;
    void update_average(Network& network);

    AdaptiveOptions options_;
    Random random_;
    Replay replay_;
    std::vector<std::int64_t> valid_from_;  // per arm
    std::int64_t era_ = 0;
    std::int64_t former_era_ = 0;
    double credit_ = 0;
    std::int64_t steps_ = 0;
    std::int64_t steady_steps_ = 0;  // since the targets last jumped
    std::int64_t last_step_round_ = 0;

    std::vector<std::int64_t> picked_;
    Batch batch_;
};

}  // namespace adaptive
NEURALBANDIT_END
