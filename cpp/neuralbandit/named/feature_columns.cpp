#include "neuralbandit/named/feature_columns.hpp"

#include <numeric>
#include <utility>

#include "neuralbandit/base/errors.hpp"

namespace neuralbandit {

FeatureColumns::FeatureColumns(std::int64_t n_rows, std::vector<FeatureColumn> columns)
    : n_rows_(n_rows) {
    for (FeatureColumn& column : columns)
        (column.rows == nullptr ? full_ : sparse_).push_back(std::move(column));
    if (sparse_.empty()) return;

    // A counting sort. Row r's start is kept one place on, and ends as the start of row r + 1.
    starts_.resize(n_rows + 2);
    for (const FeatureColumn& column : sparse_) {
        if (column.size > UINT32_MAX) reject("a feature can have at most ", UINT32_MAX, " values");
        for (std::int64_t i = 0; i < column.size; ++i) ++starts_[column.rows[i] + 2];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    cells_.resize(starts_.back());
    for (std::uint32_t number = 0; number < sparse_.size(); ++number) {
        const FeatureColumn& column = sparse_[number];
        for (std::uint32_t i = 0; i < column.size; ++i)
            cells_[starts_[column.rows[i] + 1]++] = {number, i};
    }
}

void FeatureColumns::read(std::int64_t row, Features& features) const {
    const std::int64_t first = sparse_.empty() ? 0 : starts_[row];
    const std::int64_t last = sparse_.empty() ? 0 : starts_[row + 1];
    features.resize(full_.size() + (last - first));
    Feature* next = features.data();
    for (const FeatureColumn& column : full_) column.read(row, *next++);
    for (std::int64_t i = first; i < last; ++i)
        sparse_[cells_[i].column].read(cells_[i].index, *next++);
}

}  // namespace neuralbandit
