// Two ReLU layers that all arms share, under two heads. The independent head gives each arm a
// sigmoid of its own. The exclusive head is a softmax over arms: right only where exactly one arm
// pays, as in labelled data, but there each round teaches it about every arm.
//
// Both heads exist twice. Rounds from before the last change train the former pair, so the shared
// layers keep learning from them while the present pair follows the new rewards.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/layer.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

struct Target {
    int arm;
    float reward;
    bool former;
};

struct Batch {
    SparseBatch inputs;
    std::vector<Target> targets;
    // The shared layers descend on this share of the exclusive head's log loss, and the rest of
    // the independent head's. Each head descends on its own.
    float exclusive_share = 0;
    bool trains_exclusive = true;
};

class Network {
public:
    enum LayerName : std::uint8_t { kFirst, kSecond, kHeads };

    Network(int first_width, int second_width, std::uint64_t seed);

    int n_inputs() const { return layers_[kFirst].rows(); }
    bool has_started(int arm) const {
        return std::binary_search(started_arms_.begin(), started_arms_.end(), arm);
    }
    const Layer& layer(LayerName name) const { return layers_[name]; }

    void reserve_inputs(int count) { layers_[kFirst].reserve(count); }
    // An input with zero weights changes no forecast until it has been trained.
    void add_input(bool random_weights);

    // A new arm stays out of the softmax until start_arm(), so adding it moves no other forecast.
    void add_arm();
    // Gives the arm the mean weights of the others.
    void start_arm(int arm);
    // The present heads become the former ones, and carry on from there or from zero.
    void retire_heads(bool from_zero);

    // Writes a forecast per arm from each head, using the averaged weights.
    void forecast(Entries inputs, float* independent, float* exclusive);

    void train(const Batch& batch, StepSize size);
    void update_average(double share);

    // For tests and benchmarks: a layer's whole gradient on a batch.
    std::vector<float> gradient(const Batch& batch, LayerName name);

    void transfer(Archive& archive);

private:
    static constexpr int kRowsPerArm = 4;
    static int head_row(int arm, bool exclusive, bool former) {
        return arm * kRowsPerArm + (exclusive ? 1 : 0) + (former ? 2 : 0);
    }
    int n_arms() const { return layers_[kHeads].rows() / kRowsPerArm; }

    void forward(Entries inputs, const float* first, const float* second, float* hidden);
    void backpropagate(const Batch& batch);
    void find_output_errors(const Batch& batch, const Target& target, const float* hidden);
    void find_deltas(float exclusive_share, int example);

    std::vector<Layer> layers_;
    std::vector<int> started_arms_;  // ascending
    Random random_;

    // Scratch: a row per example, then single rows.
    SparseBatch active_;  // the first layer's positive units, and a bias
    Floats hidden_;       // the second layer's units; unit 0 is the heads' bias
    SparseBatch errors_;  // by row of the heads
    Floats second_deltas_;
    Floats first_deltas_;
    Floats sums_;
    Floats logits_;
    std::vector<Entry> head_entries_;
};

}  // namespace adaptive
NEURALBANDIT_END
