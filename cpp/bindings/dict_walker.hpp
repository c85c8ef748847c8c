// Checks a dict of features, and lays it out as JSON values, which the core reads and writes.
// Plain values are read here. Any other is first made plain by _data.encoding.contexts.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bindings/conversions.hpp"
#include "neuralbandit/named/context_json.hpp"

namespace neuralbandit {

// A Python string's bytes, for as long as this lives. Half of a surrogate pair passes through.
class Utf8 {
public:
    explicit Utf8(py::handle text);
    std::string_view view() const { return view_; }

private:
    py::object owner_;
    std::string_view view_;
};

py::str from_utf8(std::string_view text);

inline std::string a_context() { return "a context"; }

class DictWalker {
public:
    // `what` names the dict in a message. Without `is_limited`, any length is taken.
    explicit DictWalker(std::function<std::string()> what, bool is_limited = true);

    // Valid until the next walk. The key `left_out`, if there is one, is passed over.
    const JsonValue& walk(py::handle features, py::handle left_out = py::none());
    // Each overwrites `json`: with what was walked, or with one key's value.
    void write(std::string& json) const;
    void write_value(std::string_view key, py::handle value, std::string& json);

private:
    void clear();
    void add(py::handle value, std::string_view key);
    bool add_plain(py::handle value);
    bool add_number(PyObject* object);
    bool add_real(double number);
    bool add_list(py::handle list);
    template <typename T>
    bool add_array(py::handle array);
    void add_members(py::handle dict, py::handle left_out = py::none());
    bool add_packed(std::vector<float> vector);
    void add_tagged(std::string_view kind, py::handle text);
    void add_other(py::handle value);
    std::string_view keep(py::handle text);
    void count(std::size_t characters);
    std::string key() const;

    std::function<std::string()> what_;
    bool is_limited_;
    std::vector<JsonValue> values_;
    std::vector<Utf8> texts_;
    std::vector<std::size_t> open_;  // the dicts and lists around the last value
    std::size_t characters_ = 0;     // that the JSON has at least
    std::size_t key_bytes_ = 0;
};

}  // namespace neuralbandit
