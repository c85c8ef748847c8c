#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/rows.hpp"
#include "neuralbandit/base/serial.hpp"
#include "neuralbandit/base/span.hpp"
#include "neuralbandit/base/workers.hpp"
#include "neuralbandit/nn/model.hpp"
#include "neuralbandit/nn/packet.hpp"
#include "neuralbandit/nn/upper_layers.hpp"

NEURALBANDIT_BEGIN

// One network for each model and arm.
//
// An arm's first layers lie side by side in one matrix, a row per feature and a column per hidden
// unit of every model. Training all models is then one pass over a few long rows, and a model of
// one or five units wastes no lanes. A network's score is the same to the bit whichever of
// score() and score_all() computes it, on any number of threads.
class NetworkBank {
public:
    // Starts without arms, so that the caller can check bytes_per_arm() first.
    NetworkBank(int n_features, std::vector<Model> models, std::uint64_t seed, int threads = 1);

    int n_models() const { return static_cast<int>(models_.size()); }
    double bytes_per_arm() const;

    void add_arms(int count);
    // Draws new weights; `generation` tells them from the arm's earlier ones.
    void reset_arm(int arm, std::uint64_t generation);

    // scores[i] = the output of arms[i]'s network in model models[i].
    const float* score(const Context& context, Arms arms, const int* models);
    // scores[i * n_models() + m] = the output of arms[i]'s network in model m.
    const float* score_all(const Context& context, Arms arms);
    // The results of score_all() for `count` checked rows, one after the other.
    const float* score_rows(const Rows& rows, std::int64_t first, int count, Arms arms);

    // One step on ½(reward - output)² for the arm's network in every model, of the model's
    // learning rate times `weight`.
    void train(const Context& context, int arm, double reward, double weight);

    // Arm by arm, model by model, layer by layer: a row per input, then the biases if any.
    void write(Writer& writer) const;
    void read(Reader& reader);

private:
    struct Placement {
        UpperLayers upper;
        int column;                 // of its first hidden unit in the first layer
        int span;                   // the width of the whole packets that cover its columns
        std::size_t upper_weights;  // where its part of Networks::upper starts
        std::size_t upper_scratch;
    };

    struct Networks {
        Floats first;  // n_features rows, then a row of biases
        Floats upper;
    };

    // What one thread works in.
    struct Scratch {
        Floats hidden;
        Floats upper;
        std::vector<RowReader> tile_readers;
    };

    std::size_t stride() const { return width_; }
    std::size_t bias_row() const { return n_features_ * stride(); }
    bool worth_sharing(const Context& context, std::size_t units) const;
    template <typename Job>
    void split(bool shared, int size, const Job& job);
    float* make_room_for_scores(std::size_t count);

    void activate(const Context& context, const Networks& networks, int begin, int end,
                  float* hidden) const;
    float* activate_columns(const Context& context, const Networks& networks, int begin, int count,
                            float* hidden, float* pending) const;
    static float logit(const Networks& networks, const Placement& place, const float* first,
                       Scratch& scratch);
    int group_logits(const Context& context, const int* arms, const int* models, int count,
                     Scratch& scratch, float* logits) const;
    void all_logits(const Networks& networks, const float* hidden, Scratch& scratch,
                    float* logits) const;
    void tile_logits(const Rows& rows, std::int64_t first, int count, Arms arms, Scratch& scratch,
                     float* logits) const;

    void draw_weights(Networks& networks, int arm, std::uint64_t generation) const;
    template <typename ArmNetworks, typename Visit>
    void for_each_run(ArmNetworks& networks, int model, const Visit& visit) const;

    int n_features_;
    std::vector<Model> models_;
    std::uint64_t seed_;
    std::vector<Placement> placements_;
    int width_ = 0;  // of the first layer, padded
    std::size_t upper_weight_count_ = 0;
    std::size_t upper_scratch_size_ = 0;
    bool any_bias_ = false;

    std::vector<Networks> arms_;

    Workers workers_;
    std::vector<Scratch> scratch_;
    Floats deltas_;
    Floats scores_;
};

NEURALBANDIT_END
