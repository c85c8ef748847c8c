// The methods of a policy. Each takes its own turn.
#include "bindings/engine.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <stdexcept>

#include "bindings/fast_method.hpp"
#include "bindings/module.hpp"
#include "neuralbandit/policies/candidate_table.hpp"
#include "neuralbandit/policies/memo.hpp"

namespace neuralbandit {

namespace {

// A matrix is scored in slices, so that Ctrl-C is noticed within about this time.
constexpr std::int64_t kSliceRows = 512;
constexpr std::chrono::milliseconds kScoringTime{50};

// The usual array is read as it is. Anything else goes through _base.contexts.
py::object as_contexts(py::handle x) {
    if (std::string_view(Py_TYPE(x.ptr())->tp_name) == "numpy.ndarray") {
        const py::dtype type = py::reinterpret_borrow<py::array>(x).dtype();
        if (layout_of(type)) return py::reinterpret_borrow<py::object>(x);
    }
    static py::handle convert;  // guarded by the GIL, and never released
    if (!convert) {
        const py::module_ contexts = py::module_::import("neuralbandit._base.contexts");
        convert = py::object(contexts.attr("as_contexts")).release();
    }
    return convert(x);
}

Context one_context(const Policy& policy, py::handle x, RowReader& reader) {
    const py::object converted = as_contexts(x);
    const Contexts contexts = view_contexts(converted);
    if (!contexts.single) {
        reject("expected one context, a 1-D array, but got a matrix of ", contexts.rows.count,
               " by ", contexts.rows.n_features);
    }
    policy.check_features(contexts.rows);
    return reader.read(contexts.rows, 0);
}

std::vector<int> checked_arms(const Policy& policy, py::handle arms) {
    const auto given = borrow<std::int64_t>(arms, -1);
    const std::int64_t* end = given.data() + given.size();
    std::for_each(given.data(), end, [&](std::int64_t arm) { policy.check_arm(arm); });
    return {given.data(), end};
}

// `available` is a set of arms, or None for all. The result may lie in `storage`.
Arms available_arms(const Policy& policy, py::handle available, std::vector<int>& storage) {
    if (available.is_none()) return policy.all_arms();
    storage = checked_arms(policy, available);
    if (storage.empty()) reject("available is empty, but at least one arm must be available");
    std::sort(storage.begin(), storage.end());
    storage.erase(std::unique(storage.begin(), storage.end()), storage.end());
    return storage;
}

// Candidates, with the copies that they point into. With a matrix of `descriptions`, `arms` names
// an arm for each row, or is None. Without one, it holds those available.
class Offered {
public:
    Offered(const Policy& policy, py::handle descriptions, py::handle arms) {
        if (descriptions.is_none()) {
            candidates_ = policy.plain_candidates(available_arms(policy, arms, arms_), storage_);
            return;
        }
        table_.read(view_contexts(descriptions).rows);
        if (!arms.is_none()) read_arms(policy, arms);
        for (int row = 0; row < table_.size(); ++row)
            storage_.push_back(table_.candidate(row, arms.is_none() ? kNoArm : arms_[row]));
        candidates_ = storage_;
    }

    Span<Candidate> candidates() const { return candidates_; }

private:
    void read_arms(const Policy& policy, py::handle arms) {
        std::vector<int> sorted = arms_ = checked_arms(policy, arms);
        if (static_cast<int>(arms_.size()) != table_.size()) {
            reject("arms must name one arm for each of the ", table_.size(),
                   " candidates, but names ", arms_.size());
        }
        std::sort(sorted.begin(), sorted.end());
        const auto twice = std::adjacent_find(sorted.begin(), sorted.end());
        if (twice != sorted.end()) reject("arms names arm ", *twice, " twice");
    }

