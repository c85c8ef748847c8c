// NetworkBank: laying out, drawing and saving the weights.
#include <algorithm>
#include <utility>

#include "neuralbandit/nn/network_bank.hpp"

NEURALBANDIT_BEGIN

// Hidden units scored together: several networks' worth, and a small part of the first cache.
constexpr int kGroupUnits = 1024;

NetworkBank::NetworkBank(int n_features, std::vector<Model> models, std::uint64_t seed, int threads)
    : n_features_(n_features), models_(std::move(models)), seed_(seed), workers_(threads) {
    place_models();
}

void NetworkBank::place_models() {
    std::int64_t all_units = 0;
    for (const Model& model : models_) all_units += model.hidden[0];
    int units = 0;
    for (int index = 0; index < n_models(); ++index) {
        const Model& model = models_[index];
        const int lane = units % kLanes;
        // A slice ends before the first model that lies mostly past its even share.
        const std::int64_t middle = units + model.hidden[0] / 2;
        if (middle * workers_.count() >= n_slices() * all_units) {
            slices_.push_back({index, index, units - lane});
        }
        Slice& slice = slices_.back();
        placements_.push_back({UpperLayers(model, lane), n_slices() - 1, units - slice.first_column,
                               padded(lane + model.hidden[0]), slice.upper_weight_count,
                               upper_scratch_size_});
        units += model.hidden[0];
        slice.end_model = index + 1;
        slice.width = padded(units) - slice.first_column;
        slice.upper_weight_count += placements_.back().upper.weight_count();
        upper_scratch_size_ += placements_.back().upper.scratch_size();
        any_bias_ |= model.bias;
    }
    width_ = padded(units);
}

double NetworkBank::bytes_per_arm() const {
    double weights = 0;
    for (const Slice& slice : slices_) {
        weights +=
            (n_features_ + 1.0) * slice.width + static_cast<double>(slice.upper_weight_count);
    }
    return sizeof(float) * weights;
}

// Calls visit(weights, count) on one network's weights, in the order in which they are saved.
template <typename Visit>
void NetworkBank::for_each_run(int arm, int model, const Visit& visit) {
    const Placement& place = placements_[model];
    const Model& shape = models_[model];
    auto& networks = networks_[index_of(arm, place.slice)];
    const std::size_t stride = slices_[place.slice].width;
    for (int row = 0; row < n_features_ + (shape.bias ? 1 : 0); ++row) {
        visit(&networks.first[row * stride + place.column], shape.hidden[0]);
    }
    place.upper.for_each_run([&](std::size_t offset, int count) {
        visit(&networks.upper[place.upper_weights + offset], count);
    });
}

void NetworkBank::add_arms(int count) {
    if (scratch_.empty()) {
        scratch_.assign(workers_.count(), {Floats(std::max(width_, kGroupUnits)),
                                           Floats(upper_scratch_size_),
                                           Floats(n_models() + kLanes),
                                           Floats(width_),
                                           {}});
    }
    for (int added = 0; added < count; ++added) {
        networks_.resize(index_of(n_arms_ + 1, 0));
        for (int slice = 0; slice < n_slices(); ++slice) {
            networks_[index_of(n_arms_, slice)] = {Floats(bias_row(slice) + slices_[slice].width),
                                                   Floats(slices_[slice].upper_weight_count)};
        }
        draw_weights(n_arms_++, 0);
    }
}

void NetworkBank::reset_arm(int arm, std::uint64_t generation) { draw_weights(arm, generation); }

void NetworkBank::shrink(int arm, float factor) {
    kept_.arms.clear();
    for (int slice = 0; slice < n_slices(); ++slice) {
        Networks& networks = networks_[index_of(arm, slice)];
        for (float& weight : networks.first) weight *= factor;
        for (float& weight : networks.upper) weight *= factor;
    }
}

// The row starts at 0, so that a new meaning moves no score until it has been learnt. The random
// weights above it still give each unit a step of its own.
void NetworkBank::forget_feature(int feature) {
    kept_.arms.clear();
    for (int arm = 0; arm < n_arms_; ++arm) {
        for (int slice = 0; slice < n_slices(); ++slice) {
            const std::size_t width = slices_[slice].width;
            std::fill_n(&networks_[index_of(arm, slice)].first[feature * width], width, 0.0F);
        }
    }
}

// Uniform in (-0.5, 0.5], as in the paper.
void NetworkBank::draw_weights(int arm, std::uint64_t generation) {
    kept_.arms.clear();
    for (int model = 0; model < n_models(); ++model) {
        const std::optional<std::uint64_t>& own_seed = models_[model].seed;
        Random random = Random(own_seed.value_or(seed_), Purpose::kWeights)
                            .branch(own_seed ? 0 : model)
                            .branch(arm)
                            .branch(generation);
        for_each_run(arm, model, [&](float* weights, int count) {
            for (int i = 0; i < count; ++i) {
                weights[i] = 0.5F - static_cast<float>(random.bits() >> 40U) * 0x1p-24F;
            }
        });
    }
}

void NetworkBank::transfer(Archive& archive) {
    kept_.arms.clear();
    archive.section("networks", 1, [&](std::uint32_t /*version*/) {
        for (int arm = 0; arm < n_arms_; ++arm) {
            for (int model = 0; model < n_models(); ++model) {
                for_each_run(arm, model,
                             [&](float* weights, int count) { archive.values(weights, count); });
            }
        }
    });
}

NEURALBANDIT_END
