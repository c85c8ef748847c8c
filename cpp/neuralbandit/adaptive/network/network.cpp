#include "neuralbandit/adaptive/network/network.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

constexpr int kFirstWidth = 256;
constexpr int kSecondWidth = 128;
// Ten or so inputs of size 1 then start the units well inside the range that steps can move.
constexpr double kInputDeviation = 0.21;
// A round costs in proportion to the units that are active, so they start shy.
constexpr float kFirstBias = -0.3F;
// The upper layers learn best a little faster than the first.
constexpr float kSecondRateFactor = 1.5;
constexpr float kHeadsRateFactor = 2;
constexpr int kMaxHeadRows = 1 + kDescriptionWidth + 1 + Network::kMaxExclusiveArms;

float sigmoid(float z) { return 1 / (1 + std::exp(-z)); }

}  // namespace

Network::Network(std::uint64_t seed)
    : layers_{{{kFirstWidth, Optimiser::kRowRmsProp},
               {kSecondWidth, Optimiser::kAdam},
               {kSecondWidth, Optimiser::kAdam},
               {kDescriptionWidth, Optimiser::kRowRmsProp}}},
      random_(seed, Purpose::kWeights),
      context_hidden_(layers_[kSecond].width()),
      unit_worths_(kDescriptionWidth),
      sums_(std::max(layers_[kFirst].width(), kMaxHeadRows)),
      shares_(kMaxHeadRows + kLanes),
      rows_(kMaxHeadRows) {
    layers_[kFirst].use(kFirstWidth / 2);
    layers_[kSecond].grow(kFirstWidth + 1);
    for (int unit = 0; unit < layers_[kFirst].used(); ++unit)
        layers_[kSecond].randomise_row(unit, 1 / std::sqrt(layers_[kFirst].used()), random_);
    layers_[kHeads].grow(arm_row(0, false, false));
}

// The new units have their random weights already, and none that lead from them to a forecast.
void Network::widen() { layers_[kFirst].use(kFirstWidth); }

double Network::bytes(double inputs, double arms) {
    return sizeof(float) * (2 * inputs * kFirstWidth + 4 * (kFirstWidth + 4 * arms) * kSecondWidth);
}

void Network::start_input(LayerName name, int input, bool random_weights) {
    Layer& layer = layers_[name];
    if (input == layer.rows()) layer.grow(input + 1);
    layer.replace_row(input, {});
    if (random_weights) layer.randomise_row(input, kInputDeviation, random_);
    if (name == kFirst && input == 0) layer.shift_row(input, kFirstBias);
}

// In the softmax, it starts like the others.
void Network::start_arm(int arm) {
    const int rank = rank_of_arm_[arm] = n_started_++;
    layers_[kHeads].grow(arm_row(n_started_, false, false));
    if (!has_exclusive_head()) return;
    for (const bool former : {false, true}) {
        for (int other = 0; other < rank; ++other) rows_[other] = arm_row(other, true, former);
        layers_[kHeads].replace_row(arm_row(rank, true, former), {rows_.data(), rank});
    }
}

// Its row in the softmax stays, or the others' forecasts would move.
void Network::forget_arm(int arm) {
    if (has_started(arm)) layers_[kHeads].replace_row(arm_row(rank_of_arm_[arm], false, false), {});
}

void Network::retire_heads() {
    for (int present = 0; present < layers_[kHeads].rows(); present += 2)
        layers_[kHeads].replace_row(present + 1, {&present, 1});
}

void Network::clear_heads() {
    for (int present = 0; present < layers_[kHeads].rows(); present += 2)
        layers_[kHeads].replace_row(present, {});
}

void Network::restore_heads() {
    for (int former = 1; former < layers_[kHeads].rows(); former += 2)
        layers_[kHeads].replace_row(former - 1, {&former, 1});
}

// Appends a row to active_.
void Network::forward(const SparseRow& inputs, const float* first, const float* second,
                      float* hidden) {
    const int first_width = layers_[kFirst].used();
    sum_rows(inputs, first, kFirstWidth, first_width, nullptr, sums_.data());
    RowWriter row = list_positive(sums_.data(), first_width, active_.open_row(first_width + 1));
    row.add(kFirstWidth, 1);
    active_.close_row(row);
    sum_rows(active_.row(active_.rows() - 1), second, kSecondWidth, kSecondWidth, nullptr, hidden);
    for (int j = 0; j < kSecondWidth; j += kLanes)
        store(hidden + j, simd::pmax(load(hidden + j), broadcast(0)));
    hidden[0] = 1;
}

