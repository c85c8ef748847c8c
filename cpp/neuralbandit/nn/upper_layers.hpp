#pragma once

#include <cstddef>
#include <vector>

#include "neuralbandit/nn/model.hpp"
#include "neuralbandit/nn/output_kernels.hpp"

NEURALBANDIT_BEGIN

// Everything above a model's first hidden layer: any further hidden layers, and the output unit.
// It holds only their shape. The weights, weight_count() floats an arm, come with each call, as
// does room for scratch_size() floats, which carries activations from logit() to backpropagate().
class UpperLayers {
public:
    // The first hidden layer's activations and deltas start `lane` floats into a packet.
    UpperLayers(const Model& model, int lane);

    std::size_t weight_count() const { return output_bias() + kLanes; }
    std::size_t scratch_size() const { return scratch_size_; }

    // The output before its sigmoid.
    float logit(const float* weights, const float* first, float* scratch) const {
        const float* top =
            deep_.empty() ? first - top_begin_ : forward_deep(weights, first, scratch);
        const float sum = dot(weights + output_, top, top_end_);
        return bias_ ? sum + weights[output_bias()] : sum;
    }

    // Updates these layers, and writes the first hidden layer's deltas.
    void backpropagate(float delta, float* weights, const float* first, float* scratch,
                       float* first_deltas) const {
        if (bias_) weights[output_bias()] += delta;
        if (deep_.empty()) {
            backpropagate_unit(delta, weights + output_, first - top_begin_, top_begin_, top_end_,
                               first_deltas - top_begin_);
        } else {
            backpropagate_deep(delta, weights, first, scratch, first_deltas);
        }
    }

    // Calls visit(offset, count) on the weights in use, in the order in which they are saved.
    template <typename Visit>
    void for_each_run(const Visit& visit) const {
        for (const Layer& layer : deep_) {
            for (int row = 0; row < layer.inputs + (bias_ ? 1 : 0); ++row) {
                visit(layer.row(row), layer.units);
            }
        }
        visit(output_ + top_begin_, top_end_ - top_begin_);
        if (bias_) visit(output_bias(), 1);
    }

private:
    // One padded row of weights per input, then a row of biases.
    struct Layer {
        int inputs;
        int units;
        std::size_t weights;
        std::size_t activations;  // in the scratch, followed by the deltas

        std::size_t stride() const { return padded(units); }
        std::size_t row(int input) const { return weights + input * stride(); }
        std::size_t deltas() const { return activations + stride(); }
    };

    std::size_t output_bias() const { return output_ + padded(top_end_); }
    const float* forward_deep(const float* weights, const float* first, float* scratch) const;
    void backpropagate_deep(float delta, float* weights, const float* first, float* scratch,
                            float* first_deltas) const;

    std::vector<Layer> deep_;
    std::vector<int> every_input_;  // 0, 1, 2, ...: makes a layer's activations a Context
    std::size_t output_ = 0;
    std::size_t scratch_size_ = 0;
    // The output unit's weights lie in the same lanes as its inputs, so no packet straddles two.
    int top_begin_;
    int top_end_;
    bool bias_;
};

NEURALBANDIT_END
