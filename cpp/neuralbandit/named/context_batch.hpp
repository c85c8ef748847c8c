// The people of a batch: for each, the JSON that their dict would give, and who they are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "neuralbandit/base/texts.hpp"

namespace neuralbandit {

// Views one column of a table. It holds numbers of one type, or else values written as JSON.
struct BatchColumn {
    std::string key;
    const double* reals = nullptr;  // NaN is missing
    const std::int64_t* integers = nullptr;
    std::vector<std::string> values;
    // Into `values`, or -1 if missing. Null if they are in order.
    const std::int64_t* codes = nullptr;
};

struct ContextBatch {
    Texts contexts;
    Texts visitors;  // one for each context; empty where there is none

    // Adds the contexts of `n_rows` rows. An error names the row, counted from 1, and the column.
    void add_contexts(const std::vector<BatchColumn>& columns, std::int64_t n_rows);
};

}  // namespace neuralbandit
