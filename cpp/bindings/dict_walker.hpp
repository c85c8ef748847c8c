// Reads a dict of features: checks it, writes it as JSON, and hands each feature to a sink.
// Plain values are read here. Any other is first made plain by _encoding.contexts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bindings/conversions.hpp"
#include "neuralbandit/base/span.hpp"

NEURALBANDIT_BEGIN

constexpr std::size_t kMaxContextLength = 1000000;  // characters of JSON
constexpr int kMaxContextDepth = 32;

// A nested key arrives with those around it: "user.country".
class FeatureSink {
public:
    virtual ~FeatureSink() = default;
    virtual void on_categories(std::string_view key, Span<std::string_view> values) = 0;
    virtual void on_number(std::string_view key, double value) = 0;
    // NaN stands for a missing element.
    virtual void on_vector(std::string_view key, Span<double> values) = 0;
    virtual void on_date(std::string_view key, double seconds) = 0;
    virtual void on_missing(std::string_view key) = 0;
};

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

class DictWalker {
public:
    // `what` is "a context", say, for messages. Without `is_limited`, any length is taken.
    DictWalker(const char* what, FeatureSink& sink, std::string& json, bool is_limited = true)
        : what_(what), sink_(sink), json_(json), is_limited_(is_limited) {}

    void walk(py::handle features);

private:
    void walk_dict(py::handle dict, int depth);
    bool walk_plain(py::handle value, int depth);
    void walk_other(py::handle value, int depth);
    bool walk_categories(py::handle list);
    bool walk_numbers(py::handle list);
    template <typename T>
    bool walk_array(py::handle array);
    // False if it is not a plain number, or is too large. A missing one is NaN.
    bool write_number(py::handle value, double& number);
    bool write_real(double number);
    void require_room(std::size_t characters);

    const char* what_;
    FeatureSink& sink_;
    std::string& json_;
    bool is_limited_;
    std::size_t non_ascii_bytes_ = 0;
    std::size_t key_bytes_ = 0;
    std::string key_;
    std::vector<double> numbers_;
};

NEURALBANDIT_END
