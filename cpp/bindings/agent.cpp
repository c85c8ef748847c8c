#include "bindings/agent.hpp"

#include <algorithm>

#include "bindings/module.hpp"
#include "neuralbandit/named/json.hpp"

NEURALBANDIT_BEGIN

namespace {

// In a visitor's call. A lull's lessons are spread over the calls that follow it.
constexpr int kLessonsPerCall = 32;
constexpr std::size_t kMaxParts = 1000;

enum RowValue : std::uint8_t {
    kNumberAt,
    kTimeAt,
    kExpiredThroughAt,
    kReleasedAt,
    kIdAt,
    kArmAt,
    kProbabilityAt,
    kContextAt,
    kDefaultRewardAt,
    kMemoAt,
    kRandomStateAt,
    kPositionAt,
    kFlagsAt,
    kOfferAt,
    kArmsAsOfAt,
};

py::object interned(const char* text) {
    return py::reinterpret_steal<py::object>(PyUnicode_InternFromString(text));
}

py::str overlay_ids(const Visit& visit) {
    std::string json;
    for (const DescriptionPointer& overlay : visit.overlays) {
        json += json.empty() ? '[' : ',';
        append_json(json, overlay ? overlay->id : 0);
    }
    return json.empty() ? json : json + ']';
}

}  // namespace

AgentEngine::AgentEngine(const py::object& named, const HashKey& key, std::uint64_t session,
                         std::uint64_t salt, bool keeps_history, const py::type& choice_type)
    : owner_(named),
      named_(named.cast<NamedEngine*>()),
      ledger_(named_->named, keeps_history),
      chooser_(ledger_, salt),
      ids_(key, session),
      choice_type_(choice_type),
      choice_fields_{interned("id"), interned("arm"), interned("probability"), interned("position"),
                     interned("held_out")},
      n_served_(static_cast<std::int64_t>(salt >> 17U)) {}

void AgentEngine::replace_policy(const py::object& named) {
    named_ = named.cast<NamedEngine*>();
    ledger_.replace_policy(named_->named);
    owner_ = named;
}

void AgentEngine::draft(Visit& visit, double time, bool is_snapshot) {
    const FlushDenormals flush;
    has_advanced_ = false;
    chooser_.resolve(visit);
    has_advanced_ = true;
    if (!is_snapshot) ledger_.advance(time, kLessonsPerCall);
    generator_before_ = generator();
    const std::int64_t number = 1 + (is_snapshot ? n_served_ : ledger_.progress.number);
    chooser_.choose(visit, number, is_snapshot ? n_served_ : ledger_.counts.decisions, drafts_);
    if (is_snapshot) n_served_ += static_cast<std::int64_t>(drafts_.size());
    for (Draft& draft : drafts_) {
        draft.record.time = time;
        draft.record.id = ids_.issue(draft.record.number);
    }
}

py::list AgentEngine::choose(Visit& visit, double time) {
    draft(visit, time, false);
    return commit_choice(visit, 0, false);
}

py::tuple AgentEngine::propose_choice(Visit& visit, double time, std::uint64_t period,
                                      bool is_snapshot) {
    draft(visit, time, is_snapshot);
    const Page& page = *drafts_.front().record.page;
    const Progress& progress = ledger_.progress;
    py::list rows;
    for (const auto& [record, description_id, overlay_id] : drafts_) {
        const bool is_first = record.position == 0;
        rows.append(py::make_tuple(
            record.number, time, progress.expired_through, progress.released, text_of(record.id),
            name_object(record.name), record.probability,
            std::string_view(is_first ? page.context.json : std::string_view()),
            record.default_reward, py::bytearray(record.memo), generator(), record.position,
            record.flags, page.lineup ? page.lineup->id : 0, is_snapshot ? record.arms_as_of : -1,
            description_id, overlay_id, page.visitor));
    }
    if (!page.lineup || page.lineup->stored_in == period)
        return py::make_tuple(rows, py::tuple(), py::none());
    py::list descriptions;
    for (const DescriptionPointer& overlay : visit.overlays) {
        if (overlay && overlay->stored_in != period)
            descriptions.append(py::make_tuple(overlay->id, *overlay->json));
    }
    return py::make_tuple(rows, descriptions,
                          py::make_tuple(page.lineup->id, page.lineup->names, overlay_ids(visit)));
}

py::list AgentEngine::commit_choice(const Visit& visit, std::uint64_t period, bool is_snapshot) {
    const Page& page = *drafts_.at(0).record.page;
    if (page.lineup && period != 0) {
        page.lineup->stored_in = period;
        for (const DescriptionPointer& overlay : visit.overlays) {
            if (overlay) overlay->stored_in = period;
        }
    }
    py::list made = choices();
    for (Draft& draft : drafts_) {
        if (!is_snapshot) ledger_.add_decision(std::move(draft.record));
    }
    drafts_.clear();
    report_refusal();
    return made;
}

void AgentEngine::retract_choice() { set_generator(generator_before_); }

void AgentEngine::renumber_choice(std::int64_t number) {
    for (Draft& draft : drafts_) draft.record.id = ids_.issue(number++);
}

