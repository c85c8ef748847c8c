#pragma once

#include <cstddef>
#include <vector>

#include "neuralbandit/nn/model.hpp"
#include "neuralbandit/nn/output_kernels.hpp"

namespace neuralbandit {

// A model's hidden layers after the first, if it has any, and the output weights above them. It
// holds only their shape. The weights, weight_count() floats an arm, come with each call, as does
// room for scratch_size() floats, which carries activations from logit() to backpropagate().
class DeepLayers {
public:
    explicit DeepLayers(const Model& model);

    bool empty() const { return layers_.empty(); }
    std::size_t weight_count() const { return empty() ? 0 : output_ + layers_.back().stride(); }
    std::size_t scratch_size() const { return scratch_size_; }

    // The output before its bias and sigmoid, from the first hidden layer's activations.
    float logit(const float* weights, const float* first, float* scratch) const;
    // Updates these layers, and writes the first hidden layer's deltas.
    void backpropagate(float delta, float* weights, const float* first, float* scratch,
                       float* first_deltas) const;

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
