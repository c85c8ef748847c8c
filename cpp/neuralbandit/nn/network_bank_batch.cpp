// NetworkBank: scoring a matrix of contexts, in tiles of rows.
#include <algorithm>
#include <atomic>
#include <new>

#include "neuralbandit/nn/network_bank.hpp"
#include "neuralbandit/nn/sigmoid.hpp"

NEURALBANDIT_BEGIN

namespace {

// Rows in one matrix product.
constexpr int kTileRows = 64;

// A matrix product does about this many multiply-adds in the time that summing rows does one.
constexpr int kProductSpeedup = 3;

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

}  // namespace

const float* NetworkBank::score_rows(const Rows& rows, std::int64_t first, int count, Arms arms) {
    const std::size_t per_row = arms.size() * models_.size();
    float* scores = make_room_for_scores(count * per_row);
    std::atomic<bool> failed{false};
    // Threads take whole tiles, since a product's rounding depends on its shape.
    const int threads = count > kTileRows ? workers_.count() : 1;
    const auto score_own_tiles = [&](int thread) {
        try {
            for (int row = thread * kTileRows; row < count; row += threads * kTileRows) {
                tile_logits(rows, first + row, std::min(kTileRows, count - row), arms,
                            scratch_[thread], scores + row * per_row);
            }
        } catch (const std::exception&) {
            failed = true;
        }
    };
    threads > 1 ? workers_.share(score_own_tiles) : score_own_tiles(0);
    if (failed) throw std::bad_alloc();  // the rows were checked, so only memory can fail
    apply_sigmoid(scores, static_cast<int>(count * per_row));
    return scores;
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
        for (int i = 0; i < arms.size(); ++i) {
            for (int slice = 0; slice < n_slices(); ++slice) {
                for (int row = 0; row < count; ++row) {  // innermost, so the weights stay cached
                    slice_logits(contexts[row], arms[i], slice, scratch, logits_of(row, i));
                }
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
    Floats room;
    for (int i = 0; i < arms.size(); ++i) {
        hidden.noalias() =
            inputs * Eigen::Map<const Matrix>(uncut_matrix(arms[i], room), n_features_ + 1, width_);
        for (int row = 0; row < count; ++row) {
            apply_sigmoid(&hidden(row, 0), width_);
            for (int slice = 0; slice < n_slices(); ++slice) {
                logits_from(&hidden(row, slices_[slice].first_column), arms[i], slice, scratch,
                            logits_of(row, i));
            }
        }
    }
}

// The arm's first layers as on one thread, so that the product has the same shape.
const float* NetworkBank::uncut_matrix(int arm, Floats& room) const {
    if (n_slices() == 1) return networks_[arm].first.data();
    room.resize((n_features_ + std::size_t{1}) * width_);
    Eigen::Map<Matrix> uncut(room.data(), n_features_ + 1, width_);
    for (int slice = 0; slice < n_slices(); ++slice) {
        const Slice& own = slices_[slice];
        const Eigen::Map<const Matrix> part(networks_[index_of(arm, slice)].first.data(),
                                            n_features_ + 1, own.width);
        const int columns = own.width - placements_[own.first_model].column;
        uncut.middleCols(own.first_column + own.width - columns, columns) = part.rightCols(columns);
    }
    return room.data();
}

NEURALBANDIT_END
