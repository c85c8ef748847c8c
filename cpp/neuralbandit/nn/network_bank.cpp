// NetworkBank: the forward and backward passes. network_bank_weights.cpp has the rest.
#include "neuralbandit/nn/network_bank.hpp"

#include <algorithm>
#include <atomic>
#include <new>

#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"

NEURALBANDIT_BEGIN

namespace {

// Multiply-adds in one pass from which a second thread saves more than handing over costs.
constexpr std::size_t kSharedWork = 30000;

// An importance weight has no bound of its own. This one keeps the weights within float32.
constexpr double kMaxStep = 1e6;

// Rows in one matrix product.
constexpr int kTileRows = 64;

// A matrix product does about this many multiply-adds in the time that summing rows does one.
constexpr int kProductSpeedup = 3;

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

}  // namespace

const float* NetworkBank::score(const Context& context, Arms arms, const int* models) {
    float* scores = make_room_for_scores(arms.size());
    std::size_t units = 0;
    for (int i = 0; i < arms.size(); ++i) units += models_[models[i]].hidden[0];
    split(worth_sharing(context, units), arms.size(), [&](int part, int begin, int end) {
        for (int next = begin; next < end;) {
            next += group_logits(context, &arms[next], models + next, end - next, scratch_[part],
                                 scores + next);
        }
    });
    apply_sigmoid(scores, arms.size());
    return scores;
}

const float* NetworkBank::score_all(const Context& context, Arms arms) {
    float* scores = make_room_for_scores(arms.size() * models_.size());
    const bool shared = worth_sharing(context, arms.size() * stride());
    split(shared, arms.size(), [&](int part, int begin, int end) {
        Scratch& scratch = scratch_[part];
        for (int i = begin; i < end; ++i) {
            const Networks& networks = arms_[arms[i]];
            activate(context, networks, 0, width_, scratch.hidden.data());
            all_logits(networks, scratch.hidden.data(), scratch, scores + i * models_.size());
        }
    });
    apply_sigmoid(scores, arms.size() * n_models());
    return scores;
}

const float* NetworkBank::score_rows(const Rows& rows, std::int64_t first, int count, Arms arms) {
    const std::size_t per_row = arms.size() * models_.size();
    float* scores = make_room_for_scores(count * per_row);
    std::atomic<bool> failed{false};
    // Threads take whole tiles, since a product's rounding depends on its shape.
    const int tiles = (count + kTileRows - 1) / kTileRows;
    split(tiles > 1, tiles, [&](int part, int begin, int end) {
        try {
            for (int row = begin * kTileRows; row < end * kTileRows; row += kTileRows) {
                tile_logits(rows, first + row, std::min(kTileRows, count - row), arms,
                            scratch_[part], scores + row * per_row);
            }
        } catch (const std::exception&) {
            failed = true;
        }
    });
    if (failed) throw std::bad_alloc();  // the rows were checked, so only memory can fail
    apply_sigmoid(scores, static_cast<int>(count * per_row));
    return scores;
}

void NetworkBank::train(const Context& context, int arm, double reward, double weight) {
    Networks& networks = arms_[arm];
    Scratch& scratch = scratch_[0];
    float* hidden = scratch.hidden.data();
    const bool shared = worth_sharing(context, stride());

    split(shared, width_ / kLanes, [&](int /*part*/, int begin, int end) {
        activate(context, networks, begin * kLanes, end * kLanes, hidden);
    });
    float* outputs = make_room_for_scores(models_.size());
    all_logits(networks, hidden, scratch, outputs);
    apply_sigmoid(outputs, n_models());

    // In order: each model's deltas overwrite the padding of the one before.
    for (int model = 0; model < n_models(); ++model) {
        const Placement& place = placements_[model];
        const auto step =
            static_cast<float>(std::min(models_[model].learning_rate * weight, kMaxStep));
        const float output = outputs[model];
        const float delta = step * (static_cast<float>(reward) - output) * output * (1 - output);
        float* deltas = &deltas_[place.column];
        place.upper.backpropagate(delta, &networks.upper[place.upper_weights],
                                  hidden + place.column, scratch.upper.data() + place.upper_scratch,
                                  deltas);
        if (models_[model].bias) {
            float* biases = &networks.first[bias_row() + place.column];
            for (int unit = 0; unit < models_[model].hidden[0]; ++unit)
                biases[unit] += deltas[unit];
        }
    }
    split(shared, width_ / kLanes, [&](int /*part*/, int begin, int end) {
        const int column = begin * kLanes;
        add_to_rows(context, networks.first.data() + column, stride(), (end - begin) * kLanes,
                    deltas_.data() + column);
    });
}

