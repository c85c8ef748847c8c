// A matrix of weights, its optimiser, and the running average of it that decisions are made with.
// A step touches only the rows that its batch uses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/network/kernels.hpp"
#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/nn/packet.hpp"

namespace neuralbandit::adaptive {

enum class Optimiser : std::uint8_t {
    kAdam,        // Kingma and Ba, 2015
    kRowRmsProp,  // one step size a row and no momentum: half the memory, for as much reward
};

struct StepSize {
    float rate;
    float decay;  // the share of each weight that a step removes
};

// The errors of the layer beneath, with a row for each example. A bias has no column.
struct Below {
    float* errors = nullptr;
    int width = 0;
};

class Layer {
public:
    Layer(int width, Optimiser optimiser);

    int width() const { return width_; }
    // Only so many of the first columns are trained, and meant to be read.
    int used() const { return used_; }
    void use(int columns) { used_ = columns; }
    int rows() const { return rows_; }
    const float* weights() const { return weights_.data(); }
    const float* average() const { return average_.data(); }
    std::int64_t version() const { return version_; }  // of the average

    // Reserved memory is not resident until it is used, and growing into it never pauses to copy.
    void reserve(int rows);
    void grow(int rows);  // new rows are zero
    void randomise_row(int row, double deviation, Random& random);
    void shift_row(int row, float by);
    // Makes `row` the mean of `sources`, or zero if there are none.
    void replace_row(int row, Span<int> sources);

    // Calls visit(row, gradient) for each row in use. The gradient of row r is the sum, over the
    // batch's entries (r, value), of value times that example's row of `dense`.
    // If asked, it also sends the errors back: below[example][r] is that example's row of `dense`
    // times row r of the weights, for each such entry.
    template <typename Visit>
    void for_each_gradient(const SparseBatch& batch, const float* dense, Below below, Visit visit);

    void step(const SparseBatch& batch, const float* dense, StepSize size, Below below = {});

    // Moves the average a `share` of the way to the weights.
    void update_average(double share);

    // A snapshot holds only the average.
    void transfer(Archive& archive, int rows);

private:
    std::size_t start_of(int row) const { return static_cast<std::size_t>(row) * width_; }
    void adam_step(int row, const float* gradient, float blend, StepSize size);
    void rms_step(int row, const float* gradient, float blend, StepSize size);

    int width_;
    int used_;
    int rows_ = 0;
    Optimiser optimiser_;
    Floats weights_;
    Floats average_;
    std::int64_t version_ = 1;
    Floats momentum_;          // Adam only
    Floats squares_;           // of gradients: one a weight for Adam, else one a row
    std::vector<int> visits_;  // steps taken by each row, up to the memory of `squares_`
    float typical_square_ = 0;

    // A row's average catches up only after the row has moved, so idle rows cost nothing.
    std::int64_t averagings_ = 0;
    std::vector<std::int64_t> averaged_at_;
    std::vector<std::uint8_t> moved_;
    std::vector<int> moved_rows_;  // the same, as a list

    Transposer transposer_;
    Floats gradient_;
    Floats products_;
};

template <typename Visit>
void Layer::for_each_gradient(const SparseBatch& batch, const float* dense, Below below,
                              Visit visit) {
    products_.resize(std::max(products_.size(), std::size_t{kLanes + 1} * batch.rows()));
    transposer_.for_each_column(batch, rows(), [&](int row, const SparseRow& examples) {
        if (row < below.width) {
            sum_and_dot_rows(examples, dense, width_, &weights_[start_of(row)], gradient_.data(),
                             products_.data(), products_.data() + batch.rows());
            for (int i = 0; i < examples.size; ++i)
                below.errors[examples.indices[i] * below.width + row] = products_[i];
        } else {
            sum_rows(examples, dense, width_, used_, nullptr, gradient_.data());
        }
        visit(row, gradient_.data());
    });
}

}  // namespace neuralbandit::adaptive
