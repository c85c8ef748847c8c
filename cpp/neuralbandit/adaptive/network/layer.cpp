#include "neuralbandit/adaptive/network/layer.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/adaptive/maths.hpp"

namespace neuralbandit::adaptive {

namespace {

constexpr int kSquaresMemory = 333;     // in steps
constexpr float kMomentumBlend = 0.1F;  // Adam's usual 1 - β1
// A rare input's gradients are small, and dividing by them alone would let it memorise its few
// examples. So this much of the typical row's squared gradient is added.
constexpr double kTypicalShare = 0.5;

// Eigen's psqrt starts from an estimate that differs between makers of x86 CPUs.
Packet exact_sqrt(Packet values) {
#if defined(EIGEN_VECTORIZE_AVX512)
    return _mm512_maskz_sqrt_ps(0xFFFF, values);
#elif defined(EIGEN_VECTORIZE_AVX)
    return _mm256_sqrt_ps(values);
#elif defined(EIGEN_VECTORIZE_SSE)
    return _mm_sqrt_ps(values);
#else
    return simd::psqrt(values);
#endif
}

}  // namespace

Layer::Layer(int width, Optimiser optimiser)
    : width_(width), used_(width), optimiser_(optimiser), gradient_(width) {}

void Layer::reserve(int rows) {
    weights_.reserve(start_of(rows));
    average_.reserve(start_of(rows));
}

void Layer::grow(int rows) {
    rows_ = rows;
    weights_.resize(start_of(rows));
    average_.resize(start_of(rows));
    if (optimiser_ == Optimiser::kAdam) momentum_.resize(start_of(rows));
    squares_.resize(optimiser_ == Optimiser::kAdam ? start_of(rows) : rows);
    visits_.resize(rows);
    averaged_at_.resize(rows);
    moved_.resize(rows);
}

void Layer::randomise_row(int row, double deviation, Random& random) {
    ++version_;
    const double range = deviation * std::sqrt(12.0);
    for (std::size_t i = start_of(row); i < start_of(row + 1); ++i) {
        average_[i] = weights_[i] = static_cast<float>(range * (random.uniform() - 0.5));
    }
}

void Layer::shift_row(int row, float by) {
    ++version_;
    for (std::size_t i = start_of(row); i < start_of(row + 1); ++i) average_[i] = weights_[i] += by;
}

void Layer::replace_row(int row, Span<int> sources) {
    ++version_;
    for (Floats* matrix : {&weights_, &average_}) {
        float* target = matrix->data() + start_of(row);
        std::fill_n(target, width_, 0.0F);
        for (const int source : sources) {
            const float* from = matrix->data() + start_of(source);
            for (int j = 0; j < width_; ++j)
                target[j] += from[j] / static_cast<float>(sources.size());
        }
    }
    if (optimiser_ == Optimiser::kAdam) std::fill_n(&momentum_[start_of(row)], width_, 0.0F);
    visits_[row] = 0;
}

void Layer::step(const SparseBatch& batch, const float* dense, StepSize size, Below below) {
    float total_square = 0;
    int used = 0;
    for_each_gradient(batch, dense, below, [&](int row, const float* gradient) {
        visits_[row] = std::min(visits_[row] + 1, kSquaresMemory);
        if (std::exchange(moved_[row], 1) == 0) moved_rows_.push_back(row);
        const float blend = 1 / static_cast<float>(visits_[row]);
        if (optimiser_ == Optimiser::kAdam) {
            adam_step(row, gradient, blend, size);
        } else {
            rms_step(row, gradient, blend, size);
            total_square += squares_[row];
            ++used;
        }
    });
    if (used > 0) {
        typical_square_ +=
            kMomentumBlend * (total_square / static_cast<float>(used) - typical_square_);
    }
}

void Layer::adam_step(int row, const float* gradient, float blend, StepSize size) {
    float* weights = &weights_[start_of(row)];
    float* momentum = &momentum_[start_of(row)];
    float* squares = &squares_[start_of(row)];
    for (int j = 0, width = used_; j < width; j += kLanes) {
        const Packet g = load(gradient + j);
        const Packet m = simd::pmadd(broadcast(1 - kMomentumBlend), load(momentum + j),
                                     simd::pmul(broadcast(kMomentumBlend), g));
        const Packet v = simd::pmadd(broadcast(1 - blend), load(squares + j),
                                     simd::pmul(simd::pmul(broadcast(blend), g), g));
        const Packet move = simd::pdiv(m, exact_sqrt(simd::padd(v, broadcast(kTiny))));
        store(momentum + j, m);
        store(squares + j, v);
        store(weights + j, simd::pmadd(broadcast(-size.rate), move,
                                       simd::pmul(broadcast(1 - size.decay), load(weights + j))));
    }
}

void Layer::rms_step(int row, const float* gradient, float blend, StepSize size) {
    const int self = 0;
    float sum_of_squares = 0;
    dot_rows({&self, 1}, gradient, width_, used_, gradient, &sum_of_squares);
    squares_[row] += blend * (sum_of_squares / static_cast<float>(used_) - squares_[row]);
    const float rate =
        size.rate /
        std::sqrt(squares_[row] + static_cast<float>(kTypicalShare) * typical_square_ + kTiny);
    float* weights = &weights_[start_of(row)];
    for (int j = 0, width = used_; j < width; j += kLanes) {
        store(weights + j, simd::pmadd(broadcast(-rate), load(gradient + j),
                                       simd::pmul(broadcast(1 - size.decay), load(weights + j))));
    }
}

void Layer::update_average(double share) {
    ++version_;
    ++averagings_;
    for (const int row : moved_rows_) {
        moved_[row] = 0;
        const auto missed = static_cast<double>(averagings_ - averaged_at_[row]);
        averaged_at_[row] = averagings_;
        const Packet blend = broadcast(static_cast<float>(std::min(1.0, share * missed)));
        const float* weights = &weights_[start_of(row)];
        float* average = &average_[start_of(row)];
        for (int j = 0, width = used_; j < width; j += kLanes) {
            const Packet old = load(average + j);
            store(average + j, simd::pmadd(blend, simd::psub(load(weights + j), old), old));
        }
    }
    moved_rows_.clear();
}

void Layer::transfer(Archive& archive, int rows) {
    archive.require_room(static_cast<double>(start_of(rows) * sizeof(float)));
    if (archive.is_snapshot()) {
        average_.resize(start_of(rows_ = rows));
    } else {
        grow(rows);
    }
    archive.values(average_);
    archive.require_within(average_, -kHuge, kHuge);
    if (archive.is_snapshot()) return;

    for (Floats* matrix : {&weights_, &momentum_, &squares_}) archive.values(*matrix);
    for (const Floats* matrix : {&weights_, &momentum_})
        archive.require_within(*matrix, -kHuge, kHuge);
    archive.require_within(squares_, 0.0F, static_cast<float>(kMaxSum));
    archive.values(visits_);
    archive.require_within(visits_, 0, kSquaresMemory);
    archive.value(typical_square_, 0, kMaxSum);
    archive.count(averagings_);
    archive.values(averaged_at_);
    archive.require_within(averaged_at_, std::int64_t{0}, averagings_);
    archive.values(moved_);
    archive.require_within(moved_, 0, 1);
    if (!archive.loading()) return;
    for (int row = 0; row < rows; ++row) {
        if (moved_[row] != 0) moved_rows_.push_back(row);
    }
}

}  // namespace neuralbandit::adaptive