py::list AgentEngine::choices() const {
    // A frozen dataclass takes longer to build in Python than the rest of a decision.
    auto* type = reinterpret_cast<PyTypeObject*>(choice_type_.ptr());
    py::list choices(drafts_.size());
    for (const Draft& draft : drafts_) {
        const Record& record = draft.record;
        const std::array<py::object, 5> values{
            py::str(record.id.data(), record.id.size()), name_object(record.name),
            py::float_(record.probability), py::int_(record.position),
            py::bool_((record.flags & kHeldOut) != 0)};
        PyObject* choice = type->tp_alloc(type, 0);
        if (choice == nullptr) throw py::error_already_set();
        PyList_SET_ITEM(choices.ptr(), record.position, choice);
        for (std::size_t i = 0; i < values.size(); ++i) {
            if (PyObject_GenericSetAttr(choice, choice_fields_[i].ptr(), values[i].ptr()) != 0)
                throw py::error_already_set();
        }
    }
    return choices;
}

Record* AgentEngine::rewardable(std::string_view id, const std::string& part, double time) {
    Record* record = ledger_.backlog.find(Ids::number_in(id));
    if (record == nullptr || record->is_settled || text_of(record->id) != id ||
        ledger_.is_overdue(*record, time)) {
        return nullptr;
    }
    const auto is_same = [&](const auto& known) { return known.first == part; };
    if (std::any_of(record->parts.begin(), record->parts.end(), is_same)) return nullptr;
    if (!part.empty() && record->parts.size() == kMaxParts)
        reject("a reward can have at most 1,000 parts");
    return record;
}

bool AgentEngine::reward(std::string_view id, double value, const std::string& part, double time) {
    const Record* record = rewardable(id, part, time);
    if (record == nullptr) return false;
    const std::int64_t number = record->number;
    {
        const FlushDenormals flush;
        ledger_.advance(time, kLessonsPerCall);
    }
    commit_reward(number, value, part);
    return true;
}

py::object AgentEngine::propose_reward(std::string_view id, double value, const std::string& part,
                                       double time, std::int64_t number) {
    const Record* record = number == 0 ? rewardable(id, part, time) : ledger_.backlog.find(number);
    if (record == nullptr || record->is_settled) return py::none();
    const double total = ledger_.total_with(*record, part, value);
    const std::int64_t decision = record->number;
    {
        const FlushDenormals flush;
        ledger_.advance(time, number == 0 ? kLessonsPerCall : 0);
    }
    const Progress& progress = ledger_.progress;
    return py::make_tuple(progress.number + 1, time, progress.expired_through, progress.released,
                          decision, total, value);
}

void AgentEngine::commit_reward(std::int64_t number, double value, const std::string& part) {
    Record* record = ledger_.backlog.find(number);
    if (record == nullptr || record->is_settled || !std::isfinite(value))
        reject("decision ", number, " cannot take this reward");
    {
        const FlushDenormals flush;
        part.empty() ? ledger_.add_reward(*record, value) : ledger_.add_part(*record, part, value);
    }
    report_refusal();
}

py::dict AgentEngine::scores(const Visit& visit) {
    std::vector<double> values;
    {
        const FlushDenormals flush;
        chooser_.resolve(visit);
        chooser_.scores(visit, values);
    }
    return by_name(visit, values, {});
}

py::dict AgentEngine::probabilities(const Visit& visit, bool is_snapshot) {
    std::vector<double> values;
    {
        const FlushDenormals flush;
        chooser_.resolve(visit);
        chooser_.probabilities(visit, is_snapshot ? n_served_ : ledger_.counts.decisions, values);
    }
    py::dict all;
    if (visit.offers != Visit::Offers::kCandidates) {
        for (const NamedArm* arm : ledger_.named().arms()) all[name_object(arm->name)] = 0.0;
    }
    return by_name(visit, values, all);
}

py::dict AgentEngine::by_name(const Visit& visit, const std::vector<double>& values,
                              py::dict into) const {
    for (int place = 0; place < chooser_.n_offered(); ++place)
        into[name_object(chooser_.name_at(visit, place))] = values[place];
    return into;
}

Record AgentEngine::record_of(const py::tuple& row, py::handle context, py::handle description,
                              py::handle overlay) {
    Record record;
    record.number = row[kNumberAt].cast<std::int64_t>();
    record.time = row[kTimeAt].cast<double>();
    const auto id = row[kIdAt].cast<std::string>();
    record.name = read_name(row[kArmAt]);
    record.probability = row[kProbabilityAt].cast<double>();
    record.default_reward = row[kDefaultRewardAt].cast<double>();
    record.memo = row[kMemoAt].cast<std::string>();
    record.position = row[kPositionAt].cast<int>();
    record.flags = row[kFlagsAt].cast<std::uint8_t>();
    const auto as_of = row[kArmsAsOfAt].cast<std::int64_t>();
    record.arms_as_of = as_of < 0 ? record.number - 1 : as_of;
    if (id.size() != record.id.size() || !(record.probability > 0 && record.probability <= 1) ||
        !std::isfinite(record.time) || !std::isfinite(record.default_reward)) {
        reject("its id, time, probability or default reward is not one that an agent writes");
    }
    std::copy(id.begin(), id.end(), record.id.begin());

    Reader& reader = named_->reader;
    if (!context.is_none() || !replayed_page_) replayed_page_ = std::make_shared<Page>();
    if (!context.is_none()) reader.read_context(context, replayed_page_->context, false);
    replayed_page_->context.json = std::string();  // the store has it
    record.page = replayed_page_;

    const NamedPolicy& named = ledger_.named();
    NamedArm as_it_was{record.name, kNoArm, reader.read_description(description)};
    const bool is_arm = (record.flags & kCandidate) == 0;
    if (const NamedArm* arm = is_arm ? named.find(record.name) : nullptr) record.arm = arm->index;
    record.shown = named
                       .option(is_arm ? &as_it_was : nullptr,
                               (record.flags & kNameless) != 0 ? Name() : record.name,
                               reader.read_description(overlay))
                       .description;
    return record;
}

