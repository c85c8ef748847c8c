// A named policy's rounds, one at a time, for callers that keep their own decisions.
#include <string>
#include <vector>

#include "bindings/module.hpp"
#include "bindings/named.hpp"
#include "neuralbandit/policies/memo.hpp"

namespace neuralbandit {

namespace {

// Other libraries report outcomes in order, or never. Any number has them learnt at once.
constexpr std::int64_t kNumber = 1;

// A context, and what is on offer: each is an arm's index, or a dict of features.
class Round {
public:
    Round(NamedEngine& self, py::handle context, const py::list& offer) : named_(self.named) {
        self.reader.read_context(context, context_, false);
        for (const py::handle one : offer) {
            const bool is_arm = py::isinstance<py::int_>(one);
            given_.push_back({is_arm ? one.cast<int>() : kNoArm,
                              is_arm ? nullptr : self.reader.read_description(one)});
        }
        if (given_.empty()) reject("the offer is empty, but at least one must be on offer");
    }

    const Features& context() const { return context_.features; }

    // A description is its own name, so one that recurs earns a reputation.
    std::vector<Option> options() const {
        std::vector<Option> options = given_;
        for (Option& option : options) {
            if (!option.description) continue;
            option =
                named_.option(nullptr, integer_name(option.description->id), option.description);
        }
        return options;
    }

private:
    const NamedPolicy& named_;
    Parsed context_;
    std::vector<Option> given_;
};

// The place in the offer, its probability and the memo.
py::tuple choose(NamedEngine& self, py::handle context, const py::list& offer) {
    const Round round(self, context, offer);
    const auto turn = self.engine.take_turn();
    Decision decision;
    {
        const FlushDenormals flush(self.engine.policy().is_native());
        self.named.rank(round.context(), round.options(), kNumber, 1, &decision);
    }
    std::string memo;
    pack_memo(decision, memo);
    return py::make_tuple(decision.candidate, decision.probability, py::bytes(memo));
}

std::vector<double> probabilities(NamedEngine& self, py::handle context, const py::list& offer) {
    const Round round(self, context, offer);
    const auto turn = self.engine.take_turn();
    const std::vector<Option> options = round.options();
    std::vector<double> chances(options.size());
    const FlushDenormals flush(self.engine.policy().is_native());
    self.named.probabilities(round.context(), options, chances.data());
    return chances;
}

void learn(NamedEngine& self, py::handle context, py::handle played, double probability,
           std::string_view memo, double reward) {
    const Round round(self, context, py::list(py::make_tuple(played)));
    const auto turn = self.engine.take_turn();
    const Option option = round.options().front();
    Decision decision;
    decision.arm = option.arm;
    decision.probability = probability;
    decision.number = kNumber;
    unpack_memo(memo, decision);
    const FlushDenormals flush(self.engine.policy().is_native());
    self.named.learn(round.context(), option.description ? &option.description->features : nullptr,
                     decision, {reward});
}

}  // namespace

void bind_adapters(py::module_& module) {
    module.def("named_choose", choose);
    module.def("named_probabilities", probabilities);
    module.def("named_learn", learn);
}

}  // namespace neuralbandit
