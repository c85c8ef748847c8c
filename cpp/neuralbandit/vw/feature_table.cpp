#include "neuralbandit/vw/feature_table.hpp"

#include <cmath>
#include <numeric>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/vw/words.hpp"

NEURALBANDIT_BEGIN
namespace vw {

namespace {

constexpr std::size_t max_key_bytes = 1000;
constexpr std::size_t max_keys = 1'000'000;
constexpr double max_magnitude = 1e16;  // the most that a policy accepts

void check_size(std::string_view key, double value) {
    if (std::abs(value) > max_magnitude) {
        reject("feature ", in_quotes(key), " must be at most ", max_magnitude, " in size, got ",
               value);
    }
}

}  // namespace

void check_key(std::string_view key) {
    if (key.size() > max_key_bytes) {
        reject("the name of feature ", in_quotes(key), " is over ", max_key_bytes, " bytes long");
    }
}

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

std::int64_t FeatureTable::column_of(std::string_view key, bool is_category) {
    // Most logs give their features in the same order each time.
    if (columns_.empty()) return latest_ = look_up(key, is_category);
    const std::int64_t guess = columns_[latest_].followed_by;
    if (columns_[guess].is_category == is_category && columns_[guess].key == key) {
        return latest_ = guess;
    }
    const std::int64_t found = look_up(key, is_category);
    columns_[latest_].followed_by = found;
    return latest_ = found;
}

std::int64_t FeatureTable::look_up(std::string_view key, bool is_category) {
    marked_key_.assign(key).push_back(is_category ? 'c' : 'n');
    const auto [number, is_new] = keys_.add(marked_key_);
    if (is_new) {
        Column& column = columns_.emplace_back();
        column.is_category = is_category;
        column.key = key;
        check_key(key);
        if (columns_.size() > max_keys) {
            reject("there are over ", max_keys, " names of features, ", in_quotes(key),
                   " among them; write an id as a value, such as user=u42");
        }
    }
    return number;
}

void FeatureTable::note_number(std::string_view key, double value, Features& features) {
    if (std::isnan(value)) return;
    check_size(key, value);
    features.push_back({column_of(key, false), value});
}

void FeatureTable::note_category(std::string_view key, std::string_view level, Features& features) {
    const std::int64_t number = column_of(key, true);
    Column& column = columns_[number];
    const auto [code, is_new] = column.levels.add(level);
    if (is_new) column.last_row_of_level.push_back(-1);
    features.push_back({number, static_cast<double>(code)});
}

void FeatureTable::append(const Features& features) {
    for (const auto& [number, value] : features) {
        Column& column = columns_[number];
        if (column.is_category) {
            const auto code = static_cast<std::int32_t>(value);
            if (std::exchange(column.last_row_of_level[code], n_rows_) == n_rows_) continue;
            column.codes.push_back(code);
        } else if (column.last_row == n_rows_) {
            check_size(column.key, column.numbers.back() += value);
            continue;
        } else {
            column.numbers.push_back(value);
        }
        column.add_row(n_rows_);
    }
    ++n_rows_;
}

}  // namespace vw
NEURALBANDIT_END
