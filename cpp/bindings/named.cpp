#include "bindings/named.hpp"

#include "bindings/module.hpp"

NEURALBANDIT_BEGIN

namespace {

using Range = std::pair<double, double>;

std::unique_ptr<NamedEngine> make_growing(const py::object& engine, std::uint64_t seed,
                                          Range range) {
    Vocabulary contexts(engine.cast<Engine&>().policy().n_features());
    return std::make_unique<NamedEngine>(engine, FeatureHasher(seed, false), std::move(contexts),
                                         RewardRange{range.first, range.second});
}

// `encoder` is what Encoder.to_data() returns.
Vocabulary pinned(const FeatureHasher& hasher, const py::dict& encoder, bool grows) {
    Vocabulary vocabulary(encoder["n_features"].cast<int>(), encoder["n_shared"].cast<int>(),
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

std::unique_ptr<NamedEngine> make_pinned(const py::object& engine, std::uint64_t seed, Range range,
                                         const py::dict& encoder, bool grows) {
    const FeatureHasher hasher(seed, true);
    return std::make_unique<NamedEngine>(engine, hasher, pinned(hasher, encoder, grows),
                                         RewardRange{range.first, range.second});
}

void pin_descriptions(NamedEngine& self, const py::dict& encoder) {
    Vocabulary descriptions = pinned(self.named.hasher(), encoder, false);
    const auto turn = self.engine.take_turn();
    self.named.pin_descriptions(std::move(descriptions));
}

void add_arm(NamedEngine& self, py::handle name, py::handle features) {
    const Name checked = read_name(name);
    DescriptionPointer description = self.reader.read_description(features, checked);
    const auto turn = self.engine.take_turn();
    self.named.add_arm(checked, std::move(description));
}

void adopt_arm(NamedEngine& self, py::handle name, int index) {
    const Name checked = read_name(name);
    const auto turn = self.engine.take_turn();
    self.named.adopt_arm(checked, index);
}

py::dict arms(NamedEngine& self) {
    const auto turn = self.engine.take_turn();
    py::dict arms;
    for (const NamedArm* arm : self.named.arms()) arms[name_object(arm->name)] = arm->index;
    return arms;
}

Array<double> dense_row(const Vocabulary& vocabulary, const Features& features) {
    ContextBuilder row;
    const Context sparse = vocabulary.encode(features, row);
    Array<double> dense(vocabulary.n_features());
    std::fill_n(dense.mutable_data(), dense.size(), 0.0);
    for (int i = 0; i < sparse.size; ++i) dense.mutable_data()[sparse.indices[i]] = sparse.exact[i];
    return dense;
}

Array<double> encode(NamedEngine& self, py::handle context) {
    Parsed parsed;
    self.reader.read_context(context, parsed, false);
    const auto turn = self.engine.take_turn();
    return dense_row(self.named.vocabulary(Space::kContext), parsed.features);
}

// An Encoder's positions, without a policy.
class FixedVocabulary {
public:
    explicit FixedVocabulary(const py::dict& encoder)
        : reader_(hasher_), vocabulary_(pinned(hasher_, encoder, false)) {}

    Array<double> encode(py::handle context) const {
        Parsed parsed;
        reader_.read_context(context, parsed, false);
        return dense_row(vocabulary_, parsed.features);
    }

private:
    FeatureHasher hasher_{0, true};
    Reader reader_;
    Vocabulary vocabulary_;
};

py::bytes save_names(NamedEngine& self, bool snapshot) {
    const auto turn = self.engine.take_turn();
    Archive archive = Archive::for_saving(snapshot ? Extent::kSnapshot : Extent::kWhole);
    self.named.transfer(archive);
    return archive.bytes();
}

void load_names(NamedEngine& self, std::string_view state, bool snapshot) {
    auto turn = self.engine.take_turn();
    self.engine.without_gil(turn, [&] {
        Archive archive =
            Archive::for_loading(state, snapshot ? Extent::kSnapshot : Extent::kWhole);
        self.named.transfer(archive);
        archive.require_end();
    });
    self.reader = Reader(self.named.hasher());
}

}  // namespace

void bind_named(py::module_& module) {
    py::class_<NamedEngine>(module, "NamedEngine")
        .def(py::init(&make_growing))
        .def(py::init(&make_pinned))
        .def("pin_descriptions", pin_descriptions)
        .def("takes_descriptions",
             [](const NamedEngine& self) { return self.named.policy().takes_descriptions(); })
        .def("add_arm", add_arm)
        .def("adopt_arm", adopt_arm)
        .def("arms", arms)
        .def("reward_range",
             [](const NamedEngine& self) {
                 return Range{self.named.reward_range().low, self.named.reward_range().high};
             })
        .def("encode", encode)
        .def("known_keys",
             [](NamedEngine& self) {
                 const auto turn = self.engine.take_turn();
                 return self.named.vocabulary(Space::kContext).keys();
             })
        .def("key_id",
             [](const NamedEngine& self, const py::str& key, bool is_number) {
                 const FeatureHasher& hasher = self.named.hasher();
                 const Utf8 text(key);
                 const Key hashed = hasher.key(text.view());
                 return is_number ? 2U * hasher.number(hashed, 0).key + 1 : 2 * hashed.id();
             })
        .def("write", save_names)
        .def("read", load_names);
    py::class_<FixedVocabulary>(module, "FixedVocabulary")
        .def(py::init<const py::dict&>())
        .def("encode", &FixedVocabulary::encode);
    module.def("context_json", [](py::handle context) {
        Parsed parsed;
        Reader({0, false}).read_context(context, parsed);
        return parsed.json;
    });
}

NEURALBANDIT_END