// Fills shares_ by rank, up to a common factor, and returns their sum.
float Network::softmax(const float* heads, const float* hidden, bool former) {
    const int count = n_started_;
    float* shares = shares_.data();
    for (int rank = 0; rank < count; ++rank) rows_[rank] = arm_row(rank, true, former);
    dot_rows({rows_.data(), count}, heads, kSecondWidth, kSecondWidth, hidden, shares);
    const float top = *std::max_element(shares, shares + count);
    for (int i = 0; i < count; i += kLanes) {
        const Packet below_top = simd::psub(load(shares + i), broadcast(top));
        // The floor keeps every share, and any sum of them, above zero.
        store(shares + i,
              simd::pexp(simd::pmin(simd::pmax(below_top, broadcast(-60)), broadcast(0))));
    }
    float total = 0;
    for (int i = 0; i < count; ++i) total += shares[i];
    return total;
}

void Network::set_context(const SparseRow& inputs) {
    active_.clear();
    forward(inputs, layers_[kFirst].average(), layers_[kSecond].average(), context_hidden_.data());
}

void Network::set_heads(bool former) {
    former_ = former;
    const int shared = former ? 1 : 0;
    dot_rows({&shared, 1}, layers_[kHeads].average(), kSecondWidth, kSecondWidth,
             context_hidden_.data(), &shared_log_odds_);
    has_unit_worths_ = false;
    softmax_total_ = 0;
}

float Network::independent_log_odds(int arm, const EncodedDescription& description) {
    const Layer& heads = layers_[kHeads];
    float own = 0;
    if (has_started(arm)) {
        const int row = arm_row(rank_of_arm_[arm], false, former_);
        dot_rows({&row, 1}, heads.average(), kSecondWidth, kSecondWidth, context_hidden_.data(),
                 &own);
    }
    if (description.with_knots.size == 0) return shared_log_odds_ + own;

    if (!std::exchange(has_unit_worths_, true)) {
        for (int unit = 0; unit < kDescriptionWidth; ++unit) rows_[unit] = unit_row(unit, former_);
        dot_rows({rows_.data(), kDescriptionWidth}, heads.average(), kSecondWidth, kSecondWidth,
                 context_hidden_.data(), unit_worths_.data());
    }
    const Layer& layer = layers_[kDescription];
    float* units = description.units->value.data();
    if (std::exchange(description.units->version, layer.version()) != layer.version()) {
        sum_rows(description.with_knots, layer.average(), kDescriptionWidth, kDescriptionWidth,
                 nullptr, units);
    }
    Packet total = broadcast(0);
    for (int j = 0; j < kDescriptionWidth; j += kLanes)
        total =
            simd::pmadd(simd::pmax(load(units + j), broadcast(0)), load(&unit_worths_[j]), total);
    return shared_log_odds_ + own + simd::predux(total);
}

float Network::exclusive_chance(int arm) {
    if (softmax_total_ == 0)
        softmax_total_ = softmax(layers_[kHeads].average(), context_hidden_.data(), former_);
    return shares_[rank_of_arm_[arm]] / softmax_total_;
}

// Appends a row to errors_: the slope of each head's log loss in the product of each of its rows
// with the last layer. Returns how many of them, at the start, are the independent head's.
int Network::find_output_errors(const Batch& batch, int example) {
    const Layer& heads = layers_[kHeads];
    const Target& target = batch.targets[example];
    const SparseRow description = batch.descriptions.row(example);
    const float* hidden = &hidden_[static_cast<std::size_t>(example) * kSecondWidth];

    const RowWriter start = errors_.open_row(kMaxHeadRows);
    RowWriter row = start;
    if (description.size > 0) {
        sum_rows(description, layers_[kDescription].weights(), kDescriptionWidth, kDescriptionWidth,
                 nullptr, sums_.data());
        row = list_positive(sums_.data(), kDescriptionWidth, row);
    }
    const auto n_units = static_cast<int>(row.indices - start.indices);
    for (int i = 0; i < n_units; ++i) start.indices[i] = unit_row(start.indices[i], target.former);
    row.add(target.former ? 1 : 0, 1);
    if (has_started(target.arm))
        row.add(arm_row(rank_of_arm_[target.arm], false, target.former), 1);
    const auto count = static_cast<int>(row.indices - start.indices);

    dot_rows({start.indices, count}, heads.weights(), kSecondWidth, kSecondWidth, hidden,
             sums_.data());
    float log_odds = target.offset;
    for (int i = 0; i < count; ++i) log_odds += start.values[i] * sums_[i];
    const float error = sigmoid(log_odds) - target.reward;
    surprises_[example] = std::abs(error);
    for (int i = 0; i < count; ++i) start.values[i] *= target.weight * error;
    if (description.size > 0) {
        float* deltas = &description_deltas_[static_cast<std::size_t>(example) * kDescriptionWidth];
        std::fill_n(deltas, kDescriptionWidth, 0.0F);
        for (int i = 0; i < n_units; ++i)
            deltas[start.indices[i] / 2 - 1] = target.weight * error * sums_[i];
    }

    if (batch.trains_exclusive && has_exclusive_head() && has_started(target.arm)) {
        // What the played arm gains or loses, the others lose or gain in proportion to their
        // shares.
        softmax(heads.weights(), hidden, target.former);
        const int played = rank_of_arm_[target.arm];
        const float own = std::exchange(shares_[played], 0.0F) * std::exp(target.offset);
        float others = 0;
        for (int rank = 0; rank < n_started_; ++rank) others += shares_[rank];
        const float exclusive_error = own / (own + others) - target.reward;
        const float factor = -target.weight * exclusive_error / others;
        shares_[played] = -others;
        for (int rank = 0; rank < n_started_; ++rank) row.add(rows_[rank], factor * shares_[rank]);
        surprises_[example] +=
            batch.exclusive_share * (std::abs(exclusive_error) - surprises_[example]);
    }
    errors_.close_row(row);
    return count;
}

