#include "neuralbandit/nn/deep_layers.hpp"

#include <algorithm>
#include <numeric>

#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"

namespace neuralbandit {

DeepLayers::DeepLayers(const Model& model) : bias_(model.bias) {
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

float DeepLayers::logit(const float* weights, const float* first, float* scratch) const {
    const float* below = first;
    for (const Layer& layer : layers_) {
        float* activations = scratch + layer.activations;
        sum_rows({layer.inputs, every_input_.data(), below}, weights + layer.row(0), layer.stride(),
                 layer.stride(), weights + layer.row(layer.inputs), activations);
        apply_sigmoid(activations, layer.stride());
        below = activations;
    }
    return dot(weights + output_, below, layers_.back().units);
}

void DeepLayers::backpropagate(float delta, float* weights, const float* first, float* scratch,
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

}  // namespace neuralbandit
