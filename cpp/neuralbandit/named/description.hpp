// A dict of features once it has been read: a context, or what describes a candidate.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "neuralbandit/base/context_builder.hpp"
#include "neuralbandit/named/features.hpp"

namespace neuralbandit {

// A context, as the policy reads it and as it is stored.
struct Parsed {
    Features features;
    std::string json;
};

struct Description;
using DescriptionPointer = std::shared_ptr<const Description>;

// Apart from its description, since a history keeps only this.
using Json = std::shared_ptr<const std::string>;

struct Description {
    std::int64_t id = 0;  // a keyed hash of the JSON, under which it is stored; never 0
    Json json;
    Features features;
    std::vector<std::uint32_t> missing_keys;  // given, but with no value

    // Roughly, with the work below.
    std::size_t bytes() const {
        return 1000 + json->size() + 6 * sizeof(Feature) * features.size();
    }

    // Work that a later request can reuse. Only the policy that holds the description touches it.
    mutable ContextBuilder row;
    mutable std::vector<float> direction;          // of its embedding
    mutable std::uint64_t vocabulary_edition = 0;  // that gave the row
    mutable std::uint64_t edition = 0;             // of the row
    mutable DescriptionPointer completed;
    mutable std::uint64_t completed_with = 0;
};

std::int64_t id_of(std::string_view json, const FeatureHasher& hasher);

// The features of `top`, and those of `base` whose keys it does not give.
DescriptionPointer laid_over(const Description& top, const Description& base);
// The features of `description`, if any, and the name as one more.
DescriptionPointer with_name(const Description* description, const Feature& name);

}  // namespace neuralbandit
