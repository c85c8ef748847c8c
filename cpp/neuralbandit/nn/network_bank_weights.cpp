// NetworkBank: laying out, drawing and saving the weights.
#include <algorithm>
#include <utility>

#include "neuralbandit/nn/network_bank.hpp"
#include "neuralbandit/nn/row_kernels.hpp"

namespace neuralbandit {

NetworkBank::NetworkBank(int n_features, std::vector<Model> models, std::uint64_t seed, int threads)
    : n_features_(n_features), models_(std::move(models)), seed_(seed), workers_(threads) {
    place_models();
}

void NetworkBank::place_models() {
    std::int64_t all_units = 0;
    for (const Model& model : models_) all_units += model.hidden[0];
    int units = 0;
    int column = 0;
    for (int index = 0; index < n_models(); ++index) {
        const Model& model = models_[index];
        // A slice ends before the first model that lies mostly past its even share.
        const std::int64_t middle = units + model.hidden[0] / 2;
        if (middle * workers_.count() >= n_slices() * all_units) {
            slices_.push_back({index});
            column = units % kLanes;
        }
        placements_.push_back({{column, model.hidden[0]}, n_slices() - 1, DeepLayers(model)});
        units += model.hidden[0];
        column += model.hidden[0];
        slices_.back().end_model = index + 1;
        slices_.back().width = padded(column);
        slices_.back().last_lanes = Columns(0, (column - 1) % kLanes + 1).head;
        learning_rates_.push_back(static_cast<float>(model.learning_rate));
        is_plain_ &= !model.bias && model.hidden.size() == 1;
    }
    learning_rates_.resize(n_models() + kLanes);

    for (Slice& slice : slices_) {
        slice.bias_row = static_cast<std::size_t>(n_features_) * slice.width;
        slice.output_row = slice.bias_row + slice.width;
        const std::size_t output_biases = slice.output_row + slice.width;
        slice.weight_count = output_biases + padded(slice.end_model - slice.first_model);
        for (int index = slice.first_model; index < slice.end_model; ++index) {
            Placement& place = placements_[index];
            place.output_bias = output_biases + (index - slice.first_model);
            place.deep_weights = slice.weight_count;
            place.deep_scratch = deep_scratch_size_;
            slice.weight_count += place.deep.weight_count();
            deep_scratch_size_ += place.deep.scratch_size();
        }
        width_ += slice.width;
    }
}

double NetworkBank::bytes_per_arm() const {
    double weights = 0;
    for (const Slice& slice : slices_) weights += static_cast<double>(slice.weight_count);
    return sizeof(float) * weights;
}

// Calls visit(weights, count) on one network's weights, in the order in which they are saved.
template <typename Visit>
void NetworkBank::for_each_run(int arm, int model, const Visit& visit) {
    const Placement& place = placements_[model];
    const Slice& slice = slices_[place.slice];
    const bool bias = models_[model].bias;
    float* weights = weights_of(arm, place.slice);
    for (std::size_t row = 0; row < n_features_ + (bias ? 1U : 0U); ++row) {
        visit(weights + row * slice.width + place.units.first, place.units.count);
    }
    if (place.deep.empty()) {
        visit(weights + slice.output_row + place.units.first, place.units.count);
    } else {
        place.deep.for_each_run([&](std::size_t offset, int count) {
            visit(weights + place.deep_weights + offset, count);
        });
    }
    if (bias) visit(weights + place.output_bias, 1);
}

void NetworkBank::add_arms(int count) {
    scratch_.resize(workers_.count());
    for (Scratch& scratch : scratch_) {
        scratch.hidden.resize(std::max(width_, kGroupUnits));
        scratch.packets.resize(scratch.hidden.size() / kLanes + kListPadding);
        scratch.deep.resize(deep_scratch_size_);
        scratch.outputs.resize(padded(n_models()));
        scratch.deltas.resize(width_);
    }
    for (int added = 0; added < count; ++added) {
        weights_.resize(n_arms_ * slices_.size());  // without any part of an arm that failed
        for (const Slice& slice : slices_) weights_.emplace_back(slice.weight_count);
        reset_arm(n_arms_++, 0);
    }
}

void NetworkBank::shrink(int arm, float factor) {
    kept_.arms.clear();
    for (int slice = 0; slice < n_slices(); ++slice) {
        for (float& weight : weights_[arm * slices_.size() + slice]) weight *= factor;
    }
}

// The row starts at 0, so that a new meaning moves no score until it has been learnt. The random
// weights above it still give each unit a step of its own.
void NetworkBank::forget_feature(int feature) {
    kept_.arms.clear();
    for (int arm = 0; arm < n_arms_; ++arm) {
        for (int slice = 0; slice < n_slices(); ++slice) {
            const std::size_t width = slices_[slice].width;
            std::fill_n(weights_of(arm, slice) + feature * width, width, 0.0F);
        }
    }
}

// Uniform in (-0.5, 0.5], as in the paper.
void NetworkBank::reset_arm(int arm, std::uint64_t generation) {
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

}  // namespace neuralbandit