void Network::find_deltas(float exclusive_share, int n_independent, int example) {
    const float* hidden = &hidden_[static_cast<std::size_t>(example) * kSecondWidth];
    float* second = &second_deltas_[static_cast<std::size_t>(example) * kSecondWidth];

    const SparseRow errors = errors_.row(example);
    const float independent_share = errors.size > n_independent ? 1 - exclusive_share : 1;
    for (int i = 0; i < errors.size; ++i)
        sums_[i] = errors.values[i] * (i < n_independent ? independent_share : exclusive_share);
    sum_rows({errors.size, errors.indices, sums_.data()}, layers_[kHeads].weights(), kSecondWidth,
             kSecondWidth, nullptr, second);
    for (int j = 0; j < kSecondWidth; j += kLanes) {
        store(second + j,
              simd::pand(simd::pcmp_lt(broadcast(0), load(hidden + j)), load(second + j)));
    }
    second[0] = 0;
    std::fill_n(&first_deltas_[static_cast<std::size_t>(example) * kFirstWidth],
                layers_[kFirst].used(), 0.0F);
}

void Network::backpropagate(const Batch& batch) {
    const std::size_t size = batch.targets.size();
    if (surprises_.size() < size) {
        surprises_.resize(size);
        hidden_.resize(size * kSecondWidth);
        second_deltas_.resize(size * kSecondWidth);
        first_deltas_.resize(size * layers_[kFirst].width());
        description_deltas_.resize(size * kDescriptionWidth);
    }
    active_.clear();
    errors_.clear();
    for (int example = 0; example < batch.contexts.rows(); ++example) {
        forward(batch.contexts.row(example), layers_[kFirst].weights(), layers_[kSecond].weights(),
                &hidden_[static_cast<std::size_t>(example) * kSecondWidth]);
        find_deltas(batch.exclusive_share, find_output_errors(batch, example), example);
    }
}

void Network::train(const Batch& batch, StepSize size) {
    backpropagate(batch);
    layers_[kHeads].step(errors_, hidden_.data(), {size.rate * kHeadsRateFactor, size.decay});
    layers_[kSecond].step(active_, second_deltas_.data(),
                          {size.rate * kSecondRateFactor, size.decay},
                          {first_deltas_.data(), kFirstWidth});
    layers_[kFirst].step(batch.contexts, first_deltas_.data(), size);
    layers_[kDescription].step(batch.descriptions, description_deltas_.data(), size);
}

std::vector<float> Network::gradient(const Batch& batch, LayerName name) {
    backpropagate(batch);
    layers_[kSecond].for_each_gradient(active_, second_deltas_.data(),
                                       {first_deltas_.data(), kFirstWidth},
                                       [](int /*row*/, const float* /*gradient*/) {});
    const SparseBatch* sparse[] = {&batch.contexts, &active_, &errors_, &batch.descriptions};
    const Floats* dense[] = {&first_deltas_, &second_deltas_, &hidden_, &description_deltas_};
    const std::size_t width = layers_[name].width();
    std::vector<float> whole(layers_[name].rows() * width);
    layers_[name].for_each_gradient(
        *sparse[name], dense[name]->data(), {},
        [&](int row, const float* gradient) { std::copy_n(gradient, width, &whole[row * width]); });
    return whole;
}

void Network::update_average(double share) {
    for (Layer& layer : layers_) layer.update_average(share);
}

void Network::transfer(Archive& archive, int n_inputs, int n_description_inputs) {
    archive.random(random_);
    auto wide = static_cast<std::uint8_t>(is_wide());
    archive.value(wide, 0, 1);
    if (wide != 0) widen();
    archive.value(n_started_, 0, static_cast<int>(rank_of_arm_.size()));
    archive.values(rank_of_arm_);
    archive.require_within(rank_of_arm_, -1, n_started_ - 1);
    archive.require(n_started_ == std::count_if(rank_of_arm_.begin(), rank_of_arm_.end(),
                                                [](int rank) { return rank >= 0; }));
    layers_[kFirst].transfer(archive, n_inputs);
    layers_[kSecond].transfer(archive, layers_[kSecond].rows());
    layers_[kHeads].transfer(archive, arm_row(n_started_, false, false));
    layers_[kDescription].transfer(archive, n_description_inputs);
}

}  // namespace adaptive
NEURALBANDIT_END