bool NetworkBank::worth_sharing(const Context& context, std::size_t units) const {
    return workers_.count() > 1 && context.size * units >= kSharedWork;
}

template <typename Job>
void NetworkBank::split(bool shared, int size, const Job& job) {
    if (shared) {
        workers_.share(size, job);
    } else {
        job(0, 0, size);
    }
}

float* NetworkBank::make_room_for_scores(std::size_t count) {
    if (scores_.size() < count + kLanes) scores_.resize(count + kLanes);
    return scores_.data();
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
        pending = activate_columns(context, arms_[arms[taken]], begin, place.span, hidden + used,
                                   pending);
        used += place.span;
    }
    apply_sigmoid(pending, static_cast<int>(hidden + used - pending));
    for (int i = 0; i < taken; ++i) {
        const Placement& place = placements_[models[i]];
        logits[i] = logit(arms_[arms[i]], place, hidden + place.column % kLanes, scratch);
        hidden += place.span;
    }
    return taken;
}

inline float* NetworkBank::activate_columns(const Context& context, const Networks& networks,
                                            int begin, int count, float* hidden,
                                            float* pending) const {
    const float* columns = networks.first.data() + begin;
    const float* bias = any_bias_ ? columns + bias_row() : nullptr;
    return activate_rows(context, columns, stride(), count, bias, hidden, pending);
}

// The first layer's activations in columns [begin, end).
void NetworkBank::activate(const Context& context, const Networks& networks, int begin, int end,
                           float* hidden) const {
    float* pending =
        activate_columns(context, networks, begin, end - begin, hidden + begin, hidden + begin);
    apply_sigmoid(pending, static_cast<int>(hidden + end - pending));
}

inline float NetworkBank::logit(const Networks& networks, const Placement& place,
                                const float* first, Scratch& scratch) {
    return place.upper.logit(&networks.upper[place.upper_weights], first,
                             scratch.upper.data() + place.upper_scratch);
}

void NetworkBank::all_logits(const Networks& networks, const float* hidden, Scratch& scratch,
                             float* logits) const {
    for (const Placement& place : placements_) {
        *logits++ = logit(networks, place, hidden + place.column, scratch);
    }
}

void NetworkBank::tile_logits(const Rows& rows, std::int64_t first, int count, Arms arms,
                              Scratch& scratch, float* logits) const {
    const auto logits_of = [&](int row, int i) {
        return logits + (static_cast<std::size_t>(row) * arms.size() + i) * models_.size();
    };
    std::vector<RowReader>& readers = scratch.tile_readers;
    readers.resize(kTileRows);
    Context contexts[kTileRows];
    std::int64_t n_set = 0;
    for (int row = 0; row < count; ++row) {
        contexts[row] = readers[row].read(rows, first + row);
        n_set += contexts[row].size;
    }

    if (n_set * kProductSpeedup < static_cast<std::int64_t>(count) * n_features_) {
        for (int i = 0; i < arms.size(); ++i) {  // outermost, so that its weights stay in the cache
            for (int row = 0; row < count; ++row) {
                activate(contexts[row], arms_[arms[i]], 0, width_, scratch.hidden.data());
                all_logits(arms_[arms[i]], scratch.hidden.data(), scratch, logits_of(row, i));
            }
        }
        return;
    }

    // The last column of ones meets the row of biases.
    Matrix inputs = Matrix::Zero(count, n_features_ + 1);
    inputs.col(n_features_).setOnes();
    for (int row = 0; row < count; ++row) {
        const Context& context = contexts[row];
        for (int i = 0; i < context.size; ++i) inputs(row, context.indices[i]) = context.values[i];
    }
    Matrix hidden(count, width_);
    for (int i = 0; i < arms.size(); ++i) {
        const Networks& networks = arms_[arms[i]];
        hidden.noalias() =
            inputs * Eigen::Map<const Matrix>(networks.first.data(), n_features_ + 1, width_);
        for (int row = 0; row < count; ++row) {
            apply_sigmoid(&hidden(row, 0), width_);
            all_logits(networks, &hidden(row, 0), scratch, logits_of(row, i));
        }
    }
}

NEURALBANDIT_END
