// Named features with their text hashed away. They mean the same under any vocabulary, so a
// decision can wait in this form, and be encoded when it is learnt.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "neuralbandit/base/span.hpp"
#include "neuralbandit/named/keyed_hash.hpp"

namespace neuralbandit {

constexpr int kMinEmbeddingLength = 128;  // a shorter vector is just so many numbers

// How files write false and true.
constexpr std::array<std::array<std::string_view, 2>, 10> kFlagWords{{
    {"false", "true"},
    {"False", "True"},
    {"FALSE", "TRUE"},
    {"no", "yes"},
    {"No", "Yes"},
    {"NO", "YES"},
    {"f", "t"},
    {"F", "T"},
    {"n", "y"},
    {"N", "Y"},
}};

// A vector's first element counts as a number, and tells for the rest whether it is missing.
enum FeatureKind : std::uint8_t { kCategory, kNumber, kLaterElement };

struct Feature {
    std::uint64_t hash;      // of a number's key, or of a category's key and value
    double value;            // 1 for a category
    std::uint32_t spread;    // places it among the shared positions
    std::uint32_t key : 30;  // the same for all the features that one key gives
    std::uint32_t kind : 2;
    std::int32_t length = 0;   // of the vector that it is an element of, if that is known
    std::int32_t digits = -1;  // the whole number that a category's text writes, or an index

    // Its place in a vector, or -1.
    int element_index() const { return kind == kCategory ? -1 : digits; }
    // Whether it is the one number of its key, and no element of a vector.
    bool is_scalar() const { return kind == kNumber && hash >> 34U == key; }
};

using Features = std::vector<Feature>;

// A key of a dict, with those of the dicts around it: "user.country".
struct Key {
    std::string_view text;
    std::uint64_t hash = 0;

    std::uint32_t id() const { return static_cast<std::uint32_t>(hash >> 34U); }
};

class FeatureHasher {
public:
    // Tables' encoders, and all of format 1, spread features by the CRC-32 of their text.
    FeatureHasher(std::uint64_t seed, bool spreads_by_crc);

    std::uint64_t seed() const { return seed_; }
    bool spreads_by_crc() const { return spreads_by_crc_; }
    std::uint64_t hash(std::string_view text) const { return keyed_hash(key_, text); }

    Key key(std::string_view text) const { return {text, hash(text)}; }
    Feature category(const Key& key, std::string_view value) const;
    // The category that writes this whole number in at least `width` digits.
    Feature as_category(const Feature& number, std::size_t width) const;
    // The key "k[3]" gives element 3 of the vector "k".
    Feature number(const Key& key, double value) const;
    // NaN stands for a missing element.
    void add_vector(const Key& key, Span<double> values, Features& features) const;
    // Its Unix time, and its hour and weekday in UTC as the categories of "k.hour" and "k.weekday".
    void add_date(const Key& key, double seconds, Features& features) const;
    Feature part_of(const Key& date, const Key& part, std::string_view value) const;
    // The name of a candidate that is not an arm, which gives it a weight of its own.
    Feature name(std::string_view name) const;

private:
    Feature element(const Key& key, int index, int length, double value) const;
    std::uint32_t spread(std::uint64_t hash, std::string_view key, std::string_view value) const;

    std::uint64_t seed_;
    HashKey key_;
    bool spreads_by_crc_;
};

}  // namespace neuralbandit
