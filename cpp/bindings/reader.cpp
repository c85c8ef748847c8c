#include "bindings/reader.hpp"

#include <cmath>

#include "neuralbandit/policies/policy.hpp"

NEURALBANDIT_BEGIN

namespace {

constexpr Py_ssize_t kMaxNameLength = 10000;
constexpr std::size_t kRecentDescriptionBytes = std::size_t{16} << 20U;
constexpr std::size_t kMaxCandidatesLength = 256 * kMaxContextLength;  // bytes of JSON
constexpr const char* kDescription = "a description";

py::object from_names_py(const char* name) {
    return py::module_::import("neuralbandit._data.encoding.names").attr(name);
}

std::int64_t quick_hash(std::string_view text) {
    return static_cast<std::int64_t>(std::hash<std::string_view>()(text));
}

class HashingSink final : public FeatureSink {
public:
    HashingSink(const FeatureHasher& hasher, Parsed& parsed) : hasher_(hasher), parsed_(parsed) {}

private:
    void on_categories(std::string_view key, Span<std::string_view> values) override {
        const Key hashed = hasher_.key(key);
        for (const std::string_view value : values)
            parsed_.features.push_back(hasher_.category(hashed, value));
    }
    void on_number(std::string_view key, double value) override {
        parsed_.features.push_back(hasher_.number(hasher_.key(key), value));
    }
    void on_vector(std::string_view key, Span<double> values) override {
        const Key hashed = hasher_.key(key);
        parsed_.vectors.push_back({hashed.id(), values.size(), in_quotes(key)});
        for (int i = 0; i < values.size(); ++i) {
            if (!std::isnan(values[i]))
                parsed_.features.push_back(hasher_.element(hashed, i, values[i]));
        }
    }
    void on_date(std::string_view key, double seconds) override {
        hasher_.add_date(hasher_.key(key), seconds, parsed_.features);
    }
    void on_missing(std::string_view key) override {
        parsed_.missing_keys.push_back(hasher_.key(key).id());
    }

    const FeatureHasher& hasher_;
    Parsed& parsed_;
};

}  // namespace

Name read_name(py::handle name) {
    PyObject* object = name.ptr();
    if (PyUnicode_Check(object) && PyUnicode_GET_LENGTH(object) <= kMaxNameLength) {
        Py_ssize_t size = 0;
        if (const char* text = PyUnicode_AsUTF8AndSize(object, &size))
            return text_name({text, static_cast<std::size_t>(size)});
        PyErr_Clear();
    } else if (PyLong_CheckExact(object)) {
        int overflows = 0;
        const std::int64_t number = PyLong_AsLongLongAndOverflow(object, &overflows);
        if (overflows == 0) return integer_name(number);
    }
    return read_name(from_names_py("check_name")(name));
}

py::object name_object(const Name& name) {
    if (name.empty()) return py::none();
    if (is_integer(name)) return py::int_(integer_of(name));
    return from_utf8(text_of(name));
}

std::vector<Name> read_names(const char* what, py::handle names) {
    const bool is_plain = PyList_CheckExact(names.ptr()) || PyTuple_CheckExact(names.ptr());
    const auto listed = is_plain && py::len(names) <= kMaxArms
                            ? py::reinterpret_borrow<py::object>(names)
                            : from_names_py("listed_names")(what, names);
    std::vector<Name> read;
    read.reserve(py::len(listed));
    for (const py::handle name : listed) read.push_back(read_name(name));
    return read;
}

Reader::Reader(const FeatureHasher& hasher)
    : hasher_(hasher), descriptions_(kRecentDescriptionBytes) {}

void Reader::read_context(py::handle context, Parsed& parsed, bool is_limited) const {
    parsed.clear();
    if (PyDict_Check(context.ptr()))
        parsed.features.reserve(std::min<std::size_t>(PyDict_GET_SIZE(context.ptr()), 1000));
    // Taken, not borrowed: Python code may run during the walk, and come here again.
    static std::string spare;
    std::string json = std::move(spare);
    HashingSink sink(hasher_, parsed);
    DictWalker("a context", sink, json, is_limited).walk(context);
    parsed.json = json;  // of just the size, since it may be kept for long
    spare = std::move(json);
}

DescriptionPointer Reader::read_description(py::handle features) {
    Parsed parsed;
    HashingSink sink(hasher_, parsed);
    DictWalker walker(kDescription, sink, parsed.json);
    return read_description(features, walker, parsed);
}

DescriptionPointer Reader::read_description(py::handle features, DictWalker& walker,
                                            Parsed& parsed) {
    if (features.is_none()) return nullptr;
    const std::string_view fingerprint = fingerprint_.of(features);
    if (DescriptionPointer known = find(fingerprint)) return known;
    std::string text(fingerprint);  // before the walk, in which Python code may come here again
    parsed.clear();
    walker.walk(features);
    if (parsed.json == "{}") return nullptr;
    if (text.empty()) {
        if (DescriptionPointer known = find(parsed.json)) return known;
        text = parsed.json;
    }
    const std::int64_t id = quick_hash(text);
    Known known{id, std::move(text), describe(parsed, id_of(parsed.json, hasher_))};
    return descriptions_.keep(std::make_shared<Known>(std::move(known)))->description;
}

DescriptionPointer Reader::find(std::string_view text) {
    const auto known = descriptions_.find(quick_hash(text));
    return known && known->text == text ? known->description : nullptr;
}

void Reader::read_candidates(py::handle candidates, std::vector<Name>& names,
                             std::vector<DescriptionPointer>& descriptions) {
    const bool is_plain =
        PyDict_CheckExact(candidates.ptr()) || PyList_CheckExact(candidates.ptr());
    const auto listed = is_plain && py::len(candidates) <= kMaxArms
                            ? py::reinterpret_borrow<py::object>(candidates)
                            : from_names_py("listed_candidates")(candidates);
    if (py::len(listed) == 0) reject("candidates is empty, but at least one must be on offer");
    const bool are_named = PyDict_CheckExact(listed.ptr());
    Parsed parsed;
    HashingSink sink(hasher_, parsed);
    DictWalker walker(kDescription, sink, parsed.json);
    std::size_t length = 0;
    for (const py::handle item : listed) {
        names.push_back(are_named ? read_name(item) : Name());
        const auto features =
            are_named ? py::object(listed[item]) : py::reinterpret_borrow<py::object>(item);
        descriptions.push_back(read_description(features, walker, parsed));
        if (descriptions.back()) length += descriptions.back()->json->size();
        if (length > kMaxCandidatesLength)
            reject("the candidates of one request may take 256 MB as JSON, but these take more");
    }
}

NEURALBANDIT_END
