#include "bindings/named.hpp"

#include "bindings/module.hpp"

namespace neuralbandit {

namespace {

using Range = std::pair<double, double>;

std::unique_ptr<NamedEngine> make_growing(const py::object& engine, std::uint64_t seed,
                                          Range range) {
    Vocabulary contexts({seed, false}, engine.cast<Engine&>().policy().n_features());
    return std::make_unique<NamedEngine>(engine, std::move(contexts),
                                         RewardRange{range.first, range.second});
}

std::unique_ptr<NamedEngine> make_pinned(const py::object& engine, Vocabulary contexts,
                                         Range range) {
    const RewardRange unit{range.first, range.second};
    auto self = std::make_unique<NamedEngine>(engine, std::move(contexts), unit);
    self->named.set_reward_unit(unit);
    return self;
}

void pin_descriptions(NamedEngine& self, Vocabulary descriptions) {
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
        .def("takes_any_reward",
             [](const NamedEngine& self) { return self.named.policy().takes_any_reward(); })
        .def("set_reward_range",
             [](NamedEngine& self, Range range) {
                 const auto turn = self.engine.take_turn();
                 self.named.set_reward_range({range.first, range.second});
             })
        .def("add_arm", add_arm)
        .def("adopt_arm", adopt_arm)
        .def("arms", arms)
        .def("reward_range",
             [](const NamedEngine& self) {
                 return Range{self.named.reward_range().low, self.named.reward_range().high};
             })
        .def("vocabulary",
             [](NamedEngine& self) {
                 const auto turn = self.engine.take_turn();
                 return self.named.vocabulary(Space::kContext);
             })
        .def("write", save_names)
        .def("read", load_names);
    module.def("context_json", [](py::handle context) {
        Parsed parsed;
        Reader({0, false}).read_context(context, parsed);
        return parsed.json;
    });
}

}  // namespace neuralbandit
