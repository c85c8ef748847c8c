// An agent's rarer events, its storing, and what Python may read of it.
#include <algorithm>
#include <unordered_set>

#include "bindings/agent.hpp"

NEURALBANDIT_BEGIN

namespace {

using Numbers = std::vector<std::int64_t>;
using CountField = std::int64_t Counts::*;

constexpr std::array<std::pair<const char*, CountField>, 11> kCounts{{
    {"decisions", &Counts::decisions},
    {"rewarded", &Counts::rewarded},
    {"expired", &Counts::expired},
    {"repeated", &Counts::repeated},
    {"late", &Counts::late},
    {"learnt", &Counts::learnt},
    {"dropped", &Counts::dropped},
    {"clipped", &Counts::clipped},
    {"held_out", &Counts::held_out},
    {"unrecorded", &Counts::unrecorded},
    {"skipped", &Counts::skipped},
}};

History& history_of(AgentEngine& self) {
    std::optional<History>& history = self.ledger().history;
    if (!history) reject("only an agent in memory has a history here");
    return *history;
}

int index_of(AgentEngine& self, py::handle name) {
    return require_arm(self.ledger().named(), read_name(name)).index;
}

DescriptionPointer description_of(AgentEngine& self, py::handle features) {
    return self.named_engine().reader.read_description(features);
}

// Any event but a decision, a reward or a change of arms.
void add_event(AgentEngine& self, const py::dict& increments, std::int64_t dropped_from) {
    Ledger& ledger = self.ledger();
    for (const auto& [name, field] : kCounts) {
        if (increments.contains(name))
            ledger.counts.*field += increments[name].cast<std::int64_t>();
    }
    if (dropped_from > 0) ledger.counts.dropped += ledger.backlog.drop_from(dropped_from);
    ledger.add_other_event();
}

py::dict counts(AgentEngine& self) {
    const Ledger& ledger = self.ledger();
    py::dict counts;
    for (const auto& [name, field] : kCounts) counts[name] = ledger.counts.*field;
    counts["total_reward"] = ledger.counts.total_reward;
    counts["sharing"] = ledger.named().vocabulary(Space::kContext).n_sharing() +
                        ledger.named().vocabulary(Space::kDescription).n_sharing();
    return counts;
}

py::list tallies(AgentEngine& self) {
    py::list tallies;
    for (const NamedArm* arm : self.ledger().named().arms()) {
        const Tally& tally = self.ledger().roster[arm->index];
        tallies.append(py::make_tuple(name_object(arm->name), tally.decisions, tally.rewarded,
                                      tally.expired, tally.total_reward));
    }
    return tallies;
}

py::list changes(AgentEngine& self) {
    py::list changes;
    for (const auto& change : self.ledger().change_log.changes(self.ledger().named()))
        changes.append(py::make_tuple(change.round, name_object(change.arm), change.time));
    return changes;
}

Numbers held(AgentEngine& self) {
    Numbers numbers;
    self.ledger().backlog.each([&](const Record& record) { numbers.push_back(record.number); });
    std::sort(numbers.begin(), numbers.end());
    return numbers;
}

// The number, id and time of each pending decision for as long as `holds`.
template <typename Holds>
py::list pending_while(AgentEngine& self, const Holds& holds) {
    py::list found;
    self.ledger().backlog.each_pending_while(holds, [&](const Record& record) {
        found.append(py::make_tuple(record.number, text_of(record.id), record.time));
    });
    return found;
}

py::list overdue(AgentEngine& self, double time, std::int64_t through) {
    return pending_while(self, [&](const Record& record) {
        return record.number <= through && self.ledger().is_overdue(record, time);
    });
}

py::list texts(const std::vector<Json>& jsons) {
    py::list texts;
    for (const Json& json : jsons) texts.append(json ? py::object(py::str(*json)) : py::none());
    return texts;
}

// The rows of _agent/history.py, each lineup by its id, and whether older rows have overflowed.
py::tuple history(AgentEngine& self, double since) {
    const History& history = history_of(self);
    py::list rows;
    py::dict lineups;
    std::unordered_set<std::int64_t> listed;
    for (const History::Entry& entry : history.entries()) {
        if (entry.time < since) continue;
        const Page& page = *entry.page;
        const Lineup& lineup = *page.lineup;
        py::tuple above(entry.position);
        for (int slot = 0; slot < entry.position; ++slot)
            above[slot] = name_object(page.ranking[slot]);
        rows.append(py::make_tuple(entry.number, entry.time, page.context.json,
                                   name_object(entry.name), entry.reward, entry.probability,
                                   entry.flags, page.visitor, lineup.id, above));
        if (listed.insert(lineup.id).second) {
            lineups[py::int_(lineup.id)] =
                py::make_tuple(lineup.names, texts(lineup.descriptions), texts(lineup.overlays));
        }
    }
    return py::make_tuple(rows, lineups,
                          history.has_overflowed() && rows.size() == history.entries().size());
}

std::int64_t erase_from_history(AgentEngine& self, const std::string& visitor) {
    Ledger& ledger = self.ledger();
    History& history = history_of(self);
    Numbers numbers;
    const auto consider = [&](const auto& decision) {
        if (decision.page->visitor == visitor) numbers.push_back(decision.number);
    };
    ledger.backlog.each(consider);
    std::for_each(history.entries().begin(), history.entries().end(), consider);
    std::sort(numbers.begin(), numbers.end());
    history.erase(visitor);
    ledger.exclude(numbers, kErased);
    // Nobody knows any more whose these were.
    ledger.named().policy().erase_rounds_before(history.complete_from());
    return static_cast<std::int64_t>(numbers.size());
}

// What a checkpoint of format 1 held as JSON.
void restore_format_1(AgentEngine& self, const py::dict& state, std::int64_t number, double time,
                      std::int64_t expired_through) {
    Ledger& ledger = self.ledger();
    add_event(self, state["counts"], 0);
    ledger.counts.total_reward = state["counts"]["total_reward"].cast<double>();
    ledger.progress = {number, expired_through, 0};
    ledger.clock.set(time);
    for (const py::handle arm : state["arms"]) {
        py::object name;
        int index = 0;
        ArmTally tally;
        std::tie(name, index, tally.added, tally.decisions, tally.rewarded, tally.expired,
                 tally.total_reward, tally.released) =
            arm.cast<std::tuple<py::object, int, std::int64_t, std::int64_t, std::int64_t,
                                std::int64_t, double, std::int64_t>>();
        ledger.roster.put(index_of(self, name), tally);
    }
    for (const py::handle waiting : state["held"]) {
        const auto [decision, start, place, reward] =
            waiting.cast<std::tuple<std::int64_t, double, std::uint8_t, std::optional<double>>>();
        Record record;
        record.number = decision;
        record.start = start;
        record.place = std::min(static_cast<Place>(place), Place::kDropped);
        record.is_settled = reward.has_value();
        record.reward = reward.value_or(0);
        ledger.backlog.add(std::move(record));
    }
}

py::bytes write(AgentEngine& self, bool snapshot) {
    Archive archive = Archive::for_saving(snapshot ? Extent::kSnapshot : Extent::kWhole);
    self.ledger().transfer(archive);
    return archive.bytes();
}

void read(AgentEngine& self, std::string_view state, bool snapshot) {
    Archive archive = Archive::for_loading(state, snapshot ? Extent::kSnapshot : Extent::kWhole);
    self.ledger().transfer(archive);
    archive.require_end();
}

void bind_events(py::class_<AgentEngine>& engine) {
    engine.def("add_event", add_event)
        .def("add_arm",
             [](AgentEngine& self, py::handle name, py::handle features) {
                 self.ledger().add_arm(read_name(name), description_of(self, features));
             })
        .def("describe_arm",
             [](AgentEngine& self, py::handle name, py::handle features) {
                 self.ledger().describe_arm(index_of(self, name), description_of(self, features));
             })
        .def("remove_arm", [](AgentEngine& self,
                              py::handle name) { self.ledger().remove_arm(index_of(self, name)); })
        .def("set_rules",
             [](AgentEngine& self, double window, double default_reward, double holdout,
                double taught_share) {
                 self.ledger().rules = {window, default_reward, holdout, taught_share};
             })
        .def("exclude",
             [](AgentEngine& self, const Numbers& numbers, bool erases) {
                 self.ledger().exclude(numbers, erases ? kErased : kForgotten);
             })
        .def("erase_rounds_before",
             [](AgentEngine& self, std::int64_t number) {
                 self.ledger().named().policy().erase_rounds_before(number);
             })
        .def("history_complete_from",
             [](AgentEngine& self) { return history_of(self).complete_from(); })
        .def("erase_from_history", erase_from_history)
        .def("prune_history", [](AgentEngine& self, double before) {
            return history_of(self).remove_if(
                [&](const History::Entry& entry) { return entry.time < before; });
        });
}

void bind_questions(py::class_<AgentEngine>& engine) {
    engine
        .def("progress",
             [](AgentEngine& self) {
                 const Ledger& ledger = self.ledger();
                 return std::tuple(ledger.progress.number, ledger.clock.reading(),
                                   ledger.progress.expired_through, ledger.progress.released);
             })
        .def(
            "is_behind",
            [](AgentEngine& self, double time, std::int64_t through) {
                return self.ledger().is_behind(time, through);
            },
            py::arg("time"), py::arg("through") = kMaxCount)
        .def("n_arms", [](AgentEngine& self) { return self.ledger().named().n_arms(); })
        .def("is_signed",
             [](AgentEngine& self, std::string_view id) { return self.ids().is_signed(id); })
        .def("is_overdue",
             [](AgentEngine& self, std::int64_t number, double time) {
                 const Record* record = self.ledger().backlog.find(number);
                 return record != nullptr && self.ledger().is_overdue(*record, time);
             })
        .def("has_arm",
             [](AgentEngine& self, py::handle name) {
                 return self.ledger().named().find(read_name(name)) != nullptr;
             })
        .def("require_arm", index_of)
        .def("check_description",
             [](AgentEngine& self, py::handle features) {
                 self.ledger().named().check_description(description_of(self, features));
             })
        .def("first_unwatched",
             [](AgentEngine& self, double time, double seconds_down, double window) {
                 return self.ledger().first_unwatched(time, seconds_down, window);
             })
        .def("droppable_from",
             [](AgentEngine& self, std::int64_t number) {
                 return self.ledger().backlog.droppable_from(number);
             })
        .def("unreleased",
             [](AgentEngine& self) {
                 const Backlog& backlog = self.ledger().backlog;
                 return std::pair(backlog.first_queued(), backlog.overtaken());
             })
        .def("oldest_held", [](AgentEngine& self) { return self.ledger().backlog.oldest(); })
        .def("held", held)
        .def("overdue", overdue)
        .def("pending",
             [](AgentEngine& self) {
                 return pending_while(self, [](const Record&) { return true; });
             })
        .def("oldest_pending",
             [](AgentEngine& self) {
                 const Record* oldest = self.ledger().backlog.oldest_pending();
                 return oldest != nullptr ? oldest->number : 0;
             })
        .def("counts", counts)
        .def("tallies", tallies)
        .def("changes", changes)
        .def("history", history);
}

}  // namespace

void bind_ledger(py::class_<AgentEngine>& engine) {
    bind_events(engine);
    bind_questions(engine);
    engine.def("restore_format_1", restore_format_1).def("write", write).def("read", read);
}

NEURALBANDIT_END
