// Builds each policy. The Python layer has checked the options' ranges.
#pragma once

#include <memory>
#include <vector>

#include "neuralbandit/nn/model.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

using PolicyPointer = std::unique_ptr<Policy>;

struct NeuralOptions {
    std::vector<Model> models;
    double gamma = 0;
    bool greedy_weighting = false;
    double max_weight = 1;
    int threads = 1;
};

// The widths serve only to load a file of format 1, whose configuration gave those of its network.
PolicyPointer make_adaptive_bandit(const Setup& setup, int first_width, int second_width);
PolicyPointer make_neural_bandit1(const Setup& setup, const NeuralOptions& options);
PolicyPointer make_neural_bandit2(const Setup& setup, const NeuralOptions& options,
                                  double gamma_model);
PolicyPointer make_neural_bandit3(const Setup& setup, const NeuralOptions& options,
                                  double gamma_model);

PolicyPointer make_banditron(const Setup& setup, double gamma, bool bias);
PolicyPointer make_lin_ucb(const Setup& setup, double alpha, double ridge, bool bias);
PolicyPointer make_contextual_thompson(const Setup& setup, double alpha, double ridge, bool bias);
PolicyPointer make_ucb(const Setup& setup, double alpha, double max_memory);
PolicyPointer make_uct(const Setup& setup, double alpha, double max_memory,
                       std::uint32_t split_after);
PolicyPointer make_exp3(const Setup& setup, double gamma);
PolicyPointer make_exp4(const Setup& setup, const std::vector<Model>& models, double gamma);
PolicyPointer make_exp4_over_advice(const Setup& setup, int n_experts, double gamma);
PolicyPointer make_epoch_greedy(const Setup& setup, const Model& model, double exploitation);

}  // namespace neuralbandit
