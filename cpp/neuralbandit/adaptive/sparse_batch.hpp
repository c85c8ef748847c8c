// Rows of (index, value) pairs. Inputs, active units and output errors all take this form.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "neuralbandit/base/span.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

struct Entry {
    int index;
    float value;
};

using Entries = Span<Entry>;

// Keeps its storage when cleared, so that a warm one never allocates.
class SparseBatch {
public:
    void clear() { ends_.resize(1); }
    int rows() const { return static_cast<int>(ends_.size()) - 1; }
    Entries all() const { return {entries_.data(), ends_.back()}; }
    Entries row(int row) const {
        return {entries_.data() + ends_[row], ends_[row + 1] - ends_[row]};
    }

    // Room for a new row of at most `limit` entries; close_row() says where it ended.
    Entry* open_row(int limit) {
        const std::size_t needed = static_cast<std::size_t>(ends_.back()) + limit;
        if (entries_.size() < needed) entries_.resize(2 * needed);
        return entries_.data() + ends_.back();
    }
    void close_row(const Entry* end) { ends_.push_back(static_cast<int>(end - entries_.data())); }

private:
    std::vector<Entry> entries_;
    std::vector<int> ends_{0};
};

// A batch by columns, at a cost that follows its entries and not its width.
class Transposer {
public:
    // Calls visit(column, entries) for each column in use; the entries' indices are rows.
    template <typename Visit>
    void for_each_column(const SparseBatch& batch, int width, Visit visit) {
        const Entries all = batch.all();
        if (static_cast<int>(cursors_.size()) < width) cursors_.resize(width);
        if (static_cast<int>(entries_.size()) < all.size()) {
            entries_.resize(all.size() * std::size_t{2});
            used_.resize(entries_.size());
        }
        int* const cursors = cursors_.data();
        int* used_end = used_.data();
        for (const Entry entry : all) {
            *used_end = entry.index;
            used_end += static_cast<int>(cursors[entry.index]++ == 0);
        }
        const Span<int> used(used_.data(), static_cast<int>(used_end - used_.data()));

        int start = 0;
        for (const int column : used) start += std::exchange(cursors[column], start);
        Entry* const sorted = entries_.data();
        for (int row = 0; row < batch.rows(); ++row) {
            for (const Entry entry : batch.row(row)) {
                sorted[cursors[entry.index]++] = {row, entry.value};
            }
        }
        start = 0;
        for (const int column : used) {
            const int end = std::exchange(cursors[column], 0);
            visit(column, Entries(sorted + start, end - start));
            start = end;
        }
    }

private:
    std::vector<int> cursors_;  // all zero between calls
    std::vector<int> used_;
    std::vector<Entry> entries_;
};

}  // namespace adaptive
NEURALBANDIT_END