    std::vector<int> arms_;
    CandidateTable table_;
    std::vector<Candidate> storage_;
    Span<Candidate> candidates_;
};

// Takes x and available. Returns the arm, the probability and the memo.
py::object choose_one(Engine& engine, PyObject* const* arguments) {
    const auto turn = engine.take_turn();
    Policy& policy = engine.policy();
    const Context context = one_context(policy, arguments[0], engine.reader);
    std::vector<int> arms;
    std::vector<Candidate> storage;
    const auto offered =
        policy.plain_candidates(available_arms(policy, arguments[1], arms), storage);
    Decision& decision = engine.decision;
    {
        const FlushDenormals flush(policy.is_native());
        policy.rank({context, offered}, 1, &decision);
    }
    pack_memo(decision, engine.memo);
    return py::make_tuple(decision.arm, decision.probability, py::bytes(engine.memo));
}

// For each slot: the candidate's row, its arm, the probability, the memo, and the indices and
// values of its description.
py::list rank_slots(Engine& engine, py::handle x, py::handle descriptions, py::handle arms,
                    int n_slots) {
    const auto turn = engine.take_turn();
    RowReader reader;
    const Context context = one_context(engine.policy(), x, reader);
    const Offered offered(engine.policy(), descriptions, arms);
    const Offer offer{context, offered.candidates()};
    std::vector<Decision> decisions(std::min(n_slots, offer.candidates.size()));
    {
        const FlushDenormals flush(engine.policy().is_native());
        engine.policy().rank(offer, static_cast<int>(decisions.size()), decisions.data());
    }
    py::list slots;
    for (const Decision& decision : decisions) {
        const Context& shown = offer.candidates[decision.candidate].description;
        pack_memo(decision, engine.memo);
        slots.append(py::make_tuple(decision.candidate, decision.arm, decision.probability,
                                    py::bytes(engine.memo),
                                    std::vector<int>(shown.indices, shown.indices + shown.size),
                                    std::vector<double>(shown.exact, shown.exact + shown.size)));
    }
    return slots;
}

// A _policies.decision.Slot may have been pickled and altered, so it is read as any row is.
Context read_slot(py::handle slot, Decision& decision, RowReader& reader) {
    std::vector<std::int64_t> indices;
    std::vector<double> values;
    std::tie(decision.position, decision.arm, indices, values) =
        slot.cast<std::tuple<int, int, std::vector<std::int64_t>, std::vector<double>>>();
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
    return reader.read(shown, 0);
}

// Takes x, the decision's arm, probability, memo and slot, and the reward.
py::object learn_one(Engine& engine, PyObject* const* arguments) {
    const auto argument = [&](int i) { return py::handle(arguments[i]); };
    const auto turn = engine.take_turn();
    const Context context = one_context(engine.policy(), argument(0), engine.reader);
    Decision& decision = engine.decision;
    RowReader description_reader;
    Context description;
    try {
        decision.arm = argument(1).cast<int>();
        decision.probability = argument(2).cast<double>();
        decision.position = 0;
        unpack_memo(py::bytes(py::reinterpret_borrow<py::object>(argument(3))), decision);
        if (!argument(4).is_none())
            description = read_slot(argument(4), decision, description_reader);
    } catch (const py::cast_error&) {
        throw py::type_error("the decision is damaged; pass what choose() returned, unchanged");
    }
    const FlushDenormals flush(engine.policy().is_native());
    engine.policy().learn(context, description, decision, {argument(5).cast<double>()});
    return py::none();
}

// Scores rows from `first` on until the time is up, and returns the first that is left.
template <typename Score>
std::int64_t score_slices(const Rows& rows, std::int64_t first, const Score& score) {
    const auto deadline = std::chrono::steady_clock::now() + kScoringTime;
    for (; first < rows.count && std::chrono::steady_clock::now() < deadline; first += kSliceRows) {
        const Rows slice = slice_of(rows, first, std::min(kSliceRows, rows.count - first));
        try {
            score(slice, first);
        } catch (const std::invalid_argument&) {
            // If a row is at fault, this names it by its number in the whole matrix.
            RowReader reader;
            for (std::int64_t row = 0; row < slice.count; ++row) reader.read(rows, first + row);
            throw;
        }
    }
    return first;
}

// Scores or probabilities: of each arm, for one context or a matrix of them.
Array<double> per_arm(Engine& engine, bool probabilities, py::handle x, py::handle available) {
    auto turn = engine.take_turn();
    Policy& policy = engine.policy();
    const py::object converted = as_contexts(x);
    const Contexts contexts = view_contexts(converted);
    policy.check_features(contexts.rows);
    std::vector<int> storage;
    const Arms arms = available_arms(policy, available, storage);
    std::vector<py::ssize_t> shape{contexts.rows.count, policy.n_arms()};
    Array<double> values(py::array::ShapeContainer(shape.begin() + contexts.single, shape.end()));
    const auto score = [&, data = values.mutable_data()](const Rows& rows, std::int64_t first) {
        double* out = data + first * policy.n_arms();
        probabilities ? policy.probabilities(rows, arms, out) : policy.scores(rows, out);
    };
    if (contexts.single) {
        const FlushDenormals flush(policy.is_native());
        score(contexts.rows, 0);
        return values;
    }
    for (std::int64_t next = 0; next < contexts.rows.count;) {
        engine.without_gil(turn, [&] { next = score_slices(contexts.rows, next, score); });
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
    return values;
}

// Or of each candidate, for one context.
Array<double> evaluate_offer(Engine& engine, bool probabilities, py::handle x,
                             py::handle descriptions, py::handle arms) {
    if (descriptions.is_none()) return per_arm(engine, probabilities, x, arms);
    const auto turn = engine.take_turn();
    Policy& policy = engine.policy();
    const Context context = one_context(policy, x, engine.reader);
    const Offered offered(policy, descriptions, arms);
    const Offer offer{context, offered.candidates()};
    Array<double> values(offer.candidates.size());
    double* out = values.mutable_data();
    const FlushDenormals flush(policy.is_native());
    probabilities ? policy.probabilities(offer, out) : policy.scores(offer, out);
    return values;
}

int count_arms(Engine& engine) {
    const auto turn = engine.take_turn();
    return engine.policy().n_arms();
}

int add_plain_arm(Engine& engine) {
    const auto turn = engine.take_turn();
    // The call that is under way has sized its arrays for the arms that there were.
    if (engine.is_reentered())
        reject("add_arm() cannot be called from within one of the policy's calls");
    const FlushDenormals flush(engine.policy().is_native());
    return engine.policy().add_arm();
}

void reset_plain_arm(Engine& engine, int arm) {
    const auto turn = engine.take_turn();
    const FlushDenormals flush(engine.policy().is_native());
    engine.policy().reset_arm(arm);
}

Array<double> inspect_policy(Engine& engine, std::string_view name) {
    const auto turn = engine.take_turn();
    const std::vector<double> values = engine.policy().inspect(name);
    return Array<double>(static_cast<py::ssize_t>(values.size()), values.data());
}

py::tuple write_policy(Engine& engine, bool snapshot) {
    const auto turn = engine.take_turn();
    Archive archive = Archive::for_saving(snapshot ? Extent::kSnapshot : Extent::kWhole);
    engine.policy().transfer(archive);
    return py::make_tuple(engine.policy().n_arms(), py::bytes(archive.bytes()));
}

void read_policy(Engine& engine, const py::buffer& state, double memory_limit, bool snapshot,
                 bool has_sections) {
    auto turn = engine.take_turn();
    const py::buffer_info bytes = state.request();
    Archive archive = Archive::for_loading(
        {static_cast<const char*>(bytes.ptr), static_cast<std::size_t>(bytes.size)},
        snapshot ? Extent::kSnapshot : Extent::kWhole, has_sections);
    engine.without_gil(turn, [&] { engine.policy().transfer(archive); });
    archive.require_end();
    engine.policy().set_memory_limit(memory_limit);
}

}  // namespace

void bind_engine(py::module_& module) {
    py::class_<Engine> engine(module, "Engine");
    def_fast<choose_one, 2>(engine, "choose");
    def_fast<learn_one, 6>(engine, "learn");
    engine.def("rank", rank_slots)
        .def("evaluate", evaluate_offer)
        .def("n_arms", count_arms)
        .def("add_arm", add_plain_arm)
        .def("reset_arm", reset_plain_arm)
        .def("inspect", inspect_policy)
        .def("write", write_policy, py::arg("snapshot") = false)
        .def("read", read_policy);
}

}  // namespace neuralbandit
