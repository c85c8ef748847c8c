// Dicts and Vowpal Wabbit's logs as columns, and columns as rows of numbers.
#include "bindings/module.hpp"
#include "bindings/reader.hpp"
#include "neuralbandit/named/vocabulary.hpp"
#include "neuralbandit/vw/log_reader.hpp"

namespace neuralbandit {

namespace {

py::list texts_of(const Numbering& numbering) {
    py::list texts;
    for (std::int32_t number = 0; number < numbering.size(); ++number)
        texts.append(from_utf8(numbering[number]));
    return texts;
}

// The arguments of Columns.from_core().
py::tuple moved_table(FeatureTable& table) {
    constexpr const char* kKinds[] = {"number", "category", "date"};
    py::list columns;
    for (auto& column : table.columns()) {
        if (column.last_row < 0) continue;  // only unlabelled examples had it
        const auto values = column.kind == FeatureTable::kCategories
                                ? py::array(moved(column.codes))
                                : py::array(moved(column.numbers));
        columns.append(py::make_tuple(from_utf8(column.key), kKinds[column.kind], values,
                                      moved(column.rows), texts_of(column.levels)));
    }
    return py::make_tuple(table.n_rows(), columns);
}

py::tuple columns_of(const py::iterable& contexts) {
    FeatureTable table;
    DictWalker walker([&] { return message("row ", table.n_rows() + 1); }, false);
    for (const py::handle context : contexts) {
        table.append(walker.walk(context));
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
    return moved_table(table);
}

// `encoder` is what Encoder.to_data() returns.
Vocabulary pinned(const py::dict& encoder, std::uint64_t seed, bool grows) {
    const FeatureHasher hasher(seed, true);
    Vocabulary vocabulary(hasher, encoder["n_features"].cast<int>(),
                          encoder["n_shared"].cast<int>(),
                          grows ? Vocabulary::Mode::kInherited : Vocabulary::Mode::kFixed);
    const py::dict flags = encoder["missing"];
    for (const auto& [key, place] : py::dict(encoder["numbers"])) {
        const auto [position, centre, scale] = place.cast<std::tuple<int, double, double>>();
        vocabulary.pin(hasher.number(hasher.key(Utf8(key).view()), 0), position, centre, scale,
                       flags.contains(key) ? flags[key].cast<int>() : -1);
    }
    for (const auto& [key, levels] : py::dict(encoder["categories"])) {
        for (const auto& [level, position] : levels.cast<py::dict>()) {
            vocabulary.pin(hasher.category(hasher.key(Utf8(key).view()), Utf8(level).view()),
                           position.cast<int>(), 0, 1, -1);
        }
    }
    return vocabulary;
}

Array<double> encode(const Vocabulary& vocabulary, py::handle context) {
    Features features;
    hash_features(DictWalker(a_context, false).walk(context), vocabulary.hasher(), features);
    std::vector<double> row(vocabulary.n_features());
    vocabulary.add_to(features, row.data());
    return moved(row);
}

// Columns whose keys and levels have been hashed, so that any of their rows is quick to encode.
struct EncodedColumns {
    EncodedColumns(Vocabulary vocabulary, py::tuple parts)
        : vocabulary(std::move(vocabulary)),
          parts(std::move(parts)),
          columns(view_columns(this->parts, this->vocabulary.hasher())) {}

    template <typename T>
    void add_to(const Array<std::int64_t>& rows, Array<T>& matrix) const {
        T* cells = borrow<T>(matrix, rows.size() * vocabulary.n_features()).mutable_data();
        Features features;
        for (py::ssize_t i = 0; i < rows.size(); ++i) {
            columns.read(rows.data()[i], features);
            vocabulary.add_to(features, cells + i * vocabulary.n_features());
        }
    }

    // The values, their positions and each row's start.
    py::tuple sparse() const {
        std::vector<double> values;
        std::vector<std::int64_t> starts{0};
        std::vector<int> positions;
        Features features;
        ContextBuilder builder;
        for (std::int64_t i = 0; i < columns.n_rows(); ++i) {
            columns.read(i, features);
            const Context row = vocabulary.encode(features, builder);
            values.insert(values.end(), row.exact, row.exact + row.size);
            positions.insert(positions.end(), row.indices, row.indices + row.size);
            starts.push_back(static_cast<std::int64_t>(values.size()));
        }
        return py::make_tuple(moved(values), moved(positions), moved(starts));
    }

    Vocabulary vocabulary;
    py::tuple parts;
    FeatureColumns columns;
};

std::int64_t key_of(const Vocabulary& vocabulary, const py::str& key, py::handle value) {
    const FeatureHasher& hasher = vocabulary.hasher();
    const Utf8 text(key);
    const Key hashed = hasher.key(text.view());
    return vocabulary.key_of(py::isinstance<py::str>(value)
                                 ? hasher.category(hashed, Utf8(value).view())
                                 : hasher.number(hashed, value.cast<double>()));
}

py::dict finish_log(vw::LogReader& reader) {
    using namespace py::literals;
    vw::LogArrays& log = reader.finish();
    return py::dict("is_json"_a = reader.is_json(), "are_numbered"_a = log.are_numbered,
                    "n_unlabelled"_a = log.n_unlabelled, "n_checkpoints"_a = log.n_checkpoints,
                    "is_cut"_a = log.is_cut, "contexts"_a = moved_table(log.contexts),
                    "offered"_a = moved(log.offered), "played"_a = moved(log.played),
                    "costs"_a = moved(log.costs), "probabilities"_a = moved(log.probabilities),
                    "weights"_a = moved(log.weights), "times"_a = moved(log.times),
                    "lines"_a = moved(log.lines), "offer_starts"_a = moved(log.offer_starts),
                    "offer_members"_a = moved(log.offer_members),
                    "descriptions"_a = moved_table(log.descriptions),
                    "name_of_description"_a = moved(log.name_of_description),
                    "names"_a = texts_of(log.names));
}

}  // namespace

void bind_columns(py::module_& module) {
    module.def("columns_of", columns_of);
    py::class_<Vocabulary>(module, "Vocabulary")
        .def(py::init(&pinned))
        .def("encode", encode)
        .def("keys", &Vocabulary::keys)
        .def("key_of", key_of);
    py::class_<EncodedColumns>(module, "EncodedColumns")
        .def(py::init<Vocabulary, py::tuple>())
        .def("add_to", &EncodedColumns::add_to<float>, py::arg(), py::arg().noconvert())
        .def("add_to", &EncodedColumns::add_to<double>, py::arg(), py::arg().noconvert())
        .def("sparse", &EncodedColumns::sparse);
    py::class_<vw::LogReader>(module, "VwReader")
        .def(py::init<>())
        .def("read", &vw::LogReader::read)
        .def("line_number", &vw::LogReader::line_number)
        .def("finish", finish_log);
}

}  // namespace neuralbandit
