// An agent's state, its rows and its history. The stub in _core says what each method is for.
#include "bindings/agent.hpp"

#include <pybind11/functional.h>

#include "bindings/module.hpp"
#include "neuralbandit/agent/worker.hpp"

namespace neuralbandit {

namespace {

using namespace py::literals;
using Numbers = std::vector<std::int64_t>;

constexpr std::size_t kRowsAtOnce = 4000;

template <typename Row>
py::list column_names() {
    py::list names;
    Row().each([&](const char* name, auto&&... /*rest*/) { names.append(name); });
    return names;
}

template <typename Row>
py::list stored(Row& row, bool has_json_names) {
    py::list values = values_of(row, has_json_names);
    values.append(checksum_of(row));
    return values;
}

template <typename Row, typename Visit>
void each_stored(const py::list& rows, const char* table, bool has_json_names, const Visit& visit) {
    for (const py::handle values : rows) {
        std::optional<Row> row;
        try {
            row = row_of<Row>(values, has_json_names);
            const auto checksum = values[py::int_(-1)].cast<std::int64_t>();
            if (checksum != 0 && checksum != checksum_of(*row)) row.reset();
        } catch (const std::exception&) {
            row.reset();
        }
        if (!row) {
            reject("row ", std::string(py::repr(values[py::int_(0)])), " of ", table,
                   " is damaged, or has been altered");
        }
        visit(*row);
    }
}

// Visits the rows of the table of this name.
template <typename Visit>
void each_of_table(const std::string& table, const py::list& rows, bool json, const Visit& visit) {
    const char* name = table.c_str();
    if (table == "decisions") each_stored<DecisionRow>(rows, name, json, visit);
    if (table == "events") each_stored<EventRow>(rows, name, json, visit);
    if (table == "marks") each_stored<MarkRow>(rows, name, json, visit);
    if (table == "versions") each_stored<ArmVersion>(rows, name, json, visit);
    if (table == "texts") each_stored<TextRow>(rows, name, json, visit);
}

py::list take_rows(AgentEngine& self, bool has_json_names) {
    self.record_progress();
    Outbox& outbox = self.outbox;
    py::list tables;
    const auto take = [&](const char* table, auto& rows, const auto& row_in) {
        if (rows.empty()) return;
        py::list taken;
        for (std::size_t i = 0; i < kRowsAtOnce && !rows.empty(); ++i, rows.erase(rows.begin()))
            taken.append(stored(row_in(*rows.begin()), has_json_names));
        tables.append(py::make_tuple(table, taken));
    };
    const auto itself = [](auto& row) -> auto& { return row; };
    take("texts", outbox.texts, [](auto& entry) -> TextRow& { return entry.second; });
    take("decisions", outbox.decisions, itself);
    take("events", outbox.events, itself);
    take("marks", outbox.marks, itself);
    take("versions", outbox.versions, itself);
    return tables;
}

py::dict status(const AgentEngine& agent) {
    return py::dict(
        "number"_a = agent.progress.number, "time"_a = agent.progress.time,
        "updates"_a = agent.progress.updates, "oldest_held"_a = agent.oldest_held(),
        "unrestored"_a = agent.first_unrestored(), "has_open"_a = agent.open.oldest() != nullptr,
        "awaits_flush"_a = agent.open.has_batch() || agent.teacher.awaits_flush(),
        "arms_edition"_a = agent.roster.edition(), "n_changes"_a = agent.teacher.changes.count({}),
        "refusal"_a = agent.teacher.refusal);
}

py::dict tally_of(const Tally& tally) {
    return py::dict("decisions"_a = tally.decisions, "rewarded"_a = tally.rewarded,
                    "expired"_a = tally.expired, "total_reward"_a = tally.total_reward,
                    "pending"_a = tally.decisions - tally.rewarded - tally.expired);
}

py::dict stats_of(Budgets budgets, std::optional<double> time) {
    if (time) budgets.advance(*time);
    py::dict all;
    for (const auto& [name, budget] : budgets.by_name) {
        const auto& [costs, limit, every] = budget.terms();
        py::dict named_costs;
        for (const auto& [arm, cost] : costs) named_costs[name_object(arm)] = cost;
        const Spending& it = budget.spending();
        all[py::str(name)] =
            py::dict("spent"_a = it.spent, "price"_a = budgets.price(budget), "limit"_a = limit,
                     "every"_a = every, "costs"_a = named_costs, "held_out"_a = it.held_out,
                     "forced"_a = it.forced, "exempt"_a = it.exempt);
    }
    return all;
}

py::dict stats(const AgentEngine& agent, std::optional<double> time) {
    const NamedPolicy& named = agent.named();
    py::dict arms;
    for (const NamedArm* arm : named.arms()) {
        const ArmState& state = agent.roster[arm->index];
        if (state.is_in_service()) arms[name_object(arm->name)] = tally_of(state);
    }
    const ChangeLog& log = agent.teacher.changes;
    const auto latest = agent.is_snapshot ? log.noted() : log.changes(named);
    py::list changes;
    for (const auto& one : latest)
        changes.append(py::make_tuple(one.round, name_object(one.arm), one.time));
    const Counts& counts = agent.counts;
    return py::dict("repeated"_a = counts.repeated, "late"_a = counts.late,
                    "learnt"_a = counts.learnt, "dropped"_a = counts.dropped,
                    "clipped"_a = counts.clipped, "held_out"_a = counts.held_out,
                    "unrecorded"_a = counts.unrecorded, "skipped"_a = counts.skipped,
                    "rejected"_a = counts.rejected, "arms"_a = arms, "changes"_a = changes,
                    "n_changes"_a = log.count(latest), "budgets"_a = stats_of(agent.budgets, time),
                    "sharing"_a = named.vocabulary(Space::kContext).n_sharing() +
                                  named.vocabulary(Space::kDescription).n_sharing(),
                    **tally_of(counts));
}

// Fresh memory costs many times what copying does, so it is made ready while nobody waits.
struct Buffer {
    explicit Buffer(std::size_t size) {
        std::unique_lock<std::mutex> no_lock;
        with_gil_released(no_lock, [&] { bytes.resize(size); });
    }

