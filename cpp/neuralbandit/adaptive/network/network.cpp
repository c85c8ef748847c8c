#include "neuralbandit/adaptive/network/network.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/adaptive/maths.hpp"
#include "neuralbandit/adaptive/tuning.hpp"

namespace neuralbandit::adaptive {

namespace {

constexpr int kFirstWidth = 256;
constexpr int kSecondWidth = 128;
// Ten or so inputs of size 1 then start the units well inside the range that steps can move.
constexpr double kInputDeviation = 0.21;
// A round costs in proportion to the units that are active, so they start shy.
constexpr float kFirstBias = -0.3F;
// The upper layers learn best a little faster than the first.
constexpr float kUpperRateFactor = 1.75;
constexpr int kMaxHeadRows = 1 + kDescriptionWidth + 1 + Network::kMaxExclusiveArms;

float sigmoid(float z) { return 1 / (1 + std::exp(-z)); }

}  // namespace

Network::Activations::Activations()
    : hidden(kSecondWidth),
      unit_worths(kDescriptionWidth),
      sums(std::max(kFirstWidth, kMaxHeadRows)),
      shares(kMaxHeadRows + kLanes),
      rows(kMaxHeadRows) {}

Network::Network(std::uint64_t seed)
    : layers_{{{kFirstWidth, Optimiser::kRowRmsProp},
               {kSecondWidth, Optimiser::kAdam},
               {kSecondWidth, Optimiser::kAdam},
               {kDescriptionWidth, Optimiser::kRowRmsProp}}},
      random_(seed, Purpose::kWeights) {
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
        for (int other = 0; other < rank; ++other) work_.rows[other] = arm_row(other, true, former);
        layers_[kHeads].replace_row(arm_row(rank, true, former), {work_.rows.data(), rank});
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

// Appends a row to work.active.
void Network::forward(Activations& work, const SparseRow& inputs, const float* first,
                      const float* second, float* hidden) const {
    const int first_width = layers_[kFirst].used();
    sum_rows(inputs, first, kFirstWidth, first_width, nullptr, work.sums.data());
    RowWriter row =
        list_positive(work.sums.data(), first_width, work.active.open_row(first_width + 1));
    row.add(kFirstWidth, 1);
    work.active.close_row(row);
    sum_rows(work.active.row(work.active.rows() - 1), second, kSecondWidth, kSecondWidth, nullptr,
             hidden);
    for (int j = 0; j < kSecondWidth; j += kLanes)
        store(hidden + j, simd::pmax(load(hidden + j), broadcast(0)));
    hidden[0] = 1;
}

// Fills work.shares by rank, up to a common factor, and returns their sum.
float Network::softmax(Activations& work, const float* heads, const float* hidden,
                       bool former) const {
    const int count = n_started_;
    float* shares = work.shares.data();
    for (int rank = 0; rank < count; ++rank) work.rows[rank] = arm_row(rank, true, former);
    dot_rows({work.rows.data(), count}, heads, kSecondWidth, kSecondWidth, hidden, shares);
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

void Network::set_context(Activations& work, const SparseRow& inputs) const {
    work.active.clear();
    forward(work, inputs, layers_[kFirst].average(), layers_[kSecond].average(),
            work.hidden.data());
}

void Network::set_heads(Activations& work, bool former) const {
    work.former = former;
    const int shared = former ? 1 : 0;
    dot_rows({&shared, 1}, layers_[kHeads].average(), kSecondWidth, kSecondWidth,
             work.hidden.data(), &work.shared_log_odds);
    work.has_unit_worths = false;
    work.softmax_total = 0;
}

float Network::independent_log_odds(Activations& work, int arm,
                                    const EncodedDescription& description) const {
    const Layer& heads = layers_[kHeads];
    float own = 0;
    if (has_started(arm)) {
        const int row = arm_row(rank_of_arm_[arm], false, work.former);
        dot_rows({&row, 1}, heads.average(), kSecondWidth, kSecondWidth, work.hidden.data(), &own);
    }
    if (description.with_knots.size == 0) return work.shared_log_odds + own;

    if (!std::exchange(work.has_unit_worths, true)) {
        for (int unit = 0; unit < kDescriptionWidth; ++unit)
            work.rows[unit] = unit_row(unit, work.former);
        dot_rows({work.rows.data(), kDescriptionWidth}, heads.average(), kSecondWidth, kSecondWidth,
                 work.hidden.data(), work.unit_worths.data());
    }
    const Layer& layer = layers_[kDescription];
    float* units = description.units->value.data();
    if (std::exchange(description.units->version, layer.version()) != layer.version()) {
        sum_rows(description.with_knots, layer.average(), kDescriptionWidth, kDescriptionWidth,
                 nullptr, units);
    }
    Packet total = broadcast(0);
    for (int j = 0; j < kDescriptionWidth; j += kLanes)
        total = simd::pmadd(simd::pmax(load(units + j), broadcast(0)), load(&work.unit_worths[j]),
                            total);
    return work.shared_log_odds + own + simd::predux(total);
}

float Network::exclusive_chance(Activations& work, int arm) const {
    if (work.softmax_total == 0)
        work.softmax_total =
            softmax(work, layers_[kHeads].average(), work.hidden.data(), work.former);
    return work.shares[rank_of_arm_[arm]] / work.softmax_total;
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
                 nullptr, work_.sums.data());
        row = list_positive(work_.sums.data(), kDescriptionWidth, row);
    }
    const auto n_units = static_cast<int>(row.indices - start.indices);
    for (int i = 0; i < n_units; ++i) start.indices[i] = unit_row(start.indices[i], target.former);
    row.add(target.former ? 1 : 0, 1);
    if (has_started(target.arm))
        row.add(arm_row(rank_of_arm_[target.arm], false, target.former), 1);
    const auto count = static_cast<int>(row.indices - start.indices);

    dot_rows({start.indices, count}, heads.weights(), kSecondWidth, kSecondWidth, hidden,
             work_.sums.data());
    float log_odds = target.offset;
    for (int i = 0; i < count; ++i) log_odds += start.values[i] * work_.sums[i];
    const auto error = static_cast<float>(-target.response.error(sigmoid(log_odds)));
    surprises_[example] = std::abs(error);
    for (int i = 0; i < count; ++i) start.values[i] *= target.weight * error;
    if (description.size > 0) {
        float* deltas = &description_deltas_[static_cast<std::size_t>(example) * kDescriptionWidth];
        std::fill_n(deltas, kDescriptionWidth, 0.0F);
        for (int i = 0; i < n_units; ++i)
            deltas[start.indices[i] / 2 - 1] = target.weight * error * work_.sums[i];
    }

    if (batch.trains_exclusive && has_exclusive_head() && has_started(target.arm)) {
        // What the played arm gains or loses, the others lose or gain in proportion to their
        // shares. Part of a loss is spread evenly, or an arm with no share would never gain one.
        softmax(work_, heads.weights(), hidden, target.former);
        const int played = rank_of_arm_[target.arm];
        const float own = std::exchange(work_.shares[played], 0.0F) * std::exp(target.offset);
        float others = 0;
        for (int rank = 0; rank < n_started_; ++rank) others += work_.shares[rank];
        const auto exclusive_error =
            static_cast<float>(-target.response.error(own / (own + others)));
        const float step = target.weight * exclusive_error;
        const float smoothing = exclusive_error > 0 ? static_cast<float>(kSmoothing) : 0;
        const float even = smoothing / static_cast<float>(n_started_ - 1);
        const float factor = (1 - smoothing) / others;
        for (int rank = 0; rank < n_started_; ++rank) {
            const float part = rank == played ? -1 : even + factor * work_.shares[rank];
            row.add(work_.rows[rank], -step * part);
        }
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
        work_.sums[i] =
            errors.values[i] * (i < n_independent ? independent_share : exclusive_share);
    sum_rows({errors.size, errors.indices, work_.sums.data()}, layers_[kHeads].weights(),
             kSecondWidth, kSecondWidth, nullptr, second);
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
    work_.active.clear();
    errors_.clear();
    for (int example = 0; example < batch.contexts.rows(); ++example) {
        forward(work_, batch.contexts.row(example), layers_[kFirst].weights(),
                layers_[kSecond].weights(),
                &hidden_[static_cast<std::size_t>(example) * kSecondWidth]);
        find_deltas(batch.exclusive_share, find_output_errors(batch, example), example);
    }
}

void Network::train(const Batch& batch, StepSize size) {
    backpropagate(batch);
    layers_[kHeads].step(errors_, hidden_.data(), {size.rate * kUpperRateFactor, size.decay});
    layers_[kSecond].step(work_.active, second_deltas_.data(),
                          {size.rate * kUpperRateFactor, size.decay},
                          {first_deltas_.data(), kFirstWidth});
    layers_[kFirst].step(batch.contexts, first_deltas_.data(), size);
    layers_[kDescription].step(batch.descriptions, description_deltas_.data(), size);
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

}  // namespace neuralbandit::adaptive
