// An agent's ledger and chooser as Python holds them. Python lets in one caller at a time.
//
// With a store, a call first proposes its rows, and commit() applies them once they are written.
// _agent/store/schema.py names the values of each row.
#pragma once

#include "bindings/named.hpp"
#include "neuralbandit/agent/chooser.hpp"

NEURALBANDIT_BEGIN

class AgentEngine {
public:
    AgentEngine(const py::object& named, const HashKey& key, std::uint64_t session,
                std::uint64_t salt, bool keeps_history, const py::type& choice_type);

    void replace_policy(const py::object& named);

    // Serving.
    py::list choose(Visit& visit, double time);
    bool reward(std::string_view id, double value, const std::string& part, double time);
    // The decisions' rows, then those of the descriptions and the offer that are new in `period`.
    py::tuple propose_choice(Visit& visit, double time, std::uint64_t period, bool is_snapshot);
    py::list commit_choice(const Visit& visit, std::uint64_t period, bool is_snapshot);
    bool has_advanced() const { return has_advanced_; }  // for the latest choice
    void retract_choice();
    void renumber_choice(std::int64_t number);
    // None if it would not count. A `number` of 0 leaves finding and judging it to this engine.
    py::object propose_reward(std::string_view id, double value, const std::string& part,
                              double time, std::int64_t number);
    void commit_reward(std::int64_t number, double value, const std::string& part);
    py::dict scores(const Visit& visit);
    py::dict probabilities(const Visit& visit, bool is_snapshot);

    // Recovery.
    void replay_decision(const py::tuple& row, py::handle context, py::handle description,
                         py::handle overlay);
    void complete_held(const py::tuple& row, py::handle context, py::handle description,
                       py::handle overlay);

    // Releases the GIL for a long one.
    void advance(double time, int max_lessons, std::int64_t through);
    void advance_as_recorded(double time, std::int64_t expired_through, std::int64_t released);
    void set_generator(std::int64_t state);

    NamedEngine& named_engine() { return *named_; }
    Ledger& ledger() { return ledger_; }
    const Ids& ids() const { return ids_; }

private:
    void draft(Visit& visit, double time, bool is_snapshot);
    Record* rewardable(std::string_view id, const std::string& part, double time);
    Record record_of(const py::tuple& row, py::handle context, py::handle description,
                     py::handle overlay);
    py::list choices() const;
    py::dict by_name(const Visit& visit, const std::vector<double>& values, py::dict into) const;
    std::int64_t generator() const;
    void report_refusal();

    py::object owner_;
    NamedEngine* named_;
    Ledger ledger_;
    Chooser chooser_;
    Ids ids_;
    py::type choice_type_;
    std::array<py::object, 5> choice_fields_;
    bool has_reported_refusal_ = false;

    std::vector<Draft> drafts_;
    bool has_advanced_ = false;
    std::int64_t generator_before_ = 0;
    std::int64_t n_served_;  // from a snapshot; it starts anywhere, so that workers' ids differ
    std::shared_ptr<Page> replayed_page_;  // for the slots that follow
};

void bind_visits(py::module_& module);
void bind_capture(py::module_& module, py::class_<AgentEngine>& engine);
void bind_ledger(py::class_<AgentEngine>& engine);

NEURALBANDIT_END
