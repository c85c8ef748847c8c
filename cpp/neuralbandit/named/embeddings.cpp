#include "neuralbandit/named/embeddings.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace neuralbandit {

namespace {

constexpr int kMaxEmbeddingKinds = 16;  // any more go element by element
constexpr int kMaxGathered = 64;        // in one dict
constexpr int kYoungVectors = 100;
// A crowded vocabulary knows only some of a vector's elements, so this many are looked up.
constexpr int kElementsLookedUp = 8;

bool may_be_embedded(const Feature& feature) {
    const int index = feature.element_index();
    if (feature.length == 0) return index >= 0 && index < Projection::kMaxLength;
    return feature.length >= kMinEmbeddingLength && feature.length <= Projection::kMaxLength;
}

}  // namespace

const Features& Embeddings::project(const Features& features, const Vocabulary& vocabulary,
                                    bool admits) {
    gathered_.clear();
    if (std::none_of(features.begin(), features.end(), may_be_embedded))
        return features;  // NOLINT(*return-const-ref*)
    projected_.clear();
    for (auto next = features.begin(); next != features.end();) {
        if (may_be_embedded(*next) && gathered_.size() < kMaxGathered) {
            next = gather(next, features.end(), vocabulary);
        } else {
            projected_.push_back(*next++);
        }
    }
    for (Gathered& vector : gathered_) {
        resolve(vector, vocabulary, admits);
        if (vector.kind >= 0) append_outputs(vector);
        if (vector.is_replaced) continue;
        for (const auto& [first, last] : vector.runs)
            projected_.insert(projected_.end(), first, last);
    }
    return projected_;
}

// Takes a run of one vector's elements, and returns its end. A missing element is 0, and those of a
// repeated key add up.
Embeddings::Place Embeddings::gather(Place first, Place end, const Vocabulary& vocabulary) {
    auto found = std::find_if(gathered_.begin(), gathered_.end(),
                              [&](const Gathered& one) { return one.holds(*first); });
    if (found == gathered_.end())
        found = gathered_.insert(found, {first->key, first->length, first->length});
    Gathered& vector = *found;
    vector.values.resize(padded_length(vector.length));
    Place next = first;
    for (; next != end && vector.holds(*next) && may_be_embedded(*next); ++next) {
        const int index = next->element_index();
        if (index >= vector.length) vector.values.resize(padded_length(vector.length = index + 1));
        vector.values[index] += static_cast<float>(next->value);
        if (index < kElementsLookedUp) vector.is_known |= vocabulary.knows(*next);
    }
    vector.runs.emplace_back(first, next);
    return next;
}

void Embeddings::resolve(Gathered& vector, const Vocabulary& vocabulary, bool admits) {
    const auto kind = std::find_if(kinds_.begin(), kinds_.end(), [&](const Kind& one) {
        const int length = one.projection.length();
        return one.key == vector.key &&
               (vector.stated_length == 0 ? length >= vector.length : length == vector.length);
    });
    const auto n_set =
        vector.values.size() - std::count(vector.values.begin(), vector.values.end(), 0.0F);
    const auto place = static_cast<int>(kind - kinds_.begin());
    if (kind == kinds_.end()) {
        // A few set elements, as of a one-hot code, are best taken as they are.
        const bool is_sparse = n_set > 0 && n_set <= Projection::kComponents;
        if (vector.length < kMinEmbeddingLength || is_sparse || vector.is_known ||
            !vocabulary.is_growing() || kinds_.size() == kMaxEmbeddingKinds) {
            return;
        }
        if (admits && n_set > 0)
            kinds_.push_back({vector.key, {vector.length, scramble(vector.key)}, {}});
    }
    vector.is_replaced = true;
    // All zeros stand in for a vector that is missing.
    if (n_set == 0 || place == static_cast<int>(kinds_.size())) return;
    vector.kind = place;
    vector.values.resize(padded_length(kinds_[place].projection.length()));
}

void Embeddings::append_outputs(const Gathered& vector) {
    const Projection& projection = kinds_[vector.kind].projection;
    std::array<float, Projection::kMaxOutputs> outputs{};
    projection.apply(vector.values.data(), outputs.data());
    const std::uint64_t base = scramble(std::uint64_t{vector.key} << 32U | projection.length());
    for (int k = 0; k < projection.n_outputs(); ++k) {
        const std::uint64_t hash = scramble(base + k);
        projected_.push_back({hash, outputs[k], static_cast<std::uint32_t>(hash), vector.key,
                              k == 0 ? kNumber : kLaterElement});
    }
}

void Embeddings::find_direction(std::vector<float>& direction) const {
    direction.clear();
    const auto first = std::find_if(gathered_.begin(), gathered_.end(),
                                    [](const Gathered& one) { return one.kind >= 0; });
    if (first == gathered_.end()) return;
    direction = first->values;
    const auto width = static_cast<int>(direction.size());
    const float squared_norm = dot_product(direction.data(), direction.data(), width);
    const float scale = squared_norm > 0 ? 1 / std::sqrt(squared_norm) : 0;
    for (float& value : direction) value *= scale;
}

bool Embeddings::learn(int group, double reward, double exposure, std::int64_t number) {
    bool has_changed = false;
    for (const Gathered& vector : gathered_) {
        if (vector.kind < 0) continue;
        auto& [key, projection, rounds] = kinds_[vector.kind];
        const std::int64_t before = projection.n_vectors();
        has_changed |= before == 0;
        has_changed |= projection.learn(vector.values.data(), group, reward, exposure);
        if (projection.n_vectors() > before) rounds.push_back(number);
        if (projection.n_vectors() > kYoungVectors) rounds.clear();
    }
    return has_changed;
}

void Embeddings::erase_rounds(const std::function<bool(std::int64_t)>& is_erased) {
    const auto kept = std::remove_if(kinds_.begin(), kinds_.end(), [&](const Kind& kind) {
        return std::any_of(kind.rounds.begin(), kind.rounds.end(), is_erased);
    });
    kinds_.erase(kept, kinds_.end());
}

void Embeddings::transfer(Archive& archive) {
    if (archive.loading()) kinds_.clear();
    const int count = archive.length(kinds_.size(), kMaxEmbeddingKinds, sizeof(Kind::key));
    for (int i = 0; i < count; ++i) {
        int length = archive.loading() ? 0 : kinds_[i].projection.length();
        archive.value(length, kMinEmbeddingLength, Projection::kMaxLength);
        if (archive.loading()) kinds_.push_back({0, {length, 0}, {}});
        archive.values(&kinds_[i].key, 1);
        kinds_[i].projection.transfer(archive);
        if (!archive.is_snapshot()) archive.resizable(kinds_[i].rounds, kYoungVectors);
    }
}

}  // namespace neuralbandit
