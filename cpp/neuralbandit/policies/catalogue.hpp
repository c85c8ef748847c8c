// Builds each policy. The Python layer has checked the options' ranges.
#pragma once

#include <memory>
#include <vector>

#include "neuralbandit/nn/model.hpp"
#include "neuralbandit/policies/policy.hpp"

NEURALBANDIT_BEGIN

using PolicyPointer = std::unique_ptr<Policy>;

struct NeuralOptions {
    std::vector<Model> models;
    double gamma = 0;
    bool greedy_weighting = false;
    double max_weight = 1;
    int threads = 1;
};

PolicyPointer make_neural_bandit1(const Setup& setup, const NeuralOptions& options);
PolicyPointer make_neural_bandit2(const Setup& setup, const NeuralOptions& options,
                                  double gamma_model);
PolicyPointer make_neural_bandit3(const Setup& setup, const NeuralOptions& options,
                                  double gamma_model);

NEURALBANDIT_END
