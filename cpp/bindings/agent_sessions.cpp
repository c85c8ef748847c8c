// Calls on an agent: their arguments, which are read before any lock is taken, and their answers.
#include <algorithm>

#include "bindings/agent.hpp"
#include "bindings/fast_method.hpp"
#include "bindings/module.hpp"
#include "neuralbandit/agent/worker.hpp"

namespace neuralbandit {

namespace {

// Python holds a Visit in a capsule, which takes a tenth as long to make as an instance does.
Visit& visit_in(py::handle capsule) { return *capsule.cast<py::capsule>().get_pointer<Visit>(); }

// An `n_slots` of 0 is choose(), which takes one name for a baseline.
py::object read_visit(Reader& reader, PyObject* const* arguments) {
    const auto [context, available, candidates, slots, visitor, baseline] =
        std::array<py::handle, 6>{arguments[0], arguments[1], arguments[2],
                                  arguments[3], arguments[4], arguments[5]};
    const int n_slots = slots.cast<int>();
    auto* visit = new Visit;  // NOLINT(*owning-memory): the capsule's
    auto capsule = py::capsule(visit, nullptr, [](PyObject* owner) {
        delete static_cast<Visit*>(PyCapsule_GetPointer(owner, nullptr));
    });
    visit->n_slots = std::clamp(n_slots, 1, kMaxSlots);
    reader.read_context(context, visit->context);
    if (!candidates.is_none()) {
        if (!available.is_none()) reject("pass either available or candidates, not both");
        visit->offers = Visit::Offers::kCandidates;
        reader.read_candidates(candidates, visit->names, visit->overlays);
    } else if (!available.is_none()) {
        visit->offers = Visit::Offers::kSomeArms;
        visit->names = read_names("available", available);
    }
    if (!visitor.is_none()) visit->visitor = visitor.cast<std::string>();
    if (!baseline.is_none()) {
        visit->baseline =
            n_slots > 0 ? read_names("baseline", baseline) : std::vector{read_name(baseline)};
        if (visit->baseline.empty()) reject("baseline is empty; leave it out for a uniform choice");
    }
    visit->check();
    return std::move(capsule);
}

// A Session or a Worker as Python holds it.
struct SessionEngine {
    SessionEngine(const HashKey& key, std::uint64_t number, bool is_worker, py::type choice_type,
                  py::function is_old_id)
        : session(is_worker ? std::make_unique<Worker>(key, number)
                            : std::make_unique<Session>(key, number)),
          choice_type(std::move(choice_type)),
          is_old_id(std::move(is_old_id)) {
        for (const char* field : {"id", "arm", "probability", "position", "held_out"})
            fields.push_back(py::reinterpret_steal<py::object>(PyUnicode_InternFromString(field)));
    }

    Reader& reader() const { return engine->owner.cast<NamedEngine&>().reader; }
    Worker& worker() const { return dynamic_cast<Worker&>(*session); }

