// An agent's state as Python holds it. Python lets in one caller at a time.
#pragma once

#include <optional>
#include <type_traits>

#include "bindings/named.hpp"
#include "neuralbandit/agent/history.hpp"
#include "neuralbandit/agent/intake.hpp"
#include "neuralbandit/base/numbering.hpp"
#include "neuralbandit/named/json.hpp"

namespace neuralbandit {

struct AgentEngine : Agent {
    explicit AgentEngine(const py::object& owner)
        : Agent(owner.cast<NamedEngine&>().named), owner(owner) {}

    template <typename Work>
    void without_gil(const Work& work) {
        owner.cast<NamedEngine&>().engine.without_gil(work);
    }

    py::object owner;  // the NamedEngine
    Outbox outbox;
    std::optional<Intake> intake;
    py::object history;
};

inline py::list names_in(const Numbering& numbering) {
    py::list names;
    for (int i = 0; i < numbering.size(); ++i) names.append(name_object(Name(numbering[i])));
    return names;
}

// A row as a database takes it. Names are JSON where a column cannot tell 7 from "7".
template <typename Row>
py::list values_of(Row& row, bool has_json_names) {
    py::list values;
    row.each([&](const char* /*name*/, const auto& value, auto... tag) {
        if constexpr ((std::is_same_v<decltype(tag), AsBlob> || ...)) {
            values.append(py::bytearray(value));  // sqlite3 binds one faster than it does bytes
        } else if constexpr (sizeof...(tag) > 0) {
            std::string json;
            if (has_json_names) append_json_name(json, value);
            values.append(has_json_names ? py::str(json) : name_object(value));
        } else {
            values.append(value);
        }
    });
    return values;
}

// The reverse. It throws unless each value has its column's type.
template <typename Row>
Row row_of(py::handle values, bool has_json_names) {
    Row row;
    const auto items = py::reinterpret_borrow<py::sequence>(values);
    std::size_t at = 0;
    row.each([&](const char* /*name*/, auto& value, auto... tag) {
        const py::object item = items[at++];
        if constexpr ((std::is_same_v<decltype(tag), AsName> || ...)) {
            value = has_json_names ? name_in(JsonParser().parse(item.cast<std::string>()))
                                   : read_name(item);
        } else {
            value = item.cast<std::decay_t<decltype(value)>>();
        }
    });
    return row;
}

}  // namespace neuralbandit
