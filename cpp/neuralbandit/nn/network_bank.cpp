// NetworkBank: the forward and backward passes of one round.
#include "neuralbandit/nn/network_bank.hpp"

#include <algorithm>

#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"

NEURALBANDIT_BEGIN

namespace {

// Multiply-adds in one pass from which a second thread saves more than handing over costs.
// In the speed benchmark, sharing 27,000 gains nothing, and sharing 54,000 pays.
constexpr std::size_t kSharedWork = 40000;

// An importance weight has no bound of its own. This one keeps the weights within float32.
constexpr double kMaxStep = 1e6;

// Activations are kept for training only while they fit in the first cache.
constexpr std::size_t kMaxKeptUnits = 6000;

}  // namespace

const float* NetworkBank::score(const Context& context, Arms arms, const int* models) {
    if (n_models() == 1 && can_keep(context, arms)) return score_all(context, arms);
    float* scores = make_room_for_scores(arms.size());
    std::size_t units = 0;
    for (int i = 0; i < arms.size(); ++i) units += models_[models[i]].hidden[0];
    if (worth_sharing(context, units)) {
        workers_.share([&](int thread) {
            for (int i = 0; i < arms.size(); ++i) {
                if (thread_for(arms[i], placements_[models[i]].slice) != thread) continue;
                group_logits(context, &arms[i], models + i, 1, scratch_[thread], scores + i);
            }
        });
    } else {
        for (int next = 0; next < arms.size();) {
            next += group_logits(context, &arms[next], models + next, arms.size() - next,
                                 scratch_[0], scores + next);
        }
    }
    apply_sigmoid(scores, arms.size());
    return scores;
}

const float* NetworkBank::score_all(const Context& context, Arms arms) {
    float* scores = make_room_for_scores(arms.size() * models_.size());
    if (can_keep(context, arms)) {
        keep_logits(context, arms, scores);
    } else {
        for_each_slice(context, arms, [&](int i, int slice, Scratch& scratch) {
            slice_logits(context, arms[i], slice, scratch, scores + i * models_.size());
        });
    }
    apply_sigmoid(scores, arms.size() * n_models());
    return scores;
}

