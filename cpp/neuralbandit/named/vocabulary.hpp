// Which position of a row each named feature has. It holds hashes, never text.
//
// A feature that recurs gets a position, and keeps it until there are no more and it has gone
// quiet. Until then it is unknown, and is left out. While recurring features are being turned
// away, unknown ones are hashed into the last few positions, where they share weights.
#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "neuralbandit/base/context_builder.hpp"
#include "neuralbandit/named/hash_index.hpp"
#include "neuralbandit/named/sighting_counter.hpp"

namespace neuralbandit {

class Vocabulary {
public:
    enum class Mode : std::uint8_t {
        kGrowing,
        kInherited,  // grows, but unknown features always share, as an agent of format 1 had it
        kFixed,      // fitted to a table: unknown features always share, and stay unknown
    };
    // Asked before a position passes to another feature, and may refuse.
    using Forget = std::function<bool(int position)>;

    Vocabulary(const FeatureHasher& hasher, int n_features);
    Vocabulary(const FeatureHasher& hasher, int n_features, int n_shared, Mode mode);

    // Sets out a vocabulary that was made elsewhere. `missing_flag` is a position that holds 1
    // when the number is absent, or -1.
    void pin(const Feature& feature, int position, double centre, double scale, int missing_flag);

    // For a vocabulary of format 1, whose entries do not say how long their vectors are.
    void set_vector_length(std::uint32_t key, int length);

    // Each result lives in `row`. With `shares_numbers`, a number without a position is not left
    // out: a policy that cannot take numbers must see the first one, and refuse the decision.
    Context encode(const Features& features, ContextBuilder& row, bool shares_numbers = true) const;
    // As encode(), but a number that has never been missing is given its mean if it is now. The
    // policy would take it for 0, which as an age or a year is far from all that it knows.
    Context impute(const Features& features, ContextBuilder& row) const;
    Context learn(const Features& features, const Forget& forget, ContextBuilder& row);
    // Adds to a row of n_features() floats or doubles.
    template <typename T>
    void add_to(const Features& features, T* row) const;

    const FeatureHasher& hasher() const { return hasher_; }
    int n_features() const { return n_features_; }
    int n_owned() const { return static_cast<int>(entries_.size()); }
    // How many recurring features have lately found no position.
    std::int64_t n_sharing() const { return is_crowded() ? n_turned_away_ : 0; }
    // Differs whenever some feature would be encoded differently, among all vocabularies.
    std::uint64_t edition() const { return edition_; }
    void new_edition();
    bool is_growing() const { return mode_ == Mode::kGrowing; }
    bool knows(const Feature& feature) const;
    // Each distinct Feature::key with a position.
    std::vector<std::uint32_t> keys() const;
    // The one of those that it is read under, or -1 if nothing of its key and kind has a position.
    std::int64_t key_of(const Feature& feature) const;

    // `hasher` is the one that it was saved with.
    void transfer(Archive& archive, const FeatureHasher& hasher);

private:
    // A number that is sometimes missing gets a companion that says when it is present, unless it
    // is always 1 and so says that itself. One that is usual has come too often to be a slip.
    enum Trait : std::uint8_t {
        kWasMissing = 1,
        kVaries = 2,
        kPinned = 4,
        kVacant = 8,
        kUsual = 16
    };

    struct Entry {
        std::uint64_t hash = 0;
        std::uint32_t key = 0;
        std::int32_t length = 0;  // as in a Feature
        std::uint8_t kind = kCategory;
        std::uint8_t traits = kVacant;
        int missing_flag = -1;
        double centre = 0;
        double scale = 1;
        double mean = 0;  // while it has never been missing
        std::int64_t first_round = 0;
        std::int64_t last_round = 0;
        std::int64_t uses = 0;

        bool has_companion() const { return (traits & ~kUsual) == (kWasMissing | kVaries); }
        bool is_never_missing() const { return traits == (kUsual | kVaries) && length == 0; }
    };

    // What has a position under one key.
    struct KeyUse {
        int n_categories = 0;
        int number = HashIndex::kAbsent;  // the position of its scalar
    };

    static Entry entry_of(const Feature& feature, std::uint8_t traits) {
        return {feature.hash, feature.key, feature.length, static_cast<std::uint8_t>(feature.kind),
                traits};
    }
    int capacity() const { return n_features_ - n_shared_; }
    bool is_crowded() const { return round_ < crowded_until_; }
    bool shares() const { return mode_ != Mode::kGrowing || is_crowded(); }

    template <typename Add>
    void place(const Features& features, bool shares_numbers, const Add& add) const;
    const Feature& resolved(const Feature& given, Feature& other, int& position) const;
    bool read_as_other_kind(const Feature& given, Feature& other) const;
    void index(int position, int change);
    void observe(const Feature& given);
    void consider(const Feature& feature, const Forget& forget);
    bool takes_on_sight(const Feature& feature) const;
    int reclaim(double newcomers_gap, const Forget& forget);
    void admit(const Feature& feature, int position, const SightingCounter::Sightings& sightings);
    void transfer_entry(Archive& archive, Entry& entry, std::uint32_t version) const;

    FeatureHasher hasher_;
    int n_features_;
    int n_shared_;
    Mode mode_;
    std::vector<Entry> entries_;  // by position
    HashIndex positions_;
    std::unordered_map<std::uint32_t, KeyUse> uses_by_key_;
    std::vector<int> missing_flags_;
    std::vector<int> never_missing_;  // positions
    std::uint64_t edition_ = 0;

    std::int64_t round_ = 0;
    std::int64_t crowded_until_ = 0;
    std::int64_t n_turned_away_ = 0;
    int hand_ = 0;               // where the search for a quiet position goes on
    std::vector<int> on_trial_;  // positions given on sight, and not used since
    SightingCounter sightings_;
    Features unknown_;  // scratch
};

}  // namespace neuralbandit
