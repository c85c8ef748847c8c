// Many dicts of features that are stored by feature, read back a row at a time. Each key and each
// level is hashed once.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/named/features.hpp"

namespace neuralbandit {

// Views the values of one kind that one key takes.
struct FeatureColumn {
    Features features;  // one for a number, or one for each level
    std::int64_t size = 0;
    const double* numbers = nullptr;
    const std::int32_t* codes = nullptr;  // instead: indices into `features`
    const std::int64_t* rows = nullptr;   // of each value; null if every row has one

    void read(std::int64_t i, Feature& feature) const {
        feature = features[codes != nullptr ? codes[i] : 0];
        if (codes == nullptr) feature.value = numbers[i];
    }
};

class FeatureColumns {
public:
    // The arrays must outlive this.
    FeatureColumns(std::int64_t n_rows, std::vector<FeatureColumn> columns);

    std::int64_t n_rows() const { return n_rows_; }
    bool is_empty() const { return full_.empty() && sparse_.empty(); }
    void read(std::int64_t row, Features& features) const;

private:
    struct Cell {
        std::uint32_t column;
        std::uint32_t index;
    };

    std::int64_t n_rows_;
    std::vector<FeatureColumn> full_;
    // The others are indexed by row, so that a row costs only what it holds.
    std::vector<FeatureColumn> sparse_;
    std::vector<std::int64_t> starts_;
    std::vector<Cell> cells_;
};

}  // namespace neuralbandit
