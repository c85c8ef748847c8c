// A libFuzzer target for the reader of VW's logs. From the project's root, with a folder of logs:
//   clang++ -std=c++17 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
//       -D_GLIBCXX_ASSERTIONS -Icpp cpp/neuralbandit/{vw,named,base}/*.cpp \
//       tests/data/logs/readers/fuzz_vw.cpp -o fuzz_vw && ./fuzz_vw FOLDER -max_total_time=300
#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "neuralbandit/vw/log_reader.hpp"

namespace {

namespace vw = neuralbandit::vw;

void require(bool holds) {
    if (!holds) std::abort();
}

void check(neuralbandit::FeatureTable& table, std::size_t n_rows) {
    for (const auto& column : table.columns()) {
        const std::size_t n_values = column.codes.size() + column.numbers.size();
        require(column.last_row < static_cast<std::int64_t>(n_rows));
        require(n_values == (column.rows.empty() ? column.last_row + 1 : column.rows.size()));
        require(std::is_sorted(column.rows.begin(), column.rows.end()));
        for (const auto code : column.codes) require(code >= 0 && code < column.levels.size());
    }
}

void check(vw::LogArrays& log) {
    check(log.contexts, log.played.size());
    check(log.descriptions, log.name_of_description.size());
    for (std::size_t row = 0; row < log.played.size(); ++row) {
        const auto offer = log.offered[row];
        const auto size = log.offer_starts[offer + 1] - log.offer_starts[offer];
        require(log.played[row] < (*log.are_numbered ? vw::max_action + 1 : size));
        require(log.probabilities[row] > 0 && log.probabilities[row] <= 1 && log.weights[row] >= 1);
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
    try {
        vw::LogReader reader;
        reader.read({bytes, size});
        check(reader.finish());
    } catch (const std::invalid_argument&) {  // a refusal
    }
    return 0;
}
