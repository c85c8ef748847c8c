#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "neuralbandit/nn/model.hpp"
#include "neuralbandit/nn/output_kernels.hpp"
#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"

namespace neuralbandit {

// A model's hidden layers after the first, if it has any, and the output weights above them. It
// holds only their shape. The weights, weight_count() floats an arm, come with each call, as does
// room for scratch_size() floats, which carries activations from logit() to backpropagate().
class DeepLayers {
public:
    explicit DeepLayers(const Model& model) : bias_(model.bias) {
        for (std::size_t depth = 1; depth < model.hidden.size(); ++depth) {
            const Layer layer{
                {0, model.hidden[depth]}, model.hidden[depth - 1], output_, scratch_size_};
            layers_.push_back(layer);
            output_ = layer.row(layer.inputs + 1);
            scratch_size_ += 2 * layer.stride();
            every_input_.resize(std::max<std::size_t>(every_input_.size(), layer.inputs));
        }
        std::iota(every_input_.begin(), every_input_.end(), 0);
    }

    bool empty() const { return layers_.empty(); }
    std::size_t weight_count() const { return empty() ? 0 : output_ + layers_.back().stride(); }
    std::size_t scratch_size() const { return scratch_size_; }

    // The output before its bias and sigmoid, from the first hidden layer's activations.
    float logit(const float* weights, const float* first, float* scratch) const {
        const float* below = first;
        for (const Layer& layer : layers_) {
            float* activations = scratch + layer.activations;
            sum_rows({layer.inputs, every_input_.data(), below}, weights + layer.row(0),
                     layer.stride(), layer.stride(), weights + layer.row(layer.inputs),
                     activations);
            apply_sigmoid(activations, layer.stride());
            below = activations;
        }
        return dot(weights + output_, below, layers_.back().units);
    }

    // Updates these layers, and writes the first hidden layer's deltas.
    void backpropagate(float delta, float* weights, const float* first, float* scratch,
                       float* first_deltas) const {
        const Layer& top = layers_.back();
        std::fill_n(scratch + top.deltas(), top.units.count, delta);
        backpropagate_outputs(weights + output_, scratch + top.activations, top.stride(),
                              scratch + top.deltas());
        for (std::size_t depth = layers_.size(); depth-- > 0;) {
            const Layer& layer = layers_[depth];
            const float* deltas = scratch + layer.deltas();
            const float* below = depth > 0 ? scratch + layers_[depth - 1].activations : first;
            float* below_deltas = depth > 0 ? scratch + layers_[depth - 1].deltas() : first_deltas;
            for (int i = 0; i < layer.inputs; ++i) {
                const float slope = below[i] * (1 - below[i]);
                below_deltas[i] = slope * dot(weights + layer.row(i), deltas, layer.units);
            }
            add_to_rows({layer.inputs, every_input_.data(), below}, weights + layer.row(0),
                        layer.stride(), layer.stride(), deltas);
            if (bias_) {
                float* biases = weights + layer.row(layer.inputs);
                for (int unit = 0; unit < layer.units.count; ++unit) biases[unit] += deltas[unit];
            }
        }
    }

    // Calls visit(offset, count) on the weights in use, in the order in which they are saved.
    template <typename Visit>
    void for_each_run(const Visit& visit) const {
        for (const Layer& layer : layers_) {
            for (int row = 0; row < layer.inputs + (bias_ ? 1 : 0); ++row) {
                visit(layer.row(row), layer.units.count);
            }
        }
        visit(output_, layers_.back().units.count);
    }

private:
    // One padded row of weights per input, then a row of biases.
    struct Layer {
        Columns units;
        int inputs;
        std::size_t weights;
        std::size_t activations;  // in the scratch, followed by the deltas

        int stride() const { return units.end; }
        std::size_t row(std::size_t input) const { return weights + input * stride(); }
        std::size_t deltas() const { return activations + stride(); }
    };

    std::vector<Layer> layers_;
    std::vector<int> every_input_;  // 0, 1, 2, ...: makes a layer's activations a Context
    std::size_t output_ = 0;
    std::size_t scratch_size_ = 0;
    bool bias_;
};

}  // namespace neuralbandit
