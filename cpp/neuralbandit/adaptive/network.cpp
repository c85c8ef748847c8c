#include "neuralbandit/adaptive/network.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/adaptive/maths.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

// Ten or so inputs of size 1 then start the units well inside the range that steps can move.
constexpr double kInputDeviation = 0.17;
// The upper layers learn best a little faster than the first.
constexpr double kUpperRateFactor = 1.5;

float sigmoid(float z) { return 1 / (1 + std::exp(-z)); }

// Replaces logits by their exponentials, up to a common factor, and returns the sum.
float exponentiate(float* logits, int count) {
    const float top = *std::max_element(logits, logits + count);
    for (int i = 0; i < count; i += kLanes) {
        const Packet below_top = simd::psub(load(logits + i), broadcast(top));
        // The floor keeps every share, and any sum of them, above zero.
        store(logits + i,
              simd::pexp(simd::pmin(simd::pmax(below_top, broadcast(-60)), broadcast(0))));
    }
    float total = 0;
    for (int i = 0; i < count; ++i) total += logits[i];
    return total;
}

}  // namespace

Network::Network(int first_width, int second_width, std::uint64_t seed)
    : layers_{{first_width, Optimiser::kRowRmsProp},
              {second_width, Optimiser::kAdam},
              {second_width, Optimiser::kAdam}},
      random_(seed, Purpose::kWeights),
      hidden_(second_width),
      sums_(first_width) {
    layers_[kSecond].grow(first_width + 1);
    for (int unit = 0; unit < first_width; ++unit) {
        layers_[kSecond].randomise_row(unit, 1 / std::sqrt(first_width), random_);
    }
}

void Network::add_input(bool random_weights) {
    const int input = n_inputs();
    layers_[kFirst].grow(input + 1);
    if (random_weights) layers_[kFirst].randomise_row(input, kInputDeviation, random_);
}

void Network::add_arm() {
    layers_[kHeads].grow((n_arms() + 1) * kRowsPerArm);
    logits_.resize(n_arms() + 1 + kLanes);
    head_entries_.resize(n_arms() + 1);
}

void Network::start_arm(int arm) {
    const auto place = std::lower_bound(started_arms_.begin(), started_arms_.end(), arm);
    if (place == started_arms_.end() || *place != arm) started_arms_.insert(place, arm);
    if (n_inputs() == 0) return;  // untrained, so all heads are zero
    std::vector<int> sources;
    for (int offset = 0; offset < kRowsPerArm; ++offset) {
        sources.clear();
        for (const int other : started_arms_) {
            if (other != arm) sources.push_back(other * kRowsPerArm + offset);
        }
        layers_[kHeads].replace_row(arm * kRowsPerArm + offset, sources);
    }
}

void Network::retire_heads(bool from_zero) {
    for (const int arm : started_arms_) {
        for (const bool exclusive : {false, true}) {
            const int present = head_row(arm, exclusive, false);
            layers_[kHeads].replace_row(head_row(arm, exclusive, true), {&present, 1});
            if (from_zero) layers_[kHeads].replace_row(present, {});
        }
    }
}

// Appends a row to active_.
void Network::forward(Entries inputs, const float* first, const float* second, float* hidden) {
    const int first_width = layers_[kFirst].width();
    const int second_width = layers_[kSecond].width();
    combine_rows(inputs, first, first_width, sums_.data());
    Entry* end = list_positive(sums_.data(), first_width, active_.open_row(first_width + 1));
    *end++ = {first_width, 1};
    active_.close_row(end);
    combine_rows(active_.row(active_.rows() - 1), second, second_width, hidden);
    for (int j = 0; j < second_width; j += kLanes) {
        store(hidden + j, simd::pmax(load(hidden + j), broadcast(0)));
    }
    hidden[0] = 1;
}

void Network::forecast(Entries inputs, float* independent, float* exclusive) {
    active_.clear();
    forward(inputs, layers_[kFirst].average(), layers_[kSecond].average(), hidden_.data());
    const auto count = static_cast<int>(started_arms_.size());
    const auto find_logits = [&](bool of_exclusive) {
        for (int i = 0; i < count; ++i) {
            head_entries_[i].index = head_row(started_arms_[i], of_exclusive, false);
        }
        dot_rows({head_entries_.data(), count}, layers_[kHeads].average(), layers_[kHeads].width(),
                 hidden_.data(), logits_.data());
    };
    find_logits(false);
    for (int i = 0; i < count; ++i) independent[started_arms_[i]] = sigmoid(logits_[i]);
    find_logits(true);
    const float total = exponentiate(logits_.data(), count);
    for (int i = 0; i < count; ++i) exclusive[started_arms_[i]] = logits_[i] / total;
}