    std::string bytes;
};

py::tuple capture(AgentEngine& self, const py::object& buffer, bool snapshot, bool with_policy) {
    std::string& bytes = buffer.cast<Buffer&>().bytes;
    std::array<std::size_t, 2> ends{};
    self.without_gil([&] {
        Archive archive = Archive::for_saving(snapshot);
        archive.bytes().swap(bytes);
        archive.bytes().clear();
        if (with_policy) self.named().policy().transfer(archive);
        ends[0] = archive.bytes().size();
        if (with_policy) self.named().transfer(archive);
        ends[1] = archive.bytes().size();
        self.transfer(archive);
        archive.bytes().swap(bytes);
    });
    const Array<std::uint8_t> view(static_cast<py::ssize_t>(bytes.size()),
                                   reinterpret_cast<const std::uint8_t*>(bytes.data()), buffer);
    return py::make_tuple(self.named().policy().n_arms(), view, ends[0], ends[1]);
}

void bind_state(py::module_& module) {
    py::class_<Buffer>(module, "Buffer").def(py::init<std::size_t>());
    py::class_<Unreleased>(module, "Unreleased");  // NOLINT(bugprone-unused-raii)
    py::class_<AgentEngine>(module, "AgentEngine")
        .def(py::init<const py::object&>())
        .def("load",
             [](AgentEngine& self, std::string_view bytes, bool snapshot) {
                 self.owner.cast<NamedEngine&>().engine.load(self,
                                                             Archive::for_loading(bytes, snapshot));
             })
        .def("adopt_header",
             [](AgentEngine& self, const Settings& settings, const py::dict& listed,
                std::vector<std::pair<std::int64_t, double>> former_holdouts) {
                 std::map<Name, std::int64_t> names;
                 for (const auto& [name, id] : listed)
                     names[read_name(name)] = id.cast<std::int64_t>();
                 self.roster.set_ever_listed(std::move(names));
                 self.configure(settings);
                 self.former_holdouts = std::move(former_holdouts);
             })
        .def("capture", capture)
        .def("replace_policy",
             [](AgentEngine& self, const py::object& named) {
                 self.replace_policy(named.cast<NamedEngine&>().named);
                 self.owner = named;
             })
        .def("record_to",
             [](AgentEngine& self, const py::object& history, const HashKey& key, bool has_claims) {
                 self.history = history;
                 self.outbox.key = key;
                 self.outbox.has_claims = has_claims;
                 if (history.is_none()) return self.record_to(self.outbox);
                 self.record_to(history.cast<History&>());
             })
        .def("take_rows", take_rows)
        .def("take_spent_claims",
             [](AgentEngine& self) { return std::exchange(self.outbox.spent_claims, {}); })
        .def("status", status)
        .def("stats", stats)
        .def("settings", [](AgentEngine& self) { return self.settings; })
        .def("former_holdouts", [](AgentEngine& self) { return self.former_holdouts; })
        .def("unreleased", &Agent::unreleased)
        .def("held", &Agent::held)
        .def("claims",
             [](AgentEngine& self) {
                 py::list claims;
                 for (Claim& claim : open_claims(self)) claims.append(values_of(claim, false));
                 return claims;
             })
        .def("key_of_visitor",
             [](AgentEngine& self, std::string_view visitor) {
                 return key_of_visitor(visitor, self.named().hasher());
             })
        .def("is_behind", &Agent::is_behind)
        .def("overdue",
             [](AgentEngine& self, double time, std::size_t limit) {
                 const Numbers numbers = self.overdue(time, limit);
                 return std::pair(numbers, claims_of(numbers, self));
             })
        .def("advance",
             [](AgentEngine& self, double time, const Numbers& closing, int effort) {
                 self.without_gil([&] { self.advance(time, closing, effort); });
             })
        .def("exclude",
             [](AgentEngine& self, const Numbers& numbers, bool erases, std::int64_t before) {
                 self.without_gil([&] {
                     self.exclude(numbers, erases ? kErased : kForgotten);
                     if (before > 1) self.named().erase_rounds_before(before);
                 });
             })
        .def("begin_intake",
             [](AgentEngine& self, FindText find_text, double start, double end) {
                 self.intake.emplace(self, self.outbox, std::move(find_text));
                 self.intake->foresee_forgetting(start, end);
             })
        .def("read_rows",
             [](AgentEngine& self, const std::string& table, const py::list& rows, bool json) {
                 each_of_table(table, rows, json,
                               [&](const auto& row) { self.intake.value().read(row); });
             })
        .def("restore", [](AgentEngine& self) { self.intake.value().restore(); })
        .def("replay",
             [](AgentEngine& self) { self.without_gil([&] { self.intake.value().replay(); }); })
        .def("accept",
             [](AgentEngine& self, std::string_view messages, const std::vector<std::size_t>& sizes,
                double now) {
                 Intake& intake = self.intake.value();
                 for (const std::size_t size : sizes) {
                     intake.read_message(messages.substr(0, size), now);
                     messages = messages.substr(size);
                 }
                 self.without_gil([&] { intake.accept(now); });
             })
        .def("begin_vacancy", [](AgentEngine& self, double start,
                                 double end) { self.intake.value().begin_vacancy(start, end); })
        .def("end_vacancy",
             [](AgentEngine& self, double now) { self.intake.value().end_vacancy(now); });
}

template <typename T, typename Value>
Array<T> column(const std::vector<const Record*>& records, const Value& value_of) {
    Array<T> values(static_cast<py::ssize_t>(records.size()));
    T* next = values.mutable_data();
    for (const Record* record : records) *next++ = std::invoke(value_of, record);
    return values;
}

py::dict columns(const History& history, double since) {
    using One = const Record*;
    const std::vector<One> records = history.since(since);
    Numbering names;
    Numbering visitors;
    py::list contexts;
    py::dict above;  // by row, for those after a ranking's first slot
    for (const One record : records) {
        py::list earlier;
        for (One slot = record; (slot = slot->extras().above.get()) != nullptr;)
            earlier.insert(0, name_object(slot->name()));
        if (!earlier.empty()) above[py::int_(contexts.size())] = earlier;
        contexts.append(record->context());
    }
    const auto visitor_of = [&](One one) {
        return one->visitor().empty() ? -1 : visitors.add(one->visitor()).first;
    };
    py::dict columns(
        "numbers"_a = column<std::int64_t>(records, &Record::number),
        "times"_a = column<double>(records, &Record::time),
        "windows"_a = column<double>(records, &Record::window),
        "rewards"_a = column<double>(records, &Record::reward),
        "probabilities"_a = column<double>(records, &Record::probability),
        "positions"_a = column<std::int64_t>(records, &Record::position),
        "flags"_a = column<std::int64_t>(records, &Record::flags),
        "arms_as_of"_a = column<std::int64_t>(records, &Record::arms_as_of),
        "offers"_a = column<std::int64_t>(
            records, [](One one) { return one->extras().offer ? one->extras().offer->id : 0; }),
        "arms"_a =
            column<std::int64_t>(records, [&](One one) { return names.add(one->name()).first; }),
        "visitors"_a = column<std::int64_t>(records, visitor_of), "contexts"_a = contexts,
        "above"_a = above);
    columns["names"] = names_in(names);
    return columns;
}

void bind_history(py::module_& module) {
    py::class_<History>(module, "History")
        .def(py::init())
        .def_readonly("pruned_through", &History::pruned_through)
        .def_readonly("has_overflowed", &History::has_overflowed)
        .def("read_rows",
             [](History& self, const std::string& table, const py::list& rows, bool json) {
                 each_of_table(table, rows, json, [&](const auto& row) { self.read(row); });
             })
        .def("__len__", [](const History& self) { return self.records.size(); })
        .def("keep_released", &History::keep_released)
        .def("columns", columns)
        .def("offers",
             [](History& self) {
                 py::list versions;
                 for (auto& version : self.versions) versions.append(values_of(version, false));
                 return py::make_tuple(versions, self.texts());
             })
        .def("first_since", &History::first_since)
        .def("find_visitor", &History::find_visitor)
        .def("erase", [](History& self, const Numbers& numbers) { self.erase(numbers); })
        .def("prune", &History::prune);
}

}  // namespace

void bind_agent(py::module_& module) {
    module.attr("COLUMNS") =
        py::dict("decisions"_a = column_names<DecisionRow>(), "events"_a = column_names<EventRow>(),
                 "marks"_a = column_names<MarkRow>(), "versions"_a = column_names<ArmVersion>(),
                 "texts"_a = column_names<TextRow>(), "claims"_a = column_names<Claim>());
    module.def("checked_rows", [](const std::string& table, const py::list& rows, bool from_json,
                                  bool to_json, bool erases) {
        py::list checked;
        each_of_table(table, rows, from_json, [&](auto& row) {
            if (erases) blank(row);
            checked.append(stored(row, to_json));
        });
        return checked;
    });
    bind_state(module);
    bind_history(module);
}

}  // namespace neuralbandit
