#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/rows.hpp"
#include "neuralbandit/base/span.hpp"
#include "neuralbandit/base/workers.hpp"
#include "neuralbandit/nn/model.hpp"
#include "neuralbandit/nn/packet.hpp"
#include "neuralbandit/nn/upper_layers.hpp"

NEURALBANDIT_BEGIN

// One network for each model and arm. network_bank.cpp has the single rounds, ..._batch.cpp the
// matrices of contexts, and ..._weights.cpp the layout, drawing and saving.
//
// An arm's first layers lie side by side in one matrix, a row per feature and a column per hidden
// unit of every model. Training all models is then one pass over a few long rows, and a model of
// one or five units wastes no lanes.
//
// For threads, the models are cut into slices, each with a matrix of its own: cores that write to
// parts of the same rows keep taking them from each other's caches. A unit keeps its lane wherever
// the cuts fall, so every result is the same to the bit on any number of threads.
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
    // Clears a feature's weights in every network.
    void forget_feature(int feature);
    // Multiplies all of the arm's weights.
    void shrink(int arm, float factor);

    // Arm by arm, model by model, layer by layer: a row per input, then the biases if any.
    void transfer(Archive& archive);

private:
    // Consecutive models, which one thread handles for a given arm.
    struct Slice {
        int first_model = 0;
        int end_model = 0;
        int first_column = 0;  // where its matrix would start in an uncut one
        int width = 0;         // of its matrix, in whole packets
        std::size_t upper_weight_count = 0;
    };

    struct Placement {
        UpperLayers upper;
        int slice;
        int column;                 // of its first hidden unit in the slice's matrix
        int span;                   // the width of the whole packets that cover its columns
        std::size_t upper_weights;  // where its part of Networks::upper starts
        std::size_t upper_scratch;
    };

    // One arm's, in one slice.
    struct Networks {
        Floats first;  // n_features rows, then a row of biases
        Floats upper;
    };

    // What one thread works in.
    struct Scratch {
        Floats hidden;
        Floats upper;
        Floats outputs;
        Floats deltas;
        std::vector<RowReader> tile_readers;
    };

    // The latest call that scored every model, until the weights or the scores next change.
    // Training on the same context then needs no forward pass.
    struct Kept {
        std::vector<int> arms;  // none, if nothing is kept
        std::vector<int> indices;
        std::vector<float> values;
        Floats hidden;  // the first layers' activations, arm after arm
    };

    int n_slices() const { return static_cast<int>(slices_.size()); }
    std::size_t index_of(int arm, int slice) const { return arm * slices_.size() + slice; }
    std::size_t bias_row(int slice) const {
        return static_cast<std::size_t>(n_features_) * slices_[slice].width;
    }
    float* make_room_for_scores(std::size_t count);

    bool worth_sharing(const Context& context, std::size_t units) const;
    int thread_for(int arm, int slice) const;
    template <typename Job>
    void for_each_slice(const Context& context, Arms arms, const Job& job);

    float* activate_columns(const Context& context, int arm, int slice, int begin, int count,
                            float* hidden, float* pending) const;
    float logit(int arm, const Placement& place, const float* first, Scratch& scratch) const;
    int group_logits(const Context& context, const int* arms, const int* models, int count,
                     Scratch& scratch, float* logits) const;
    void slice_logits(const Context& context, int arm, int slice, Scratch& scratch,
                      float* logits) const;
    void logits_from(const float* hidden, int arm, int slice, Scratch& scratch,
                     float* logits) const;
    bool can_keep(const Context& context, Arms arms) const;
    void keep_logits(const Context& context, Arms arms, float* logits);
    int kept_position(const Context& context, int arm) const;
    void update_slice(const Context& context, int arm, int slice, double reward, double weight,
                      const float* hidden, const float* outputs, Scratch& scratch);

    void tile_logits(const Rows& rows, std::int64_t first, int count, Arms arms, Scratch& scratch,
                     float* logits) const;
    const float* uncut_matrix(int arm, Floats& room) const;

    void place_models();
    void draw_weights(int arm, std::uint64_t generation);
    template <typename Visit>
    void for_each_run(int arm, int model, const Visit& visit);

    int n_features_;
    std::vector<Model> models_;
    std::uint64_t seed_;
    Workers workers_;

    std::vector<Slice> slices_;
    std::vector<Placement> placements_;
    int width_ = 0;  // of all first layers, uncut and padded
    std::size_t upper_scratch_size_ = 0;
    bool any_bias_ = false;

    int n_arms_ = 0;
    std::vector<Networks> networks_;  // see index_of()

    std::vector<Scratch> scratch_;
    Floats scores_;
    Kept kept_;
};

NEURALBANDIT_END
