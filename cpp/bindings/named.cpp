
#include "bindings/named.hpp"

#include "bindings/module.hpp"
#include "neuralbandit/policies/memo.hpp"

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

void add_arm(NamedEngine& self, py::handle name, py::handle features) {
    const Name checked = read_name(name);
    const DescriptionPointer description = self.reader.read_description(features, checked);
    self.engine.run([&] { self.named.add_arm(checked, description); });
}

void adopt_arm(NamedEngine& self, py::handle name, int index) {
    self.engine.run([&, checked = read_name(name)] { self.named.adopt_arm(checked, index); });
}

py::dict arms(NamedEngine& self) {
    const auto turn = self.engine.take_turn();
    py::dict arms;
    for (const NamedArm* arm : self.named.arms()) arms[name_object(arm->name)] = arm->index;
    return arms;
}

void load_names(NamedEngine& self, std::string_view state, bool snapshot) {
    self.engine.load(self.named, Archive::for_loading(state, snapshot));
    self.reader = Reader(self.named.hasher());
}

// The rest serves adapters, which keep their own decisions. Other libraries report outcomes in
// order, or never, and any number has them learnt at once.
constexpr std::int64_t kAnyNumber = 1;

// Does work(context, options). Each of `offer` is an arm's index, or a dict of features.
template <typename Work>
void with_round(NamedEngine& self, py::handle context, const py::list& offer, const Work& work) {
    Parsed parsed;
    self.reader.read_context(context, parsed, false);
    std::vector<Option> options;
    for (const py::handle one : offer) {
        const bool is_arm = py::isinstance<py::int_>(one);
        options.push_back({is_arm ? one.cast<int>() : kNoArm,
                           is_arm ? nullptr : self.reader.read_description(one)});
    }
    if (options.empty()) reject("the offer is empty, but at least one must be on offer");
    self.engine.run([&] {
        for (Option& option : options) {
            // A description is its own name, so one that recurs gets a weight of its own.
            const DescriptionPointer given = option.description;
            if (given) option = self.named.option(nullptr, integer_name(given->id), given);
        }
        work(parsed.features, options);
    });
}

// The place in the offer, its probability and the memo.
py::tuple named_choose(NamedEngine& self, py::handle context, const py::list& offer) {
    Decision decision;
    with_round(self, context, offer, [&](const Features& features, Span<Option> options) {
        self.named.rank(features, options, kAnyNumber, 1, &decision);
    });
    std::string memo;
    pack_memo(decision, memo);
    return py::make_tuple(decision.candidate, decision.probability, py::bytes(memo));
}

std::vector<double> named_probabilities(NamedEngine& self, py::handle context,
                                        const py::list& offer) {
    std::vector<double> chances;
    with_round(self, context, offer, [&](const Features& features, Span<Option> options) {
        chances.resize(options.size());
        self.named.probabilities(features, options, chances.data());
    });
    return chances;
}

void named_learn(NamedEngine& self, py::handle context, py::handle played, double probability,
                 std::string_view memo, double reward) {
    const py::list offer(py::make_tuple(played));
    with_round(self, context, offer, [&](const Features& features, Span<Option> options) {
        const DescriptionPointer& shown = options[0].description;
        Decision decision{options[0].arm, probability, {}};
        decision.number = kAnyNumber;
        unpack_memo(memo, decision);
        self.named.learn(features, shown ? &shown->features : nullptr, decision, {reward});
    });
}

}  // namespace

void bind_named(py::module_& module) {
    py::class_<NamedEngine>(module, "NamedEngine")
        .def(py::init(&make_growing))
        .def(py::init(&make_pinned))
        .def("pin_descriptions",
             [](NamedEngine& self, const Vocabulary& descriptions) {
                 self.engine.run([&] { self.named.pin_descriptions(descriptions); });
             })
        .def("takes_descriptions",
             [](const NamedEngine& self) { return self.named.policy().takes_descriptions(); })
        .def("takes_any_reward",
             [](const NamedEngine& self) { return self.named.policy().takes_any_reward(); })
        .def("set_reward_range",
             [](NamedEngine& self, Range range) {
                 self.engine.run([&] { self.named.set_reward_range({range.first, range.second}); });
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
                 return self.engine.run([&] { return self.named.vocabulary(Space::kContext); });
             })
        .def("write", [](NamedEngine& self,
                         bool snapshot) { return self.engine.save(self.named, snapshot); })
        .def("read", load_names);
    module.def("context_json", [](py::handle context) {
        Parsed parsed;
        Reader({0, false}).read_context(context, parsed);
        return parsed.json;
    });
    module.def("named_choose", named_choose);
    module.def("named_probabilities", named_probabilities);
    module.def("named_learn", named_learn);
}

}  // namespace neuralbandit
