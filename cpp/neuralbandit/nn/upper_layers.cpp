#include "neuralbandit/nn/upper_layers.hpp"

#include <algorithm>
#include <numeric>

#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"

NEURALBANDIT_BEGIN

UpperLayers::UpperLayers(const Model& model, int lane)
    : top_begin_(model.hidden.size() == 1 ? lane : 0),
      top_end_(top_begin_ + model.hidden.back()),
      bias_(model.bias) {
    for (std::size_t depth = 1; depth < model.hidden.size(); ++depth) {
        const Layer layer{model.hidden[depth - 1], model.hidden[depth], output_, scratch_size_};
        deep_.push_back(layer);
        output_ = layer.row(layer.inputs + 1);
        scratch_size_ += 2 * layer.stride();
        every_input_.resize(std::max<std::size_t>(every_input_.size(), layer.inputs));
    }
    std::iota(every_input_.begin(), every_input_.end(), 0);
}

const float* UpperLayers::forward_deep(const float* weights, const float* first,
                                       float* scratch) const {
    const float* below = first;
    for (const Layer& layer : deep_) {
        float* activations = scratch + layer.activations;
        sum_rows({layer.inputs, every_input_.data(), below}, weights + layer.row(0), layer.stride(),
                 padded(layer.units), weights + layer.row(layer.inputs), activations);
        apply_sigmoid(activations, layer.units);
        below = activations;
    }
    return below;
}

void UpperLayers::backpropagate_deep(float delta, float* weights, const float* first,
                                     float* scratch, float* first_deltas) const {
    backpropagate_unit(delta, weights + output_, scratch + deep_.back().activations, 0, top_end_,
                       scratch + deep_.back().deltas());
    for (std::size_t depth = deep_.size(); depth-- > 0;) {
        const Layer& layer = deep_[depth];
        const float* deltas = scratch + layer.deltas();
        const float* below = depth > 0 ? scratch + deep_[depth - 1].activations : first;
        float* below_deltas = depth > 0 ? scratch + deep_[depth - 1].deltas() : first_deltas;
        for (int i = 0; i < layer.inputs; ++i) {
            const float slope = below[i] * (1 - below[i]);
            below_deltas[i] = slope * dot(weights + layer.row(i), deltas, layer.units);
        }
        add_to_rows({layer.inputs, every_input_.data(), below}, weights + layer.row(0),
                    layer.stride(), padded(layer.units), deltas);
        if (bias_) {
            float* biases = weights + layer.row(layer.inputs);
            for (int unit = 0; unit < layer.units; ++unit) biases[unit] += deltas[unit];
        }
    }
}

NEURALBANDIT_END