void AgentEngine::replay_decision(const py::tuple& row, py::handle context, py::handle description,
                                  py::handle overlay) {
    Record record = record_of(row, context, description, overlay);
    // A worker may have chosen an arm that has just been removed.
    if (row[kArmsAsOfAt].cast<std::int64_t>() < 0 && (record.flags & kCandidate) == 0)
        require_arm(ledger_.named(), record.name);
    if (record.position == 0) {
        advance_as_recorded(record.time, row[kExpiredThroughAt].cast<std::int64_t>(),
                            row[kReleasedAt].cast<std::int64_t>());
    }
    ledger_.add_decision(std::move(record));
    set_generator(row[kRandomStateAt].cast<std::int64_t>());
}

void AgentEngine::complete_held(const py::tuple& row, py::handle context, py::handle description,
                                py::handle overlay) {
    Record record = record_of(row, context, description, overlay);
    Record* held = ledger_.backlog.find(record.number);
    if (held == nullptr) return;
    record.start = held->start;
    record.reward = held->reward;
    record.is_settled = held->is_settled;
    record.place = held->place;
    record.flags |= held->flags;
    record.parts = std::move(held->parts);
    *held = std::move(record);
}

void AgentEngine::advance(double time, int max_lessons, std::int64_t through) {
    if (max_lessons <= kLessonsPerCall) {
        const FlushDenormals flush;  // getting the GIL back could take longer than this does
        ledger_.advance(time, max_lessons, through);
    } else {
        auto turn = named_->engine.take_turn();
        named_->engine.without_gil(turn, [&] { ledger_.advance(time, max_lessons, through); });
    }
    report_refusal();
}

void AgentEngine::advance_as_recorded(double time, std::int64_t expired_through,
                                      std::int64_t released) {
    if (!std::isfinite(time)) reject("its time is not a number");
    const FlushDenormals flush;
    ledger_.advance_as_recorded(time, expired_through, released);
}

std::int64_t AgentEngine::generator() const {
    const Random* random = ledger_.named().policy().choice_generator();
    return random != nullptr ? static_cast<std::int64_t>(random->state()) : 0;
}

void AgentEngine::set_generator(std::int64_t state) {
    Random* random = ledger_.named().policy().choice_generator();
    if (random != nullptr) random->set_state(static_cast<std::uint64_t>(state));
}

void AgentEngine::report_refusal() {
    if (ledger_.refusal.empty() || std::exchange(has_reported_refusal_, true)) return;
    py::module_::import("logging")
        .attr("getLogger")("neuralbandit")
        .attr("warning")("the agent's policy is refusing to learn: %s", ledger_.refusal);
}

void bind_agent(py::module_& module) {
    module.attr("LESSONS_A_CALL") = kLessonsPerCall;
    bind_visits(module);
    py::class_<AgentEngine> engine(module, "AgentEngine");
    engine
        .def(py::init<const py::object&, const HashKey&, std::uint64_t, std::uint64_t, bool,
                      const py::type&>())
        .def("replace_policy", &AgentEngine::replace_policy)
        .def("choose", &AgentEngine::choose)
        .def("reward", &AgentEngine::reward)
        .def("propose_choice", &AgentEngine::propose_choice)
        .def("commit_choice", &AgentEngine::commit_choice)
        .def("has_advanced", &AgentEngine::has_advanced)
        .def("retract_choice", &AgentEngine::retract_choice)
        .def("renumber_choice", &AgentEngine::renumber_choice)
        .def("propose_reward", &AgentEngine::propose_reward)
        .def("commit_reward", &AgentEngine::commit_reward)
        .def("scores", &AgentEngine::scores)
        .def("probabilities", &AgentEngine::probabilities)
        .def("replay_decision", &AgentEngine::replay_decision)
        .def("complete_held", &AgentEngine::complete_held)
        .def("advance", &AgentEngine::advance, py::arg("time"), py::arg("max_lessons"),
             py::arg("through") = kMaxCount)
        .def("advance_as_recorded", &AgentEngine::advance_as_recorded)
        .def("set_generator", &AgentEngine::set_generator);
    bind_capture(module, engine);
    bind_ledger(engine);
}

NEURALBANDIT_END
