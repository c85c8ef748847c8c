#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/rows.hpp"
#include "neuralbandit/base/span.hpp"
#include "neuralbandit/base/workers.hpp"
#include "neuralbandit/nn/deep_layers.hpp"
#include "neuralbandit/nn/model.hpp"
#include "neuralbandit/nn/packet.hpp"

namespace neuralbandit {

// One network for each model and arm. network_bank.cpp has the single rounds, ..._batch.cpp the
// matrices of contexts, and ..._weights.cpp the layout, drawing and saving.
//
// An arm's networks lie side by side in one matrix, with a column per first-layer unit of every
// model: a row per feature, a row of biases and a row of output weights. Training all models is
// then one pass over a few long rows, and a model of one or five units wastes no lanes.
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
    // The most hidden units that go through a stage together: they must fit in the first cache.
    static constexpr int kGroupUnits = 6144;

    // Consecutive models, which one thread handles for a given arm. Their weights are one array:
    // the matrix, and then each model's output bias and deep layers.
    struct Slice {
        int first_model = 0;
        int end_model = 0;
        int width = 0;  // of its matrix, in whole packets
        std::size_t bias_row = 0;
        std::size_t output_row = 0;
        std::size_t weight_count = 0;
        Packet last_lanes{};  // those of its last packet that hold units
    };

    struct Placement {
        Columns units;  // of its first layer, in the slice's matrix
        int slice;
        DeepLayers deep;
        std::size_t output_bias = 0;
        std::size_t deep_weights = 0;
        std::size_t deep_scratch = 0;
    };

    // The forward pass of one arm in consecutive models of a slice.
    struct Pass {
        const float* weights;
        const Placement* places;
        int n_models;
        int width;      // of the whole packets that cover their units
        float* logits;  // a place for each model's output before its sigmoid
    };

    // What one thread works in.
    struct Scratch {
        std::vector<const float*> packets;
        Floats hidden;  // the first layers' activations, pass after pass
        Floats deep;
        Floats outputs;
        Floats deltas;
        std::vector<RowReader> tile_readers;
    };

    // The latest call that scored every model, while its activations are in the first scratch and
    // the weights have not changed. Training on the same context then needs no forward pass.
    struct Kept {
        std::vector<int> arms;  // none, if nothing is kept
        std::vector<int> indices;
        std::vector<float> values;
    };

    int n_slices() const { return static_cast<int>(slices_.size()); }
    float* weights_of(int arm, int slice) { return weights_[arm * slices_.size() + slice].data(); }
    Pass whole_slice(int arm, int slice, float* logits) {
        const Slice& own = slices_[slice];
        return {weights_of(arm, slice), &placements_[own.first_model],
                own.end_model - own.first_model, own.width, logits};
    }
    float* make_room_for_scores(std::size_t count);

    bool worth_sharing(const Context& context, std::size_t units) const;
    template <typename Job>
    void for_each_slice(const Context& context, std::size_t units, const Job& job);
    template <typename PassOf>
    void forward(const Context& context, int count, int slice, Scratch& scratch,
                 const PassOf& pass_of) const;
    void forward_slice(const Context& context, int arm, int slice, float* hidden, Scratch& scratch,
                       float* logits);
    void find_logits(const Pass& pass, const Slice& slice, const float* hidden,
                     Scratch& scratch) const;
    int kept_position(const Context& context, int arm) const;
    void backward(const Context& context, int arm, int slice, double reward, double weight,
                  const float* hidden, const float* outputs, Scratch& scratch);

    void tile_logits(const Rows& rows, std::int64_t first, int count, Arms arms, Scratch& scratch,
                     float* logits);

    void place_models();
    template <typename Visit>
    void for_each_run(int arm, int model, const Visit& visit);

    int n_features_;
    std::vector<Model> models_;
    std::uint64_t seed_;
    Workers workers_;

    std::vector<Slice> slices_;
    std::vector<Placement> placements_;
    Floats learning_rates_;
    int width_ = 0;  // of all slices
    std::size_t deep_scratch_size_ = 0;
    bool is_plain_ = true;  // as in the paper: no model has biases or deep layers

    int n_arms_ = 0;
    std::vector<Floats> weights_;  // see weights_of()

    std::vector<Scratch> scratch_;
    Floats scores_;
    Kept kept_;
};

[[gnu::always_inline]] inline void NetworkBank::find_logits(const Pass& pass, const Slice& slice,
                                                            const float* hidden,
                                                            Scratch& scratch) const {
    const float* output_row = pass.weights + slice.output_row;
    const int skipped = pass.places->units.begin;  // the columns before hidden[0]
    for (int m = 0; m < pass.n_models; ++m) {
        const Columns& units = pass.places[m].units;
        pass.logits[m] = dot(output_row + units.begin, hidden + (units.begin - skipped), units);
    }
    if (is_plain_) return;
    for (int m = 0; m < pass.n_models; ++m) {
        const Placement& place = pass.places[m];
        if (!place.deep.empty()) {
            pass.logits[m] = place.deep.logit(pass.weights + place.deep_weights,
                                              hidden + (place.units.first - skipped),
                                              &scratch.deep[place.deep_scratch]);
        }
        pass.logits[m] += pass.weights[place.output_bias];
    }
}

}  // namespace neuralbandit
