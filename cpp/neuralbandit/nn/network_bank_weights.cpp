// NetworkBank: laying out, drawing and saving the weights.
#include <algorithm>
#include <utility>

#include "neuralbandit/nn/network_bank.hpp"

NEURALBANDIT_BEGIN

// Hidden units scored together: several networks' worth, and a small part of the first cache.
constexpr int kGroupUnits = 1024;

NetworkBank::NetworkBank(int n_features, std::vector<Model> models, std::uint64_t seed, int threads)
    : n_features_(n_features), models_(std::move(models)), seed_(seed), workers_(threads) {
    int units = 0;
    for (const Model& model : models_) {
        placements_.push_back({UpperLayers(model, units % kLanes), units,
                               padded(units % kLanes + model.hidden[0]), upper_weight_count_,
                               upper_scratch_size_});
        units += model.hidden[0];
        upper_weight_count_ += placements_.back().upper.weight_count();
        upper_scratch_size_ += placements_.back().upper.scratch_size();
        any_bias_ |= model.bias;
    }
    width_ = padded(units);
}

double NetworkBank::bytes_per_arm() const {
    return sizeof(float) *
           ((n_features_ + 1.0) * width_ + static_cast<double>(upper_weight_count_));
}

template <typename ArmNetworks, typename Visit>
void NetworkBank::for_each_run(ArmNetworks& networks, int model, const Visit& visit) const {
    const Placement& place = placements_[model];
    for (int row = 0; row < n_features_ + (models_[model].bias ? 1 : 0); ++row) {
        visit(&networks.first[row * stride() + place.column], models_[model].hidden[0]);
    }
    place.upper.for_each_run([&](std::size_t offset, int count) {
        visit(&networks.upper[place.upper_weights + offset], count);
    });
}

void NetworkBank::add_arms(int count) {
    if (arms_.empty()) {
        deltas_.resize(stride());
        scratch_.assign(workers_.count(),
                        {Floats(std::max(width_, kGroupUnits)), Floats(upper_scratch_size_), {}});
    }
    for (int i = 0; i < count; ++i) {
        Networks networks{Floats(bias_row() + stride()), Floats(upper_weight_count_)};
        draw_weights(networks, static_cast<int>(arms_.size()), 0);
        arms_.push_back(std::move(networks));
    }
}

void NetworkBank::reset_arm(int arm, std::uint64_t generation) {
    draw_weights(arms_[arm], arm, generation);
}

// Uniform in (-0.5, 0.5], as in the paper.
void NetworkBank::draw_weights(Networks& networks, int arm, std::uint64_t generation) const {
    for (int model = 0; model < n_models(); ++model) {
        const std::optional<std::uint64_t>& own_seed = models_[model].seed;
        Random random = Random(own_seed.value_or(seed_), Purpose::kWeights)
                            .branch(own_seed ? 0 : model)
                            .branch(arm)
                            .branch(generation);
        for_each_run(networks, model, [&](float* weights, int count) {
            for (int i = 0; i < count; ++i) {
                weights[i] = 0.5F - static_cast<float>(random.bits() >> 40U) * 0x1p-24F;
            }
        });
    }
}

void NetworkBank::write(Writer& writer) const {
    for (const Networks& networks : arms_) {
        for (int model = 0; model < n_models(); ++model) {
            for_each_run(networks, model,
                         [&](const float* weights, int count) { writer.write(weights, count); });
        }
    }
}

void NetworkBank::read(Reader& reader) {
    for (Networks& networks : arms_) {
        for (int model = 0; model < n_models(); ++model) {
            for_each_run(networks, model,
                         [&](float* weights, int count) { reader.read(weights, count); });
        }
    }
}

NEURALBANDIT_END
