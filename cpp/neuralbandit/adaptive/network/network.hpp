// Two ReLU layers on the context, which all arms share, under two heads.
//
// In the independent head, a candidate's log odds are the product of the last layer with a vector:
// the sum of one that all share, the arm's own, and what a ReLU layer makes of its description. So
// a page of candidates costs one pass over the context. The exclusive head is a softmax over arms:
// right only where exactly one arm pays, as in labelled data, but there each round teaches it about
// every arm.
//
// Both heads exist twice. Rounds from before the last change train the former pair, so the shared
// layers keep learning from them while the present pair follows the new rewards.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/features/description_cache.hpp"
#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/adaptive/network/layer.hpp"

namespace neuralbandit::adaptive {

struct Target {
    int arm;
    Response response;
    float offset;  // added to the log odds
    float weight;
    bool former;
};

struct Batch {
    SparseBatch contexts;
    SparseBatch descriptions;  // an empty row where there is none
    std::vector<Target> targets;
    // The shared layers descend on this share of the exclusive head's log loss, and the rest of
    // the independent head's. Each head descends on its own.
    float exclusive_share = 0;
    bool trains_exclusive = true;
};

class Network {
public:
    enum LayerName : std::uint8_t { kFirst, kSecond, kHeads, kDescription };
    static constexpr int kMaxExclusiveArms =
        256;  // beyond, a softmax would cost more than the rest

    // What has been worked out for one context, and room for the working.
    struct Activations {
        Activations();

        Floats hidden;
        bool former = false;
        float shared_log_odds = 0;
        bool has_unit_worths = false;
        Floats unit_worths;       // each description unit's product with the context
        float softmax_total = 0;  // 0 until it is needed

        SparseBatch active;  // for each example: the first layer's positive units, and a bias
        Floats sums;
        Floats shares;
        std::vector<int> rows;
    };

    explicit Network(std::uint64_t seed);
    static double bytes(double inputs, double arms);

    const Layer& layer(LayerName name) const { return layers_[name]; }

    // Sets an input of the first or the description layer to random weights, or to zeros, which
    // change no forecast until they have been trained. It may be the next new one.
    void start_input(LayerName name, int input, bool random_weights);
    void reserve_inputs(int count) { layers_[kFirst].reserve(count); }

    // It starts with half of its first layer, which is quicker. This changes no forecast.
    bool is_wide() const { return layers_[kFirst].used() == layers_[kFirst].width(); }
    void widen();

    // An arm has no weights, and stays out of the softmax, until start_arm().
    void add_arm() { rank_of_arm_.push_back(-1); }
    bool has_started(int arm) const { return arm >= 0 && rank_of_arm_[arm] >= 0; }
    void start_arm(int arm);
    void forget_arm(int arm);
    bool has_exclusive_head() const { return n_started_ > 1 && n_started_ <= kMaxExclusiveArms; }

    // The present heads are copied to the former ones, set to zero, or copied back.
    void retire_heads();
    void clear_heads();
    void restore_heads();

    // Forecasts use the averaged weights. Set the context, and then either pair of heads.
    void set_context(Activations& work, const SparseRow& inputs) const;
    void set_heads(Activations& work, bool former) const;
    float independent_log_odds(Activations& work, int arm,
                               const EncodedDescription& description) const;
    float exclusive_chance(Activations& work, int arm) const;  // of an arm that has started

    void train(const Batch& batch, StepSize size);
    // Of the last batch: how far each reward was from its forecast.
    float surprise(int example) const { return surprises_[example]; }
    void update_average(double share);

    void transfer(Archive& archive, int n_inputs, int n_description_inputs);

private:
    friend class NetworkProbe;  // the tests check its gradients

    // The heads' rows come in pairs, present and former. Pair 0 is the one that all arms share.
    static int unit_row(int unit, bool former) { return 2 * (1 + unit) + (former ? 1 : 0); }
    static int arm_row(int rank, bool exclusive, bool former) {
        return unit_row(kDescriptionWidth + 2 * rank + (exclusive ? 1 : 0), former);
    }

    void forward(Activations& work, const SparseRow& inputs, const float* first,
                 const float* second, float* hidden) const;
    float softmax(Activations& work, const float* heads, const float* hidden, bool former) const;
    void backpropagate(const Batch& batch);
    int find_output_errors(const Batch& batch, int example);
    void find_deltas(float exclusive_share, int n_independent, int example);

    std::array<Layer, 4> layers_;
    std::vector<int> rank_of_arm_;  // in the order of starting, or -1
    int n_started_ = 0;
    Random random_;

    // Of the batch in training, with a row for each example.
    Activations work_;
    Floats hidden_;       // the second layer's units; unit 0 is the heads' bias
    SparseBatch errors_;  // by row of the heads
    Floats second_deltas_;
    Floats first_deltas_;
    Floats description_deltas_;
    std::vector<float> surprises_;
};

}  // namespace neuralbandit::adaptive
