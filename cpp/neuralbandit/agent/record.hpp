// What an agent keeps of a decision. Millions may be pending, so the usual one is two allocations.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "neuralbandit/agent/ids.hpp"
#include "neuralbandit/named/description.hpp"
#include "neuralbandit/named/names.hpp"

namespace neuralbandit {

constexpr double kNever = std::numeric_limits<double>::infinity();

// What was on offer, as it is stored. One that repeats is the same object.
struct OfferText {
    std::int64_t id = 0;
    std::string names;  // a JSON list; of indices, if the candidates are nameless
    // The features that came with each candidate: their id and JSON, or 0 and null.
    std::vector<std::pair<std::int64_t, std::shared_ptr<const std::string>>> overlays;

    std::size_t bytes() const {
        std::size_t bytes = 200 + names.size();
        for (const auto& [key, json] : overlays) bytes += json ? 120 + json->size() : 24;
        return bytes;
    }
};

// Stores hold these values.
enum Flag : std::uint16_t {
    kHeldOut = 1,
    kErased = 2,
    kForgotten = 4,
    kCandidate = 8,  // it played something that is not an arm
    kNameless = 16,
    kDropped = 32,      // by downtime
    kClosedEarly = 64,  // before an older decision with a longer window
    kInBatch = 128,
    kSticky = 256,
    kSkipsSilence = 512,   // with no reward, it has no outcome
    kForced = 4096,        // nothing on offer was affordable
    kCutShort = 8192,      // too little was affordable to fill its ranking
    kCarriedOver = 16384,  // it was drawn in one period of a budget, and recorded in another
    kTeachesNothing = kHeldOut | kErased | kForgotten,
};

// Where a decision is on its way to being released. Checkpoints hold these values.
enum class Place : std::uint8_t {
    kQueued,
    kOvertaken,  // it is released as soon as it is settled
    kDropped,    // it takes a reward, but is never released
    kReleased,
};

// How far the Teacher has got with a decision. Checkpoints hold these values.
enum Teaching : std::uint8_t {
    kFollowed = 1,  // it may teach before it is released
    kAgeing = 2,    // it has no answer yet, and can still get one
    kAwaited = 4,   // it counts as pending
    kReported = 8,
    kHeard = 16,  // its reward waits for the next sweep
    kDue = 32,
    kExposed = 64,   // the policy has counted it
    kExcused = 128,  // it was superseded before its silence said anything
};

struct Record;
using RecordPointer = std::shared_ptr<Record>;
using Parts = std::vector<std::pair<std::string, double>>;  // by name

// What has become of a decision. A checkpoint holds this, and its row holds the rest.
struct Standing {
    bool is_settled = false;  // by a final reward, or by the end of its window
    bool is_open = false;     // it is among the OpenDecisions
    Place place = Place::kQueued;
    std::uint8_t teaching = 0;
    std::uint8_t stages = 0;  // of age, that it has entered
    std::uint32_t slot = 0;   // among those of that age
    std::uint32_t turn = 0;   // counts decisions alone, where its number also counts restarts
    double origin = kNever;   // of its age, in steady time: the first report after it was made
    double taught = 0;        // the reward that the policy has been told of
    double start = 0;         // of its window, in steady time
    double superseded_at = kNever;  // by the same visitor's next decision, in steady time
    double reward = 0;              // once it is settled; NaN if it has no outcome
};

struct Record : Standing {
    // What most decisions lack.
    struct Extras {
        RecordPointer above;                     // the slot before, in a ranking
        std::shared_ptr<const OfferText> offer;  // null for every arm in service
        DescriptionPointer shown;
        Parts parts;
    };

    // Only a ranking's first slot is given the context.
    void set_text(std::string_view name, std::string_view memo, std::string_view visitor,
                  std::string_view context) {
        const std::array parts{name, memo, visitor, context};
        Text text(new char[name.size() + memo.size() + visitor.size() + context.size()]);
        for (std::uint32_t i = 0, end = 0; i < parts.size(); ++i)
            ends_[i] = end += parts[i].copy(text.get() + end, parts[i].size());
        text_ = std::move(text);
    }
    Name name() const { return Name(text(0, ends_[0])); }  // a nameless candidate's is its index
    std::string_view memo() const { return text(ends_[0], ends_[1]); }
    std::string_view visitor() const { return text(ends_[1], ends_[2]); }
    std::string_view context() const {
        const Record* first = this;
        while (first->extras().above) first = first->extras().above.get();
        return first->text(first->ends_[2], first->ends_[3]);
    }

    const Extras& extras() const {
        static const Extras none;
        return extras_ ? *extras_ : none;
    }
    Extras& edit_extras() { return *(extras_ ? extras_ : extras_ = std::make_unique<Extras>()); }

    bool has(unsigned flag) const { return (flags & flag) != 0; }
    bool is(Teaching state) const { return (teaching & state) != 0; }
    // False if it was clear already.
    bool clear(Teaching state) { return (std::exchange(teaching, teaching & ~state) & state) != 0; }
    double deadline() const { return start + window; }
    // Decisions with the same terms close in the order in which they were made.
    std::pair<double, bool> terms() const { return {window, has(kInBatch)}; }

    std::int64_t number = 0;
    Id id;
    double time = 0;
    double window = 0;
    double probability = 1;
    double default_reward = 0;
    std::int64_t arms_as_of = 0;  // the latest event that its chooser knew of
    // Its neighbours among the same visitor's open decisions.
    Record* earlier = nullptr;
    Record* later = nullptr;
    int arm = -1;
    std::uint16_t flags = 0;
    std::uint8_t position = 0;

private:
    using Text = std::unique_ptr<char[]>;  // NOLINT(*-c-arrays): a std::string is 24 bytes more

    std::string_view text(std::size_t from, std::size_t to) const {
        return {text_.get() + from, to - from};
    }

    Text text_;
    std::array<std::uint32_t, 4> ends_{};
    std::unique_ptr<Extras> extras_;
};

}  // namespace neuralbandit
