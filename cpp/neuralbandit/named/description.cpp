#include "neuralbandit/named/description.hpp"

#include <algorithm>
#include <utility>

namespace neuralbandit {

std::int64_t id_of(std::string_view json, const FeatureHasher& hasher) {
    return static_cast<std::int64_t>(hasher.hash(json) >> 1U | 1U);
}

DescriptionPointer laid_over(const Description& top, const Description& base) {
    const auto base_id = static_cast<std::uint64_t>(base.id);
    if (top.completed && top.completed_with == base_id) return top.completed;
    std::vector<std::uint32_t> given = top.missing_keys;
    for (const Feature& feature : top.features) given.push_back(feature.key);
    std::sort(given.begin(), given.end());
    auto both = std::make_shared<Description>();
    both->features = top.features;
    for (const Feature& feature : base.features) {
        if (!std::binary_search(given.begin(), given.end(), std::uint32_t{feature.key}))
            both->features.push_back(feature);
    }
    top.completed_with = base_id;
    return top.completed = std::move(both);
}

DescriptionPointer with_name(const Description* description, const Feature& name) {
    if (description != nullptr && description->completed &&
        description->completed_with == name.hash) {
        return description->completed;
    }
    auto named = std::make_shared<Description>();
    if (description != nullptr) {
        named->features.reserve(description->features.size() + 1);
        named->features = description->features;
        description->completed = named;
        description->completed_with = name.hash;
    }
    named->features.push_back(name);
    return named;
}

}  // namespace neuralbandit
