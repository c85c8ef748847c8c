// NetworkBank: the forward and backward passes of one round.
#include "neuralbandit/nn/network_bank.hpp"

#include <algorithm>

#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"

namespace neuralbandit {

namespace {

// Multiply-adds in one pass from which a second thread saves more than handing over costs.
// In the speed benchmark, sharing 27,000 gains nothing, and sharing 54,000 pays.
constexpr std::size_t kSharedWork = 40000;

// An importance weight has no bound of its own. This one keeps the weights within float32.
constexpr float kMaxStep = 1e6;

}  // namespace

const float* NetworkBank::score(const Context& context, Arms arms, const int* models) {
    if (n_models() == 1) return score_all(context, arms);
    float* scores = make_room_for_scores(arms.size());
    std::size_t units = 0;
    for (int i = 0; i < arms.size(); ++i) units += placements_[models[i]].units.count;
    for_each_slice(context, units, [&](int slice, Scratch& scratch, const auto& is_own) {
        forward(context, arms.size(), slice, scratch, [&](int i) {
            const Placement* place = &placements_[models[i]];
            if (place->slice != slice || !is_own(arms[i])) return Pass{};
            return Pass{weights_of(arms[i], slice), place, 1, place->units.end - place->units.begin,
                        scores + i};
        });
    });
    apply_sigmoid(scores, arms.size());
    return scores;
}

const float* NetworkBank::score_all(const Context& context, Arms arms) {
    float* scores = make_room_for_scores(arms.size() * models_.size());
    const std::size_t units = static_cast<std::size_t>(arms.size()) * width_;
    for_each_slice(context, units, [&](int slice, Scratch& scratch, const auto& is_own) {
        const auto logits_of = [&](int i) {
            return scores + i * models_.size() + slices_[slice].first_model;
        };
        if (slices_[slice].width < kListedPackets * kLanes) {
            return forward(context, arms.size(), slice, scratch, [&](int i) {
                return is_own(arms[i]) ? whole_slice(arms[i], slice, logits_of(i)) : Pass{};
            });
        }
        for (int i = 0; i < arms.size(); ++i) {
            float* hidden = &scratch.hidden[units <= kGroupUnits ? i * width_ : 0];
            if (is_own(arms[i]))
                forward_slice(context, arms[i], slice, hidden, scratch, logits_of(i));
        }
    });
    apply_sigmoid(scores, arms.size() * n_models());

    // Deep layers leave their activations in a scratch that all arms share.
    if (n_slices() == 1 && deep_scratch_size_ == 0 && units <= kGroupUnits &&
        !worth_sharing(context, units)) {
        kept_.indices.assign(context.indices, context.indices + context.size);
        kept_.values.assign(context.values, context.values + context.size);
        kept_.arms.assign(arms.begin(), arms.end());
    }
    return scores;
}

void NetworkBank::train(const Context& context, int arm, double reward, double weight) {
    const int position = kept_position(context, arm);
    kept_.arms.clear();
    if (position >= 0) {
        backward(context, arm, 0, reward, weight, &scratch_[0].hidden[position * width_],
                 &scores_[position * n_models()], scratch_[0]);
        return;
    }
    const std::size_t units = n_slices() > 1 ? width_ : 0;  // one slice cannot be shared
    for_each_slice(context, units, [&](int slice, Scratch& scratch, const auto& is_own) {
        if (!is_own(arm)) return;
        float* outputs = scratch.outputs.data();
        forward_slice(context, arm, slice, scratch.hidden.data(), scratch, outputs);
        apply_sigmoid(outputs, slices_[slice].end_model - slices_[slice].first_model);
        backward(context, arm, slice, reward, weight, scratch.hidden.data(), outputs, scratch);
    });
}

float* NetworkBank::make_room_for_scores(std::size_t count) {
    kept_.arms.clear();
    if (scores_.size() < count + kLanes) scores_.resize(count + kLanes);
    return scores_.data();
}

bool NetworkBank::worth_sharing(const Context& context, std::size_t units) const {
    return workers_.count() > 1 && context.size * units >= kSharedWork;
}

// Calls job(slice, scratch, is_own) for every slice, on every thread if `units` are worth sharing.
// An arm's slice is always the same thread's own, so that its weights stay in that core's cache.
// That rotates from arm to arm, so that scoring with one model is spread over the threads too.
template <typename Job>
void NetworkBank::for_each_slice(const Context& context, std::size_t units, const Job& job) {
    const bool shared = worth_sharing(context, units);
    const auto do_own_part = [&](int thread) {
        for (int slice = 0; slice < n_slices(); ++slice) {
            job(slice, scratch_[thread],
                [&](int arm) { return !shared || (arm + slice) % workers_.count() == thread; });
        }
    };
    shared ? workers_.share(do_own_part) : do_own_part(0);
}

// Makes pass_of(i) for each i below `count`, but for empty ones. They go through each stage in
// groups, as one list of packets, so that narrow networks keep the processor as busy as wide ones.
template <typename PassOf>
void NetworkBank::forward(const Context& context, int count, int slice, Scratch& scratch,
                          const PassOf& pass_of) const {
    const Slice& own = slices_[slice];
    const float** const packets = scratch.packets.data();
    for (int first = 0, end = 0; first < count; first = end) {
        int units = 0;
        for (; end < count; ++end) {
            const Pass pass = pass_of(end);
            if (pass.weights == nullptr) continue;
            if (units > 0 && units + pass.width > kGroupUnits) break;
            list_packets(pass.weights + pass.places->units.begin, pass.width,
                         packets + units / kLanes);
            units += pass.width;
        }
        float* hidden = scratch.hidden.data();
        sum_listed_rows(context, packets, units / kLanes, own.width,
                        is_plain_ ? kNoBias : n_features_, hidden);
        apply_sigmoid(hidden, units);
        for (int i = first; i < end; ++i) {
            const Pass pass = pass_of(i);
            find_logits(pass, own, hidden, scratch);
            hidden += pass.width;
        }
    }
}

// The same for all of one arm's slice, whose columns lie together and need no list.
void NetworkBank::forward_slice(const Context& context, int arm, int slice, float* hidden,
                                Scratch& scratch, float* logits) {
    const Slice& own = slices_[slice];
    const Pass pass = whole_slice(arm, slice, logits);
    sum_rows(context, pass.weights, own.width, own.width,
             is_plain_ ? nullptr : pass.weights + own.bias_row, hidden);
    apply_sigmoid(hidden, own.width);
    find_logits(pass, own, hidden, scratch);
}

// The arm's place among those kept for this context, or -1.
int NetworkBank::kept_position(const Context& context, int arm) const {
    if (kept_.arms.empty() || static_cast<int>(kept_.indices.size()) != context.size) return -1;
    int differences = 0;
    for (int i = 0; i < context.size; ++i) {
        differences += kept_.indices[i] != context.indices[i];
        differences += kept_.values[i] != context.values[i];
    }
    int position = -1;  // found without branching, since the arm cannot be predicted
    for (int i = 0; i < static_cast<int>(kept_.arms.size()); ++i) {
        position = kept_.arms[i] == arm ? i : position;
    }
    return differences == 0 ? position : -1;
}

void NetworkBank::backward(const Context& context, int arm, int slice, double reward, double weight,
                           const float* hidden, const float* outputs, Scratch& scratch) {
    const Slice& own = slices_[slice];
    const int count = own.end_model - own.first_model;
    const Placement* places = &placements_[own.first_model];
    float* weights = weights_of(arm, slice);

    // Each output's delta: step · (reward - output) · output · (1 - output).
    float* output_deltas = scratch.outputs.data();
    for (int m = 0; m < count; m += kLanes) {
        const Packet output = load(outputs + m);
        const Packet rate = load(&learning_rates_[own.first_model + m]);
        const Packet step =
            simd::pmin(rate * static_cast<float>(std::min(weight, kMaxSum)), broadcast(kMaxStep));
        store(output_deltas + m,
              step * (static_cast<float>(reward) - output) * (output * (1.0F - output)));
    }

    // It goes to the columns of the model's units. Neighbours may share a packet.
    float* deltas = scratch.deltas.data();
    Packet shared = broadcast(0);
    for (int m = 0; m < count; ++m) {
        const int begin = places[m].units.begin;
        const int end = places[m].units.end;
        const Packet delta = broadcast(output_deltas[m]);
        store(deltas + begin, shared = simd::pselect(places[m].units.head, delta, shared));
        for (int j = begin + kLanes; j < end; j += kLanes) store(deltas + j, shared = delta);
    }
    store(deltas + own.width - kLanes, simd::pand(shared, own.last_lanes));
    backpropagate_outputs(weights + own.output_row, hidden, own.width, deltas);

    for (int m = 0; m < count && !is_plain_; ++m) {
        const Placement& place = places[m];
        const int first = place.units.first;
        if (!place.deep.empty()) {
            place.deep.backpropagate(output_deltas[m], weights + place.deep_weights, hidden + first,
                                     &scratch.deep[place.deep_scratch], deltas + first);
        }
        if (!models_[own.first_model + m].bias) continue;
        weights[place.output_bias] += output_deltas[m];
        float* biases = weights + own.bias_row;
        for (int j = first; j < first + place.units.count; ++j) biases[j] += deltas[j];
    }
    add_to_rows(context, weights, own.width, own.width, deltas);
}

}  // namespace neuralbandit
