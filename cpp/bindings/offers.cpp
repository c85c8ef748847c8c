// A policy's calls that take candidates, or fill several slots.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "bindings/engine.hpp"
#include "bindings/module.hpp"
#include "neuralbandit/policies/candidate_table.hpp"
#include "neuralbandit/policies/memo.hpp"

NEURALBANDIT_BEGIN

namespace {

// An Offer, with the copies that it points into. `candidates` is a matrix and `arms` an array with
// an arm for each of its rows. Either may be None; without both, all arms are on offer.
class OfferFromPython {
public:
    OfferFromPython(const Policy& policy, py::handle x, py::handle candidates, py::handle arms)
        : context_(read_context(policy, x, reader_)) {
        std::vector<int> listed = list_arms(policy, arms);
        if (!candidates.is_none()) {
            table_.read(view_contexts(candidates).rows);
            if (arms.is_none()) listed.assign(table_.size(), kNoArm);
            if (static_cast<int>(listed.size()) != table_.size()) {
                reject("arms must name one arm for each of the ", table_.size(),
                       " candidates, but names ", listed.size());
            }
        } else if (arms.is_none()) {
            listed.assign(policy.all_arms().begin(), policy.all_arms().end());
        }
        if (listed.empty()) reject("the offer is empty, but at least one must be on offer");
        for (int i = 0; i < static_cast<int>(listed.size()); ++i) {
            offered_.push_back(candidates.is_none() ? Candidate{listed[i], {}, 0}
                                                    : table_.candidate(i, listed[i]));
        }
    }

    Offer view() const { return {context_, offered_}; }

private:
    static std::vector<int> list_arms(const Policy& policy, py::handle arms) {
        if (arms.is_none()) return {};
        const auto given = borrow<std::int64_t>(arms, -1);
        std::vector<int> listed;
        for (py::ssize_t i = 0; i < given.size(); ++i) {
            policy.check_arm(given.data()[i]);
            listed.push_back(static_cast<int>(given.data()[i]));
        }
        std::vector<int> sorted = listed;
        std::sort(sorted.begin(), sorted.end());
        const auto twice = std::adjacent_find(sorted.begin(), sorted.end());
        if (twice != sorted.end()) reject("arms names arm ", *twice, " twice");
        return listed;
    }

    RowReader reader_;
    Context context_;
    CandidateTable table_;
    std::vector<Candidate> offered_;
};

// For each slot: the candidate's row, its arm, the probability, the memo, and the indices and
// values of its description.
py::list rank(Engine& engine, py::handle x, py::handle candidates, py::handle arms, int n_slots) {
    const auto turn = engine.take_turn();
    const OfferFromPython request(engine.policy(), x, candidates, arms);
    const Offer offer = request.view();
    std::vector<Decision> decisions(std::min(n_slots, offer.candidates.size()));
    {
        const FlushDenormals flush(engine.policy().is_native());
        engine.policy().rank(offer, static_cast<int>(decisions.size()), decisions.data());
    }
    py::list slots;
    std::string memo;
    for (const Decision& decision : decisions) {
        const Context& shown = offer.candidates[decision.candidate].description;
        pack_memo(decision, memo);
        slots.append(py::make_tuple(decision.candidate, decision.arm, decision.probability,
                                    py::bytes(memo),
                                    std::vector<int>(shown.indices, shown.indices + shown.size),
                                    std::vector<double>(shown.exact, shown.exact + shown.size)));
    }
    return slots;
}

// Takes what rank() gave. It may have been pickled and altered since, so it is read as any row is.
void learn_slot(Engine& engine, py::handle x, double probability, std::string_view memo,
                int position, int arm, const std::vector<std::int64_t>& indices,
                const std::vector<double>& values, double reward) {
    const auto turn = engine.take_turn();
    if (indices.size() != values.size()) reject("the decision's description is damaged");
    const std::array<std::int64_t, 2> row_starts{0, static_cast<std::int64_t>(values.size())};
    Rows shown;
    shown.layout = Rows::Layout::kSparse;
    shown.count = 1;
    shown.n_features = kMaxDescriptionFeatures;
    shown.row_starts = row_starts.data();
    shown.columns = indices.data();
    shown.entries = values.data();
    shown.n_entries = row_starts[1];

    Decision decision;
    decision.arm = arm;
    decision.probability = probability;
    decision.position = position;
    unpack_memo(memo, decision);
    RowReader context_reader;
    RowReader description_reader;
    const FlushDenormals flush(engine.policy().is_native());
    engine.policy().learn(read_context(engine.policy(), x, context_reader),
                          description_reader.read(shown, 0), decision, {reward});
}

template <void (Policy::*kQuestion)(const Offer&, double*)>
Array<double> per_candidate(Engine& engine, py::handle x, py::handle candidates, py::handle arms) {
    const auto turn = engine.take_turn();
    const OfferFromPython request(engine.policy(), x, candidates, arms);
    Array<double> values(request.view().candidates.size());
    const FlushDenormals flush(engine.policy().is_native());
    (engine.policy().*kQuestion)(request.view(), values.mutable_data());
    return values;
}

// An agent's vocabulary does this by itself, so only the tests ask for it.
bool forget_feature(Engine& engine, bool of_descriptions, int index) {
    const auto turn = engine.take_turn();
    const int count = of_descriptions ? kMaxDescriptionFeatures : engine.policy().n_features();
    if (index < 0 || index >= count) reject("there is no feature ", index);
    const FlushDenormals flush(engine.policy().is_native());
    return engine.policy().forget_feature(of_descriptions ? Space::kDescription : Space::kContext,
                                          index);
}

}  // namespace

void bind_offers(py::module_& module) {
    module.def("forget_feature", forget_feature);
    module.def("rank", rank);
    module.def("learn_slot", learn_slot);
    module.def("candidate_scores", per_candidate<&Policy::scores>);
    module.def("candidate_probabilities", per_candidate<&Policy::probabilities>);
}

NEURALBANDIT_END