    std::unique_ptr<Session> session;
    py::object owner;
    AgentEngine* engine = nullptr;
    py::type choice_type;
    std::vector<py::object> fields;
    py::function is_old_id;
};

bool is_own_id(const SessionEngine& self, std::string_view id) {
    return self.session->has_issued(id) || self.is_old_id(id).cast<bool>();
}

// Of a reward: its id, value, part, time, visitor and arm.
Report read_report(const SessionEngine& self, py::handle call) {
    const auto [id, value, part, time, visitor, arm] =
        call.cast<std::tuple<std::string_view, double, std::string, std::optional<double>,
                             std::string, py::object>>();
    if (visitor.empty() && !is_own_id(self, id))
        reject("this agent never issued the id ", in_quotes(id));
    return {IdText::read(id), visitor, arm.is_none() ? Name() : read_name(arm), value, part, time};
}

// A row whose id is not the agent's, or that has no visitor, is left with neither.
ReportBatch read_reports(const SessionEngine& self, const Array<double>& values,
                         const py::object& ids, const py::object& visitors, const py::object& parts,
                         const py::object& times) {
    std::vector<Report> reports(values.size());
    const double* when = data_or_null<double>(times, values.size());
    for (std::size_t row = 0; row < reports.size(); ++row) {
        Report& report = reports[row];
        const auto label = [&](const py::object& column, const char* what) {
            return column.is_none() ? "" : read_label(column[py::int_(row)], row, what);
        };
        report.visitor = label(visitors, "visitors");
        report.value = values.data()[row];
        report.part = label(parts, "parts");
        if (when != nullptr) report.time = when[row];
        const std::string id = label(ids, "ids");
        if (!id.empty() && is_own_id(self, id)) report.id = IdText::read(id);
    }
    return {std::move(reports)};
}

py::object choice_of(const SessionEngine& self, const Record& record) {
    // A frozen dataclass takes longer to build in Python than the rest of a decision.
    auto* type = reinterpret_cast<PyTypeObject*>(self.choice_type.ptr());
    const std::array<py::object, 5> values{
        py::str(self.session->text_of(record.id).view()), name_object(record.name()),
        py::float_(record.probability), py::int_(record.position), py::bool_(record.has(kHeldOut))};
    auto choice = py::reinterpret_steal<py::object>(type->tp_alloc(type, 0));
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (!choice ||
            PyObject_GenericSetAttr(choice.ptr(), self.fields[i].ptr(), values[i].ptr()) != 0)
            throw py::error_already_set();
    }
    return choice;
}

py::object serve(SessionEngine& self, PyObject* const* arguments) {
    const py::handle call = arguments[0];
    const auto time = py::handle(arguments[1]).cast<double>();
    const FlushDenormals flush;
    if (PyTuple_CheckExact(call.ptr()))
        return py::bool_(self.session->reward(read_report(self, call), time) == Verdict::kCounted);
    py::list choices;
    for (const RecordPointer& record : self.session->choose(visit_in(call), time))
        choices.append(choice_of(self, *record));
    return std::move(choices);
}

py::tuple commit_batch(SessionEngine& self, double time) {
    std::vector<RecordPointer> records;
    self.engine->without_gil([&] { records = self.session->commit_batch(time); });
    const auto n_rows = static_cast<py::ssize_t>(records.size());
    Array<std::uint32_t> ids(n_rows * static_cast<py::ssize_t>(IdText::kSize));  // as NumPy's text
    Array<std::int64_t> arms(n_rows);
    Array<double> probabilities(n_rows);
    Array<bool> held_out(n_rows);
    Numbering names;
    for (py::ssize_t row = 0; row < n_rows; ++row) {
        const Record& record = *records[row];
        const IdText id = self.session->text_of(record.id);
        std::copy_n(id.view().begin(), IdText::kSize, ids.mutable_data() + row * IdText::kSize);
        arms.mutable_data()[row] = names.add(record.name()).first;
        probabilities.mutable_data()[row] = record.probability;
        held_out.mutable_data()[row] = record.has(kHeldOut);
    }
    return py::make_tuple(ids, names_in(names), arms, probabilities, held_out);
}

py::tuple forecast(SessionEngine& self, py::handle call, bool scores, bool probabilities,
                   bool intervals, double time) {
    const FlushDenormals flush;
    const Forecast values =
        self.session->forecast(visit_in(call), {scores, probabilities, intervals}, time);
    py::list names;
    for (const Name& name : values.names) names.append(name_object(name));
    return py::make_tuple(names, values.scores, values.probabilities, values.low, values.high);
}

bool declare(SessionEngine& self, const py::dict& arms, double time) {
    Listed list;
    for (const auto& [name, features] : arms) {
        list.names.push_back(read_name(name));
        list.descriptions.push_back(self.reader().read_description(features, list.names.back()));
    }
    return self.session->declare(std::move(list), time);
}

// Without costs, it removes the budget.
void change_budget(SessionEngine& self, const std::string& name, const py::dict& costs,
                   double limit, double every, double time) {
    const auto kind = costs.empty() ? Budgeted::Kind::kRemoved : Budgeted::Kind::kSet;
    Budgeted change{kind, name, {{}, limit, every}};
    for (const auto& [arm, cost] : costs) change.terms.costs[read_name(arm)] = cost.cast<double>();
    self.session->change_budget(std::move(change), time);
}

// The keys and the visitors whose claims these calls need. An integer is a key itself.
auto wanted_for(SessionEngine& self, const py::list& calls, double time) {
    Worker& worker = self.worker();
    Worker::Wanted wanted;
    for (const py::handle call : calls) {
        if (py::isinstance<py::capsule>(call)) {
            worker.want(visit_in(call), wanted);
        } else if (py::isinstance<py::tuple>(call)) {
            worker.want(IdText::read(call[py::int_(0)].cast<std::string>()),
                        call[py::int_(4)].cast<std::string>(), wanted);
        } else if (py::isinstance<ContextBatch>(call)) {
            worker.want(call.cast<const ContextBatch&>(), wanted);
        } else if (py::isinstance<py::int_>(call)) {
            wanted.keys.push_back(call.cast<std::int64_t>());
        } else {
            for (const Report& one : call.cast<const ReportBatch&>().reports)
                worker.want(one.id, one.visitor, wanted);
        }
    }
    worker.want_funds(time, wanted);
    return std::pair(wanted.keys, wanted.visitors);
}

void bind_worker(py::class_<SessionEngine>& session) {
    session.def("wanted", wanted_for)
        .def("begin_post",
             [](SessionEngine& self, const py::list& rows, double skew) {
                 std::vector<Claim> claims;
                 for (const py::handle row : rows) claims.push_back(row_of<Claim>(row, false));
                 self.worker().begin(claims);
                 self.session->skew = skew;
             })
        .def("finish_post",
             [](SessionEngine& self) {
                 Post post = self.worker().finish();
                 py::list messages;
                 py::list claims;
                 for (const std::string& message : post.messages)
                     messages.append(py::bytearray(message));
                 for (Claim& claim : post.claims) claims.append(values_of(claim, false));
                 return py::make_tuple(messages, post.replaced_keys, post.replaced_versions, claims,
                                       post.version);
             })
        .def("note_arm",
             [](SessionEngine& self, py::handle name, bool is_there) {
                 if (name.is_none()) return self.worker().own_arm_changes.clear();
                 self.worker().note_arm(read_name(name), is_there);
             })
        .def("set_outage",
             [](SessionEngine& self, bool is_down) {
                 is_down ? self.worker().begin_outage() : self.worker().end_outage();
             })
        .def("confirm_post", [](SessionEngine& self) { self.worker().confirm(); })
        .def("resend_texts", [](SessionEngine& self) { self.worker().resend_texts(); })
        .def("report_outage", [](SessionEngine& self, double start,
                                 double end) { self.worker().report_outage(start, end); })
        .def("n_unrecorded", [](SessionEngine& self) { return self.worker().n_unrecorded(); });
}

}  // namespace

