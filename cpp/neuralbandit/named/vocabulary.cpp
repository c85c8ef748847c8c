#include "neuralbandit/named/vocabulary.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

namespace neuralbandit {

namespace {

constexpr int kSharedFraction = 8;
constexpr int kMaxShared = 256;  // a policy pays for each, and learns little from any

// Small problems lose no update, since the first features get positions on sight. Ids use up this
// allowance, and no more.
constexpr std::size_t kMaxOnTrial = 64;
constexpr int kMaxOnTrialPerKey = 16;
// Sightings that earn a position: this many, and up to kExtraSightings more as positions run out.
constexpr int kMinSightings = 2;
constexpr int kExtraSightings = 4;

// A feature has gone once it has been silent for this many of its usual gaps, which chance alone
// does about once in 160,000 times.
constexpr double kGapsToGo = 12;
// Or it gives way to one that comes this many times as often.
constexpr double kRarityToYield = 32;
constexpr int kPositionsSearched = 16;
constexpr std::int64_t kCrowdedRounds = 10000;

constexpr int kUsualUses = 10;
constexpr std::int64_t kMeanUses = 10000;
constexpr std::size_t kMaxCodeWidth = 12;  // of codes whose leading zeros a number may have lost

Feature companion_of(const Feature& number) {
    const std::uint64_t hash = scramble(~number.hash);
    return {hash, 1, static_cast<std::uint32_t>(hash), number.key, kLaterElement};
}

}  // namespace

Vocabulary::Vocabulary(const FeatureHasher& hasher, int n_features)
    : Vocabulary(hasher, n_features, std::min(n_features / kSharedFraction, kMaxShared),
                 Mode::kGrowing) {}

Vocabulary::Vocabulary(const FeatureHasher& hasher, int n_features, int n_shared, Mode mode)
    : hasher_(hasher),
      n_features_(n_features),
      n_shared_(n_shared),
      mode_(mode),
      sightings_(n_features) {
    if (n_shared < 0 || n_features < std::max(n_shared, 1)) reject("the encoder is damaged");
    new_edition();
}

void Vocabulary::pin(const Feature& feature, int position, double centre, double scale,
                     int missing_flag) {
    if (position < 0 || std::max(position, missing_flag) >= capacity() ||
        !(scale > 0 && std::isfinite(centre))) {
        reject("the encoder is damaged");
    }
    entries_.resize(std::max(n_owned(), position + 1));
    Entry& entry = entries_[position] = entry_of(feature, kPinned);
    entry.uses = kMinSightings;
    entry.centre = centre;
    entry.scale = scale;
    entry.missing_flag = missing_flag;
    index(position, 1);
    if (missing_flag >= 0) missing_flags_.push_back(missing_flag);
    new_edition();
}

void Vocabulary::set_vector_length(std::uint32_t key, int length) {
    for (Entry& entry : entries_) {
        if (entry.key == key) entry.length = length;
    }
}

// Makes an entry one that lookups find, or with a change of -1 one that they do not.
void Vocabulary::index(int position, int change) {
    const Entry& entry = entries_[position];
    if (entry.traits == kVacant) return;
    change > 0 ? positions_.insert(entry.hash, position) : positions_.erase(entry.hash);
    const bool is_scalar = Feature{entry.hash, 0, 0, entry.key, entry.kind}.is_scalar();
    if (entry.kind != kCategory && !is_scalar) return;
    KeyUse& use = uses_by_key_[entry.key];
    if (is_scalar) use.number = change > 0 ? position : HashIndex::kAbsent;
    if (!is_scalar) use.n_categories += change;
    if (use.n_categories == 0 && use.number == HashIndex::kAbsent) uses_by_key_.erase(entry.key);
}

// The feature that `given` stands for here, which may lie in `other`, and its position.
inline const Feature& Vocabulary::resolved(const Feature& given, Feature& other,
                                           int& position) const {
    position = positions_.find(given.hash);
    if (position == HashIndex::kAbsent) {
        if (!read_as_other_kind(given, other)) return given;  // NOLINT(*return-const-ref*)
    } else {
        // A position belongs to the vectors of one length, and any other is another feature. The
        // length is not part of every hash, since a table's column "k[3]" does not know it.
        const int length = given.length == 0 ? 0 : entries_[position].length;
        if (length == 0 || length == given.length) return given;  // NOLINT(*return-const-ref*)
        other = given;
        other.hash = scramble(given.hash + given.length);
        other.spread = static_cast<std::uint32_t>(other.hash);
    }
    position = positions_.find(other.hash);
    return other;
}

// Files, forms and JSON disagree on whether 10115 is a number or text, so a key keeps the kind that
// it is known by. One category alone, such as "unknown", does not make a key one of text.
bool Vocabulary::read_as_other_kind(const Feature& given, Feature& other) const {
    const bool is_whole = given.is_scalar() && given.value == std::floor(given.value);
    if (!is_whole && (given.kind != kCategory || given.digits < 0)) return false;
    const auto found = uses_by_key_.find(given.key);
    if (found == uses_by_key_.end()) return false;
    const auto [n_categories, number] = found->second;
    if (!is_whole) {
        if (n_categories > 1 || number == HashIndex::kAbsent) return false;
        const Entry& entry = entries_[number];
        other = {entry.hash, static_cast<double>(given.digits), given.spread, given.key, kNumber};
        return (entry.traits & (kUsual | kPinned)) != 0;
    }
    for (std::size_t width = 1; width <= kMaxCodeWidth; ++width) {
        other = hasher_.as_category(given, width);
        if (positions_.find(other.hash) != HashIndex::kAbsent) return true;
    }
    if (n_categories > 1 && (given.value == 0 || given.value == 1)) {
        const auto is_known = [&](std::string_view word) {
            return positions_.find(hasher_.category({"", given.hash}, word).hash) !=
                   HashIndex::kAbsent;
        };
        for (const auto& [no, yes] : kFlagWords) {
            if (!is_known(no) || !is_known(yes)) continue;
            other = hasher_.category({"", given.hash}, given.value == 1 ? yes : no);
            return true;
        }
    }
    other = hasher_.as_category(given, 1);
    return n_categories > 1;
}

// Calls add(position, value) for all that the features set.
template <typename Add>
void Vocabulary::place(const Features& features, bool shares_numbers, const Add& add) const {
    for (const int flag : missing_flags_) add(flag, 1);
    Feature other{};
    for (const Feature& given : features) {
        int position = 0;
        const Feature& feature = resolved(given, other, position);
        if (position == HashIndex::kAbsent) {
            if (n_shared_ == 0 || !(shares() || (shares_numbers && feature.value != 1))) continue;
            const auto offset = static_cast<int>(std::uint64_t{feature.spread} * n_shared_ >> 32U);
            add(n_features_ - 1 - offset, feature.value);
        } else if (feature.kind == kCategory) {
            add(position, 1);
        } else {
            const Entry& entry = entries_[position];
            add(position, (feature.value - entry.centre) / entry.scale);
            if (entry.missing_flag >= 0) add(entry.missing_flag, -1);
            if (!entry.has_companion()) continue;
            const int companion = positions_.find(companion_of(feature).hash);
            if (companion != HashIndex::kAbsent) add(companion, 1);
        }
    }
}

Context Vocabulary::encode(const Features& features, ContextBuilder& row,
                           bool shares_numbers) const {
    row.clear();
    place(features, shares_numbers, [&](int position, double value) { row.add(position, value); });
    return row.finish();
}

Context Vocabulary::impute(const Features& features, ContextBuilder& row) const {
    std::size_t n_present = 0;
    row.clear();
    place(features, true, [&](int position, double value) {
        row.add(position, value);
        n_present += position < n_owned() && entries_[position].is_never_missing();
    });
    if (n_present >= never_missing_.size()) return row.finish();
    std::vector<bool> is_present(n_features_);
    place(features, true, [&](int position, double /*value*/) { is_present[position] = true; });
    for (const int position : never_missing_) {
        if (!is_present[position]) row.add(position, entries_[position].mean);
    }
    return row.finish();
}

template <typename T>
void Vocabulary::add_to(const Features& features, T* row) const {
    place(features, true,
          [&](int position, double value) { row[position] += static_cast<T>(value); });
}

template void Vocabulary::add_to(const Features&, float*) const;
template void Vocabulary::add_to(const Features&, double*) const;

Context Vocabulary::learn(const Features& features, const Forget& forget, ContextBuilder& row) {
    if (mode_ == Mode::kFixed) return encode(features, row, false);
    if (++round_ == crowded_until_) new_edition();
    unknown_.clear();
    for (const Feature& feature : features) observe(feature);
    const auto is_missing = [&](int position) {
        Entry& entry = entries_[position];
        if (entry.last_round < round_) entry.traits |= kWasMissing;
        return !entry.is_never_missing();
    };
    never_missing_.erase(std::remove_if(never_missing_.begin(), never_missing_.end(), is_missing),
                         never_missing_.end());
    // So that the order of a dict changes nothing.
    std::sort(unknown_.begin(), unknown_.end(),
              [](const Feature& a, const Feature& b) { return a.hash < b.hash; });
    for (const Feature& feature : unknown_) consider(feature, forget);
    return encode(features, row, false);
}

void Vocabulary::observe(const Feature& given) {
    int position = 0;
    Feature other{};
    const Feature& feature = resolved(given, other, position);
    if (position == HashIndex::kAbsent) return unknown_.push_back(feature);
    Entry& entry = entries_[position];
    if (entry.length == 0 && feature.length != 0) {
        entry.length = feature.length;
        new_edition();
    }
    if (entry.uses++ == 1)
        on_trial_.erase(std::remove(on_trial_.begin(), on_trial_.end(), position), on_trial_.end());
    const bool was_missing = std::exchange(entry.last_round, round_) + 1 < round_;
    if (feature.kind != kNumber) return;
    const bool is_listed = entry.is_never_missing();
    if (entry.uses >= kUsualUses && (entry.traits & kUsual) == 0) {
        entry.traits |= kUsual;
        new_edition();
    }
    if (was_missing) entry.traits |= kWasMissing;
    if (feature.value != 1) entry.traits |= kVaries;
    if (entry.is_never_missing()) {
        if (!is_listed) never_missing_.push_back(position);
        const auto memory = entry.mean == 0 ? 1 : std::min(entry.uses, kMeanUses);
        entry.mean += (feature.value - entry.mean) / static_cast<double>(memory);
    }
    if (entry.has_companion()) observe(companion_of(feature));
}

void Vocabulary::consider(const Feature& feature, const Forget& forget) {
    if (positions_.find(feature.hash) != HashIndex::kAbsent) return;  // twice in one row
    if (takes_on_sight(feature)) {
        on_trial_.push_back(n_owned());
        return admit(feature, n_owned(), {});
    }
    const SightingCounter::Sightings sightings = sightings_.observe(feature, round_);
    const int needed = kMinSightings + kExtraSightings * n_owned() / std::max(capacity(), 1);
    if (sightings.count < needed) return;
    const int position = n_owned() < capacity() ? n_owned() : reclaim(sightings.mean_gap, forget);
    if (position >= 0) {
        sightings_.remove(feature);
        return admit(feature, position, sightings);
    }
    if (!is_crowded()) {
        n_turned_away_ = 0;
        new_edition();
    }
    if (sightings.count == needed || n_turned_away_ == 0) ++n_turned_away_;
    crowded_until_ = round_ + kCrowdedRounds;
}

bool Vocabulary::takes_on_sight(const Feature& feature) const {
    if (on_trial_.size() >= kMaxOnTrial || 2 * n_owned() >= capacity()) return false;
    const auto is_sibling = [&](int position) { return entries_[position].key == feature.key; };
    return std::count_if(on_trial_.begin(), on_trial_.end(), is_sibling) < kMaxOnTrialPerKey;
}

int Vocabulary::reclaim(double newcomers_gap, const Forget& forget) {
    for (int searched = 0; searched < std::min(kPositionsSearched, n_owned()); ++searched) {
        hand_ = (hand_ + 1) % n_owned();
        const Entry& entry = entries_[hand_];
        const auto silence = static_cast<double>(round_ - entry.last_round);
        const double gap = static_cast<double>(entry.last_round - entry.first_round) /
                           static_cast<double>(std::max<std::int64_t>(entry.uses - 1, 1));
        const double newcomers = std::max(newcomers_gap, 1.0);
        const bool has_gone = silence > kGapsToGo * std::max(gap, newcomers);
        const bool is_rarer = silence > 0 && gap > kRarityToYield * newcomers;
        if (!has_gone && !is_rarer) continue;
        if (!forget(hand_)) break;
        index(hand_, -1);
        on_trial_.erase(std::remove(on_trial_.begin(), on_trial_.end(), hand_), on_trial_.end());
        return hand_;
    }
    return -1;
}

void Vocabulary::admit(const Feature& feature, int position,
                       const SightingCounter::Sightings& sightings) {
    if (position == n_owned()) entries_.emplace_back();
    const bool varies = feature.kind == kNumber && feature.value != 1;
    Entry& entry = entries_[position] = entry_of(feature, varies ? kVaries : 0);
    entry.uses = sightings.count;
    entry.last_round = round_;
    const auto age = static_cast<std::int64_t>(sightings.mean_gap * (sightings.count - 1));
    entry.first_round = std::max<std::int64_t>(round_ - age, 0);
    index(position, 1);
    new_edition();
}

std::vector<std::uint32_t> Vocabulary::keys() const {
    std::vector<std::uint32_t> keys;
    for (const Entry& entry : entries_) {
        if (entry.traits != kVacant) keys.push_back(entry.key);
    }
    std::sort(keys.begin(), keys.end());
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    return keys;
}

bool Vocabulary::knows(const Feature& feature) const {
    int position = 0;
    Feature other{};
    resolved(feature, other, position);
    return position != HashIndex::kAbsent;
}

std::int64_t Vocabulary::key_of(const Feature& feature) const {
    int position = 0;
    Feature other{};
    resolved(feature, other, position);
    if (position != HashIndex::kAbsent) return entries_[position].key;
    if (feature.element_index() >= 0) {  // it may be known by its vector's projection
        const auto is_sibling = [&](const Entry& entry) {
            return entry.key == feature.key && entry.kind == kLaterElement;
        };
        if (std::any_of(entries_.begin(), entries_.end(), is_sibling)) return feature.key;
    }
    const auto found = uses_by_key_.find(feature.key);
    const bool is_known =
        feature.kind == kCategory && found != uses_by_key_.end() && found->second.n_categories > 0;
    return is_known ? std::int64_t{feature.key} : -1;
}

void Vocabulary::new_edition() {
    static std::atomic<std::uint64_t> editions{0};
    edition_ = ++editions;
}

void Vocabulary::transfer(Archive& archive, const FeatureHasher& hasher) {
    archive.section("vocabulary", 2, [&](std::uint32_t version) {
        auto mode = static_cast<std::uint8_t>(mode_);
        archive.value(mode, 0, static_cast<std::uint8_t>(Mode::kFixed));
        mode_ = static_cast<Mode>(mode);
        archive.value(n_features_, n_features_, n_features_);
        archive.value(n_shared_, 0, n_features_);
        archive.count(round_);
        archive.count(crowded_until_);
        archive.count(n_turned_away_);
        entries_.resize(archive.length(entries_.size(), capacity(), sizeof(std::uint64_t)));
        for (Entry& entry : entries_) transfer_entry(archive, entry, version);
        if (!archive.is_snapshot()) {
            archive.value(hand_, 0, n_owned());
            archive.resizable(on_trial_, kMaxOnTrial);
            archive.require_within(on_trial_, 0, n_owned() - 1);
            sightings_.transfer(archive);
        }
    });
    if (!archive.loading()) return;
    hasher_ = hasher;
    positions_ = {};
    uses_by_key_.clear();
    missing_flags_.clear();
    never_missing_.clear();
    for (int position = 0; position < n_owned(); ++position) {
        const Entry& entry = entries_[position];
        index(position, 1);
        if (entry.missing_flag >= 0) missing_flags_.push_back(entry.missing_flag);
        if (entry.is_never_missing()) never_missing_.push_back(position);
    }
    new_edition();
}

void Vocabulary::transfer_entry(Archive& archive, Entry& entry, std::uint32_t version) const {
    archive.values(&entry.hash, 1);
    archive.values(&entry.key, 1);
    archive.value(entry.kind, kCategory, kLaterElement);
    archive.value(entry.traits, 0, 2 * kUsual - 1);
    if (version >= 2) archive.value(entry.length, 0, INT32_MAX);
    if (version >= 2 && entry.kind == kNumber)
        archive.value(entry.mean, -kMaxMagnitude, kMaxMagnitude);
    if ((entry.traits & kPinned) != 0) {
        archive.real(entry.centre);
        archive.real(entry.scale);
        archive.require(entry.scale > 0);
        archive.value(entry.missing_flag, -1, capacity() - 1);
    }
    if (archive.is_snapshot()) return;
    archive.value(entry.first_round, 0, round_);
    archive.value(entry.last_round, entry.first_round, round_);
    archive.count(entry.uses);
}

}  // namespace neuralbandit