// Appends a row to errors_: the slope of each head's log loss in its logits, the independent
// head's first.
void Network::find_output_errors(const Batch& batch, const Target& target, const float* hidden) {
    const auto rivals = static_cast<int>(started_arms_.size());
    const int count = batch.trains_exclusive && rivals > 1 ? rivals : 0;
    Entry* errors = errors_.open_row(count + 1);
    errors[0].index = head_row(target.arm, false, target.former);
    int played = 0;
    for (int i = 0; i < count; ++i) {
        errors[i + 1].index = head_row(started_arms_[i], true, target.former);
        played += static_cast<int>(started_arms_[i] < target.arm);
    }
    dot_rows({errors, count + 1}, layers_[kHeads].weights(), layers_[kHeads].width(), hidden,
             logits_.data());
    errors[0].value = sigmoid(logits_[0]) - target.reward;
    errors_.close_row(errors + count + 1);
    if (count == 0) return;

    // What the played arm gains or loses, the others lose or gain in proportion to their shares.
    float* shares = logits_.data() + 1;
    const float total = exponentiate(shares, count);
    const float error = std::exchange(shares[played], 0.0F) / total - target.reward;
    float others = 0;
    for (int i = 0; i < count; ++i) others += shares[i];
    const float factor = -error / others;
    for (int i = 0; i < count; ++i) errors[i + 1].value = factor * shares[i];
    errors[played + 1].value = error;
}

void Network::find_deltas(float exclusive_share, int example) {
    const int first_width = layers_[kFirst].width();
    const int second_width = layers_[kSecond].width();
    const float* hidden = &hidden_[static_cast<std::size_t>(example) * second_width];
    float* second = &second_deltas_[static_cast<std::size_t>(example) * second_width];
    float* first = &first_deltas_[static_cast<std::size_t>(example) * first_width];

    const Entries errors = errors_.row(example);
    head_entries_[0] = {errors[0].index, errors[0].value * (1 - exclusive_share)};
    for (int i = 1; i < errors.size(); ++i) {
        head_entries_[i] = {errors[i].index, errors[i].value * exclusive_share};
    }
    combine_rows({head_entries_.data(), errors.size()}, layers_[kHeads].weights(), second_width,
                 second);
    for (int j = 0; j < second_width; j += kLanes) {
        store(second + j,
              simd::pand(simd::pcmp_lt(broadcast(0), load(hidden + j)), load(second + j)));
    }
    second[0] = 0;

    const Entries with_bias = active_.row(example);
    const Entries active(with_bias.begin(), with_bias.size() - 1);
    std::fill_n(first, first_width, 0.0F);
    dot_rows(active, layers_[kSecond].weights(), second_width, second, sums_.data());
    for (int i = 0; i < active.size(); ++i) first[active[i].index] = sums_[i];
}

void Network::backpropagate(const Batch& batch) {
    const std::size_t size = batch.targets.size();
    const std::size_t second_width = layers_[kSecond].width();
    if (second_deltas_.size() < size * second_width) {
        hidden_.resize(size * second_width);
        second_deltas_.resize(size * second_width);
        first_deltas_.resize(size * layers_[kFirst].width());
    }
    active_.clear();
    errors_.clear();
    for (int example = 0; example < batch.inputs.rows(); ++example) {
        float* hidden = &hidden_[example * second_width];
        forward(batch.inputs.row(example), layers_[kFirst].weights(), layers_[kSecond].weights(),
                hidden);
        find_output_errors(batch, batch.targets[example], hidden);
        find_deltas(batch.exclusive_share, example);
    }
}

void Network::train(const Batch& batch, StepSize size) {
    backpropagate(batch);
    const StepSize upper{size.rate * static_cast<float>(kUpperRateFactor), size.decay};
    layers_[kHeads].step(errors_, hidden_.data(), upper);
    layers_[kSecond].step(active_, second_deltas_.data(), upper);
    layers_[kFirst].step(batch.inputs, first_deltas_.data(), size);
}

std::vector<float> Network::gradient(const Batch& batch, LayerName name) {
    backpropagate(batch);
    const SparseBatch* sparse[] = {&batch.inputs, &active_, &errors_};
    const Floats* dense[] = {&first_deltas_, &second_deltas_, &hidden_};
    const std::size_t width = layers_[name].width();
    std::vector<float> whole(layers_[name].rows() * width);
    layers_[name].for_each_gradient(
        *sparse[name], dense[name]->data(),
        [&](int row, const float* gradient) { std::copy_n(gradient, width, &whole[row * width]); });
    return whole;
}

void Network::update_average(double share) {
    for (Layer& layer : layers_) layer.update_average(share);
}

void Network::transfer(Archive& archive) {
    const std::size_t row_bytes = 2 * sizeof(float) * layers_[kFirst].width();
    layers_[kFirst].grow(archive.length(n_inputs(), INT32_MAX, row_bytes));
    for (Layer& layer : layers_) layer.transfer(archive);
    archive.resizable(started_arms_, n_arms());
    archive.require_within(started_arms_, 0, n_arms() - 1);
    archive.require(!started_arms_.empty() &&
                    std::adjacent_find(started_arms_.begin(), started_arms_.end(),
                                       std::greater_equal<>()) == started_arms_.end());
    archive.random(random_);
}

}  // namespace adaptive
NEURALBANDIT_END
