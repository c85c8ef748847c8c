// Rows of indices and values. Inputs, active units and output errors all take this form.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "neuralbandit/base/context.hpp"
#include "neuralbandit/base/span.hpp"

namespace neuralbandit::adaptive {

// As the row kernels take it: in any order, and without exact values.
using SparseRow = Context;

struct RowWriter {
    int* indices;
    float* values;

    void add(int index, float value) {
        *indices++ = index;
        *values++ = value;
    }
};

// Keeps its storage when cleared, so that a warm one never allocates.
class SparseBatch {
public:
    void clear() { ends_.resize(1); }
    int rows() const { return static_cast<int>(ends_.size()) - 1; }
    SparseRow all() const { return {ends_.back(), indices_.data(), values_.data()}; }
    SparseRow row(int row) const {
        return {ends_[row + 1] - ends_[row], indices_.data() + ends_[row],
                values_.data() + ends_[row]};
    }

    // Room for a new row of at most `limit` entries; close_row() says where it ended.
    RowWriter open_row(int limit) {
        const std::size_t needed = static_cast<std::size_t>(ends_.back()) + limit;
        if (indices_.size() < needed) {
            indices_.resize(2 * needed);
            values_.resize(2 * needed);
        }
        return {indices_.data() + ends_.back(), values_.data() + ends_.back()};
    }
    void close_row(RowWriter end) {
        ends_.push_back(static_cast<int>(end.indices - indices_.data()));
    }
    void append(const SparseRow& row) {
        RowWriter writer = open_row(row.size);
        for (int i = 0; i < row.size; ++i) writer.add(row.indices[i], row.values[i]);
        close_row(writer);
    }

private:
    std::vector<int> indices_;
    std::vector<float> values_;
    std::vector<int> ends_{0};
};

// A batch by columns, at a cost that follows its entries and not its width.
class Transposer {
public:
    // Calls visit(column, entries) for each column in use; the entries' indices are rows.
    template <typename Visit>
    void for_each_column(const SparseBatch& batch, int width, Visit visit) {
        const SparseRow all = batch.all();
        if (static_cast<int>(cursors_.size()) < width) cursors_.resize(width);
        if (static_cast<int>(rows_.size()) < all.size) {
            rows_.resize(all.size * std::size_t{2});
            values_.resize(rows_.size());
            used_.resize(rows_.size());
        }
        int* const cursors = cursors_.data();
        int* used_end = used_.data();
        for (const int column : Span<int>(all.indices, all.size)) {
            if (cursors[column]++ == 0) *used_end++ = column;
        }
        const Span<int> used(used_.data(), static_cast<int>(used_end - used_.data()));

        int start = 0;
        for (const int column : used) start += std::exchange(cursors[column], start);
        int* const rows = rows_.data();
        float* const values = values_.data();
        for (int row = 0; row < batch.rows(); ++row) {
            const SparseRow entries = batch.row(row);
            for (int i = 0; i < entries.size; ++i) {
                const int place = cursors[entries.indices[i]]++;
                rows[place] = row;
                values[place] = entries.values[i];
            }
        }
        start = 0;
        for (const int column : used) {
            const int end = std::exchange(cursors[column], 0);
            visit(column, SparseRow{end - start, rows + start, values + start});
            start = end;
        }
    }

private:
    std::vector<int> cursors_;  // all zero between calls
    std::vector<int> used_;
    std::vector<int> rows_;
    std::vector<float> values_;
};

}  // namespace neuralbandit::adaptive
