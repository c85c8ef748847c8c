// What a context means. Dicts, stored decisions and rows of a batch all become features here.
#pragma once

#include <string_view>

#include "neuralbandit/base/json_parser.hpp"
#include "neuralbandit/base/span.hpp"
#include "neuralbandit/named/description.hpp"
#include "neuralbandit/named/packed_vector.hpp"

namespace neuralbandit {

constexpr std::size_t kMaxContextLength = 1000000;  // characters of JSON

// A nested key arrives with those around it: "user.country". The objects of a list all have the
// list's key, so a key may come again: its numbers then add up, and a category counts once.
class FeatureSink {
public:
    virtual ~FeatureSink() = default;
    virtual void on_category(std::string_view key, std::string_view value) = 0;
    virtual void on_number(std::string_view key, double value) = 0;
    // NaN stands for a missing element.
    virtual void on_vector(std::string_view key, Span<double> values) = 0;
    virtual void on_date(std::string_view key, double seconds) = 0;
    virtual void on_missing(std::string_view /*key*/) {}
};

// A date is written {"date":"2026-03-01"} or {"datetime":"2026-03-01T09:30:00+01:00"}, and a long
// vector is packed. A user's own dict of such a shape has the member "":null added.
inline bool is_tag(std::string_view key) {
    return key == "date" || key == "datetime" || key == kPackedTag;
}

// Returns whether a feature may have come twice.
bool flatten(const JsonValue& context, FeatureSink& sink);

// Each overwrites `out`.
void hash_features(const JsonValue& context, const FeatureHasher& hasher, Features& out);
void parse_features(std::string_view json, const FeatureHasher& hasher, Features& out);

// Null for an empty object.
DescriptionPointer describe(const JsonValue& features, std::string_view json,
                            const FeatureHasher& hasher);
DescriptionPointer parse_description(std::string_view json, const FeatureHasher& hasher);

// Whether this has more than kMaxContextLength characters.
bool is_too_long(std::string_view json);

}  // namespace neuralbandit
