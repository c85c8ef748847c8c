// NetworkBank: scoring a matrix of contexts, in tiles of rows.
#include <algorithm>
#include <atomic>
#include <new>

#include "neuralbandit/nn/network_bank.hpp"
#include "neuralbandit/nn/row_kernels.hpp"
#include "neuralbandit/nn/sigmoid.hpp"

namespace neuralbandit {

namespace {

// Rows in one matrix product.
constexpr int kTileRows = 10 * kProductRows;

// A matrix product does about this many multiply-adds in the time that summing rows does one.
constexpr int kProductSpeedup = 3;

}  // namespace

const float* NetworkBank::score_rows(const Rows& rows, std::int64_t first, int count, Arms arms) {
    const std::size_t per_row = arms.size() * models_.size();
    float* scores = make_room_for_scores(count * per_row);
    std::atomic<bool> failed{false};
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
                              Scratch& scratch, float* logits) {
    std::vector<RowReader>& readers = scratch.tile_readers;
    readers.resize(kTileRows);
    Context contexts[kTileRows];
    std::int64_t n_set = 0;
    for (int row = 0; row < count; ++row) {
        contexts[row] = readers[row].read(rows, first + row);
        n_set += contexts[row].size;
    }

    const bool is_dense = n_set * kProductSpeedup >= static_cast<std::int64_t>(count) * n_features_;
    Floats inputs(is_dense ? std::size_t{kTileRows} * n_features_ : 0);
    for (int row = 0; is_dense && row < count; ++row) {
        float* input = &inputs[static_cast<std::size_t>(row) * n_features_];
        const Context& context = contexts[row];
        for (int i = 0; i < context.size; ++i) input[context.indices[i]] = context.values[i];
    }

    Floats sums(is_dense ? std::size_t{kTileRows} * width_ : 0);
    for (int i = 0; i < arms.size(); ++i) {
        for (int slice = 0; slice < n_slices(); ++slice) {
            const Slice& own = slices_[slice];
            if (is_dense) {
                multiply(inputs.data(), count, n_features_, weights_of(arms[i], slice), own.width,
                         sums.data());
            }
            // Innermost, so that the weights stay cached.
            for (std::size_t row = 0; row < static_cast<std::size_t>(count); ++row) {
                float* own_logits = logits + (row * arms.size() + i) * n_models() + own.first_model;
                if (is_dense) {
                    float* hidden = &sums[row * own.width];
                    apply_sigmoid(hidden, own.width);
                    find_logits(whole_slice(arms[i], slice, own_logits), own, hidden, scratch);
                } else {
                    forward_slice(contexts[row], arms[i], slice, scratch.hidden.data(), scratch,
                                  own_logits);
                }
            }
        }
    }
}

}  // namespace neuralbandit
