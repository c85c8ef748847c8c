// Many dicts of features, stored by feature: the arrays of an _encoding.Columns.
#include <cmath>
#include <unordered_map>

#include "bindings/dict_walker.hpp"
#include "bindings/module.hpp"

NEURALBANDIT_BEGIN

namespace {

template <typename T>
Array<T> to_array(const std::vector<T>& values) {
    return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

class ColumnSink final : public FeatureSink {
public:
    void next_row() { ++row_; }

    // Each is (key, kind, values, rows, levels).
    py::list columns() const {
        py::list columns;
        for (const auto& [kinds, kind] : {std::pair{&numbers_, "number"}, {&dates_, "date"}}) {
            for (const auto& [key, column] : *kinds) {
                columns.append(py::make_tuple(from_utf8(key), kind, to_array(column.values),
                                              to_array(column.rows), py::list()));
            }
        }
        for (const auto& [key, column] : categories_) {
            py::list levels(column.levels.size());
            for (const auto& [level, code] : column.levels) levels[code] = from_utf8(level);
            columns.append(py::make_tuple(from_utf8(key), "category", to_array(column.codes),
                                          to_array(column.rows), levels));
        }
        return columns;
    }

private:
    struct Numbers {
        std::vector<std::int64_t> rows;
        std::vector<double> values;
    };
    struct Categories {
        std::vector<std::int64_t> rows;
        std::vector<std::int64_t> codes;
        std::vector<std::int64_t> last_rows;  // by level
        std::unordered_map<std::string, std::int64_t> levels;
    };

    void on_category(std::string_view key, std::string_view value) override {
        Categories& column = categories_[std::string(key)];
        const auto next = static_cast<std::int64_t>(column.levels.size());
        const std::int64_t code = column.levels.try_emplace(std::string(value), next).first->second;
        column.last_rows.resize(column.levels.size(), -1);
        if (std::exchange(column.last_rows[code], row_) == row_) return;
        column.codes.push_back(code);
        column.rows.push_back(row_);
    }
    void on_number(std::string_view key, double value) override {
        add(numbers_[std::string(key)], value);
    }
    void on_vector(std::string_view key, Span<double> values) override {
        for (int i = 0; i < values.size(); ++i) {
            if (!std::isnan(values[i]))
                add(numbers_[std::string(key) + '[' + std::to_string(i) + ']'], values[i]);
        }
    }
    void on_date(std::string_view key, double seconds) override {
        add(dates_[std::string(key)], seconds);
    }

    void add(Numbers& column, double value) const {
        // A key that is given both nested and with a dot.
        if (!column.rows.empty() && column.rows.back() == row_) {
            column.values.back() += value;
            return;
        }
        column.rows.push_back(row_);
        column.values.push_back(value);
    }

    std::int64_t row_ = 0;
    std::unordered_map<std::string, Numbers> numbers_, dates_;
    std::unordered_map<std::string, Categories> categories_;
};

py::list columns_of(const py::iterable& contexts) {
    ColumnSink sink;
    DictWalker walker("a context", false);
    for (const py::handle context : contexts) {
        flatten(walker.walk(context), sink);
        sink.next_row();
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
    return sink.columns();
}

}  // namespace

void bind_columns(py::module_& module) { module.def("columns_of", columns_of); }

NEURALBANDIT_END
