// Rows of named features, stored by feature: a log's contexts, or its candidates' descriptions.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "neuralbandit/base/json_parser.hpp"
#include "neuralbandit/base/numbering.hpp"

namespace neuralbandit {

class FeatureTable {
public:
    // No padding, so that the bytes of a row's cells can stand for the row.
    struct Cell {
        std::int64_t column;
        double value;  // a number, Unix seconds, or the index of a level
    };
    using Row = std::vector<Cell>;

    enum Kind : std::uint8_t { kNumbers, kCategories, kDates };

    struct Column {
        Kind kind = kNumbers;
        std::string key;
        std::int64_t followed_by = 0;  // the column that was noted after this one, last time
        std::int64_t last_row = -1;
        std::vector<std::int64_t> rows;  // empty while each row up to the last has one value
        std::vector<double> numbers;
        std::vector<std::int32_t> codes;  // indices into `levels`
        Numbering levels;
        std::vector<std::int64_t> last_row_of_level;

        void add_row(std::int64_t row);
    };

    // These add to `row`, which stays out of the table until it is appended. NaN is missing.
    void note_number(std::string_view key, double value, Row& row, Kind kind = kNumbers);
    void note_category(std::string_view key, std::string_view level, Row& row);

    // Numbers of one key add up, as they do in VW. A level counts once.
    void append(const Row& row);
    void append(const JsonValue& context);

    std::int64_t n_rows() const { return n_rows_; }
    std::vector<Column>& columns() { return columns_; }

private:
    std::int64_t column_of(std::string_view key, Kind kind);
    std::int64_t look_up(std::string_view key, Kind kind);

    std::int64_t n_rows_ = 0;
    std::vector<Column> columns_;
    std::int64_t latest_ = 0;
    Numbering keys_;
    std::string marked_key_;
};

}  // namespace neuralbandit
