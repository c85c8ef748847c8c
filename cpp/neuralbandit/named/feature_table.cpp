#include "neuralbandit/named/feature_table.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/base/text.hpp"
#include "neuralbandit/named/context_json.hpp"

namespace neuralbandit {

namespace {

class RowSink final : public FeatureSink {
public:
    RowSink(FeatureTable& table, FeatureTable::Row& row) : table_(table), row_(row) {}

private:
    void on_category(std::string_view key, std::string_view value) override {
        table_.note_category(key, value, row_);
    }
    void on_number(std::string_view key, double value) override {
        table_.note_number(key, value, row_);
    }
    void on_vector(std::string_view key, Span<double> values) override {
        for (int i = 0; i < values.size(); ++i)
            on_number(std::string(key) + '[' + std::to_string(i) + ']', values[i]);
    }
    void on_date(std::string_view key, double seconds) override {
        table_.note_number(key, seconds, row_, FeatureTable::kDates);
    }

    FeatureTable& table_;
    FeatureTable::Row& row_;
};

}  // namespace

void FeatureTable::Column::add_row(std::int64_t row) {
    if (!rows.empty() || row != last_row + 1) {
        if (rows.empty()) {
            rows.resize(last_row + 1);
            std::iota(rows.begin(), rows.end(), 0);
        }
        rows.push_back(row);
    }
    last_row = row;
}

std::int64_t FeatureTable::column_of(std::string_view key, Kind kind) {
    // Most logs give their features in the same order each time.
    if (columns_.empty()) return latest_ = look_up(key, kind);
    const std::int64_t guess = columns_[latest_].followed_by;
    if (columns_[guess].kind == kind && columns_[guess].key == key) {
        return latest_ = guess;
    }
    const std::int64_t found = look_up(key, kind);
    columns_[latest_].followed_by = found;
    return latest_ = found;
}

std::int64_t FeatureTable::look_up(std::string_view key, Kind kind) {
    marked_key_.assign(key).push_back(static_cast<char>(kind));
    const auto [number, is_new] = keys_.add(marked_key_);
    if (is_new) {
        Column& column = columns_.emplace_back();
        column.kind = kind;
        column.key = key;
    }
    return number;
}

void FeatureTable::note_number(std::string_view key, double value, Row& row, Kind kind) {
    if (std::isnan(value)) return;
    if (std::abs(value) > kMaxMagnitude)
        reject("feature ", in_quotes(key), " must be at most ", kMaxMagnitude, " in size, got ",
               value);
    row.push_back({column_of(key, kind), value});
}

void FeatureTable::note_category(std::string_view key, std::string_view level, Row& row) {
    const std::int64_t number = column_of(key, kCategories);
    Column& column = columns_[number];
    const auto [code, is_new] = column.levels.add(level);
    if (is_new) column.last_row_of_level.push_back(-1);
    row.push_back({number, static_cast<double>(code)});
}

void FeatureTable::append(const Row& row) {
    for (const auto& [number, value] : row) {
        Column& column = columns_[number];
        if (column.kind == kCategories) {
            const auto code = static_cast<std::int32_t>(value);
            if (std::exchange(column.last_row_of_level[code], n_rows_) == n_rows_) continue;
            column.codes.push_back(code);
        } else if (column.last_row == n_rows_) {
            column.numbers.back() =
                std::clamp(column.numbers.back() + value, -kMaxMagnitude, kMaxMagnitude);
            continue;
        } else {
            column.numbers.push_back(value);
        }
        column.add_row(n_rows_);
    }
    ++n_rows_;
}

void FeatureTable::append(const JsonValue& context) {
    Row row;
    row.reserve(context.extent);
    RowSink sink(*this, row);
    flatten(context, sink);
    append(row);
}

}  // namespace neuralbandit