void NetworkBank::train(const Context& context, int arm, double reward, double weight) {
    const int position = kept_position(context, arm);
    kept_.arms.clear();
    if (position >= 0) {
        update_slice(context, arm, 0, reward, weight, kept_.hidden.data() + position * width_,
                     scores_.data() + position * n_models(), scratch_[0]);
        return;
    }
    for_each_slice(context, {&arm, 1}, [&](int /*i*/, int slice, Scratch& scratch) {
        const Slice& own = slices_[slice];
        float* outputs = scratch.outputs.data();
        slice_logits(context, arm, slice, scratch, outputs);
        apply_sigmoid(outputs + own.first_model, own.end_model - own.first_model);
        update_slice(context, arm, slice, reward, weight, scratch.hidden.data(), outputs, scratch);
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

// Always the same one, so that the weights stay in that core's cache. It rotates from arm to arm,
// so that scoring with one model is spread over the threads too.
int NetworkBank::thread_for(int arm, int slice) const { return (arm + slice) % workers_.count(); }

// Calls job(i, slice, scratch) for every slice of each arms[i].
template <typename Job>
void NetworkBank::for_each_slice(const Context& context, Arms arms, const Job& job) {
    const bool shared = (arms.size() > 1 || n_slices() > 1) &&
                        worth_sharing(context, static_cast<std::size_t>(arms.size()) * width_);
    const auto do_own_slices = [&](int thread) {
        for (int i = 0; i < arms.size(); ++i) {
            for (int slice = 0; slice < n_slices(); ++slice) {
                if (!shared || thread_for(arms[i], slice) == thread)
                    job(i, slice, scratch_[thread]);
            }
        }
    };
    shared ? workers_.share(do_own_slices) : do_own_slices(0);
}

inline float* NetworkBank::activate_columns(const Context& context, int arm, int slice, int begin,
                                            int count, float* hidden, float* pending) const {
    const float* columns = networks_[index_of(arm, slice)].first.data() + begin;
    const float* bias = any_bias_ ? columns + bias_row(slice) : nullptr;
    return activate_rows(context, columns, slices_[slice].width, count, bias, hidden, pending);
}

inline float NetworkBank::logit(int arm, const Placement& place, const float* first,
                                Scratch& scratch) const {
    return place.upper.logit(&networks_[index_of(arm, place.slice)].upper[place.upper_weights],
                             first, scratch.upper.data() + place.upper_scratch);
}

// Scores as many of the `count` networks as fit in the scratch, and returns how many. Taking them
// through each stage together keeps the processor from waiting on any one of them.
int NetworkBank::group_logits(const Context& context, const int* arms, const int* models, int count,
                              Scratch& scratch, float* logits) const {
    float* hidden = scratch.hidden.data();
    const auto room = static_cast<int>(scratch.hidden.size());
    float* pending = hidden;
    int used = 0;
    int taken = 0;
    for (; taken < count && used + placements_[models[taken]].span <= room; ++taken) {
        const Placement& place = placements_[models[taken]];
        const int begin = place.column - place.column % kLanes;
        pending = activate_columns(context, arms[taken], place.slice, begin, place.span,
                                   hidden + used, pending);
        used += place.span;
    }
    apply_sigmoid(pending, static_cast<int>(hidden + used - pending));
    for (int i = 0; i < taken; ++i) {
        const Placement& place = placements_[models[i]];
        logits[i] = logit(arms[i], place, hidden + place.column % kLanes, scratch);
        hidden += place.span;
    }
    return taken;
}

// Sets logits[model] for the slice's models, and leaves their activations in the scratch.
void NetworkBank::slice_logits(const Context& context, int arm, int slice, Scratch& scratch,
                               float* logits) const {
    float* hidden = scratch.hidden.data();
    const int width = slices_[slice].width;
    float* pending = activate_columns(context, arm, slice, 0, width, hidden, hidden);
    apply_sigmoid(pending, static_cast<int>(hidden + width - pending));
    logits_from(hidden, arm, slice, scratch, logits);
}

void NetworkBank::logits_from(const float* hidden, int arm, int slice, Scratch& scratch,
                              float* logits) const {
    const float* weights = networks_[index_of(arm, slice)].upper.data();
    const Placement* place = &placements_[slices_[slice].first_model];
    const int end = slices_[slice].end_model;
    float* upper_scratch = scratch.upper.data();
    for (int model = slices_[slice].first_model; model < end; ++model, ++place) {
        logits[model] = place->upper.logit(weights + place->upper_weights, hidden + place->column,
                                           upper_scratch + place->upper_scratch);
    }
}

// Deeper layers leave their activations in a scratch that all arms share.
bool NetworkBank::can_keep(const Context& context, Arms arms) const {
    const std::size_t units = static_cast<std::size_t>(arms.size()) * width_;
    return n_slices() == 1 && upper_scratch_size_ == 0 && units <= kMaxKeptUnits &&
           !worth_sharing(context, units);
}

void NetworkBank::keep_logits(const Context& context, Arms arms, float* logits) {
    const int units = arms.size() * width_;
    if (static_cast<int>(kept_.hidden.size()) < units) kept_.hidden.resize(units);
    float* hidden = kept_.hidden.data();
    float* pending = hidden;
    for (int i = 0; i < arms.size(); ++i) {
        pending = activate_columns(context, arms[i], 0, 0, width_, hidden + i * width_, pending);
    }
    apply_sigmoid(pending, static_cast<int>(hidden + units - pending));
    for (int i = 0; i < arms.size(); ++i) {
        logits_from(hidden + i * width_, arms[i], 0, scratch_[0], logits + i * n_models());
    }
    kept_.indices.assign(context.indices, context.indices + context.size);
    kept_.values.assign(context.values, context.values + context.size);
    kept_.arms.assign(arms.begin(), arms.end());
}

// The arm's place among those kept for this context, or -1.
int NetworkBank::kept_position(const Context& context, int arm) const {
    const auto found = std::find(kept_.arms.begin(), kept_.arms.end(), arm);
    const bool is_kept = found != kept_.arms.end() &&
                         static_cast<int>(kept_.indices.size()) == context.size &&
                         std::equal(kept_.indices.begin(), kept_.indices.end(), context.indices) &&
                         std::equal(kept_.values.begin(), kept_.values.end(), context.values);
    return is_kept ? static_cast<int>(found - kept_.arms.begin()) : -1;
}

void NetworkBank::update_slice(const Context& context, int arm, int slice, double reward,
                               double weight, const float* hidden, const float* outputs,
                               Scratch& scratch) {
    const Slice& own = slices_[slice];
    Networks& networks = networks_[index_of(arm, slice)];

    // The lanes at either end that belong to no model of this slice must get no step.
    store(scratch.deltas.data(), broadcast(0));
    store(&scratch.deltas[own.width - kLanes], broadcast(0));
    // In order: each model's deltas overwrite the padding of the one before.
    for (int model = own.first_model; model < own.end_model; ++model) {
        const Placement& place = placements_[model];
        const auto step =
            static_cast<float>(std::min(models_[model].learning_rate * weight, kMaxStep));
        const float output = outputs[model];
        const float delta = step * (static_cast<float>(reward) - output) * output * (1 - output);
        float* deltas = &scratch.deltas[place.column];
        place.upper.backpropagate(delta, &networks.upper[place.upper_weights],
                                  hidden + place.column, scratch.upper.data() + place.upper_scratch,
                                  deltas);
        if (models_[model].bias) {
            float* biases = &networks.first[bias_row(slice) + place.column];
            for (int unit = 0; unit < models_[model].hidden[0]; ++unit)
                biases[unit] += deltas[unit];
        }
    }
    add_to_rows(context, networks.first.data(), own.width, own.width, scratch.deltas.data());
}

NEURALBANDIT_END
