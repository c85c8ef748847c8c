#include "neuralbandit/named/context_batch.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/named/context_json.hpp"
#include "neuralbandit/named/json.hpp"

namespace neuralbandit {

namespace {

// False if it is a number that no policy accepts.
bool append_cell(std::string& json, const BatchColumn& column, std::int64_t row) {
    if (column.integers != nullptr) {
        constexpr auto kLargest = static_cast<std::int64_t>(kMaxMagnitude);
        append_json(json, column.integers[row]);
        return -kLargest <= column.integers[row] && column.integers[row] <= kLargest;
    }
    if (column.reals != nullptr && !std::isnan(column.reals[row])) {
        append_json(json, column.reals[row]);
        return std::abs(column.reals[row]) <= kMaxMagnitude;
    }
    const std::int64_t code = column.codes != nullptr ? column.codes[row] : row;
    json += column.reals != nullptr || code < 0 ? std::string_view("null") : column.values.at(code);
    return true;
}

}  // namespace

void ContextBatch::add_contexts(const std::vector<BatchColumn>& columns, std::int64_t n_rows) {
    std::vector<std::string> openings;
    for (const BatchColumn& column : columns) {
        std::string& opening = openings.emplace_back(openings.empty() ? "" : ",");
        append_json(opening, column.key);
        opening += ':';
    }
    // Rows are mostly of a size, and memory that is reserved but not written costs nothing.
    constexpr std::size_t kUsualCell = 32;
    contexts.reserve_bytes(std::min<std::size_t>(n_rows * columns.size() * kUsualCell, 1U << 30U));
    std::string json;
    for (std::int64_t row = 0; row < n_rows; ++row) {
        json = '{';
        for (std::size_t i = 0; i < columns.size(); ++i) {
            json += openings[i];
            if (append_cell(json, columns[i], row)) continue;
            reject("in row ", contexts.size() + 1, ", feature ", in_quotes(columns[i].key),
                   " must be at most ", kMaxMagnitude,
                   " in size; if it is an id, pass it as a string");
        }
        json += '}';
        if (is_too_long(json))
            reject("row ", contexts.size() + 1,
                   " may take 1,000,000 characters as JSON, but takes more");
        contexts.push_back(json);
    }
}

}  // namespace neuralbandit