void bind_sessions(py::module_& module) {
    module.attr("ARMS_KEY") = Worker::kArmsKey;
    const py::class_<ReportBatch> reports(module, "ReportBatch");
    py::class_<Reader> reader(module, "Reader");
    reader.def(py::init([](const NamedEngine& named) { return Reader(named.named.hasher()); }));
    def_fast<read_visit, 6>(reader, "visit");
    py::class_<SessionEngine> session(module, "Session");
    session.def(py::init<const HashKey&, std::uint64_t, bool, py::type, py::function>())
        .def("attach",
             [](SessionEngine& self, const py::object& engine) {
                 self.engine = engine.cast<AgentEngine*>();
                 self.session->attach(*self.engine);
                 self.owner = engine;
             })
        .def("forecast", forecast)
        .def("arms",
             [](SessionEngine& self) {
                 py::list names;
                 for (const NamedArm* arm : self.session->chooser.arms())
                     names.append(name_object(arm->name));
                 return names;
             })
        .def("begin_batch",
             [](SessionEngine& self, const ContextBatch& rows, py::handle call, double time) {
                 Visit& offer = visit_in(call);
                 self.engine->without_gil([&] { self.session->begin_batch(rows, offer, time); });
             })
        .def("draft_rows",
             [](SessionEngine& self, const ContextBatch& rows, std::size_t start, std::size_t stop,
                py::handle call, double time) {
                 Visit& offer = visit_in(call);
                 self.engine->without_gil(
                     [&] { self.session->draft_rows(rows, start, stop, offer, time); });
             })
        .def("commit_batch", commit_batch)
        .def("abandon_batch", [](SessionEngine& self) { self.session->abandon_batch(); })
        .def("read_reports", read_reports)
        .def("reward_many",
             [](SessionEngine& self, const ReportBatch& batch, double time) {
                 std::vector<Verdict> verdicts;
                 self.engine->without_gil(
                     [&] { verdicts = self.session->reward_many(batch.reports, time); });
                 return py::bytes(reinterpret_cast<const char*>(verdicts.data()), verdicts.size());
             })
        .def("declare", declare)
        .def("change_budget", change_budget)
        .def("change_arm",
             [](SessionEngine& self, int kind, py::handle name, py::handle features, double time) {
                 const Name checked = read_name(name);
                 auto description = self.reader().read_description(features, checked);
                 const FlushDenormals flush;
                 self.session->change_arm(
                     {static_cast<ArmChanged::Kind>(kind), checked, std::move(description)}, time);
             })
        .def("configure", [](SessionEngine& self, const Settings& changes,
                             double time) { self.session->emit(Configured{changes}, time); })
        .def("interrupt",
             [](SessionEngine& self, double start, double end, std::int64_t unrecorded,
                std::int64_t rejected) {
                 self.session->emit(Interrupted{start, end, unrecorded, rejected, {}}, end);
             })
        .def("tick", [](SessionEngine& self, double time, bool is_flush) {
            self.session->emit(is_flush ? Fact(Flushed{}) : Fact(Tick{}), time);
        });
    def_fast<serve, 2>(session, "serve");
    bind_worker(session);
}

}  // namespace neuralbandit
