// What an agent keeps of a decision.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "neuralbandit/agent/ids.hpp"
#include "neuralbandit/named/description.hpp"
#include "neuralbandit/named/names.hpp"

NEURALBANDIT_BEGIN

// What was on offer, in the form in which it is stored. One that repeats is the same object.
struct Lineup {
    std::int64_t id = 0;
    std::string names;               // a JSON list; of indices, if the candidates are nameless
    std::vector<Json> descriptions;  // these two only for an agent without a store
    std::vector<Json> overlays;

    mutable std::uint64_t stored_in = 0;  // as in a Description
    mutable int n_in_history = 0;

    std::size_t bytes() const {
        std::size_t bytes = 200 + names.size();
        for (const Json& json : overlays) bytes += json ? 100 + json->size() : 0;
        return bytes + sizeof(Json) * (descriptions.size() + overlays.size());
    }
};

// What the slots of one request share.
struct Page {
    Parsed context;
    std::string visitor;  // may be empty
    std::shared_ptr<const Lineup> lineup;
    std::vector<Name> ranking;  // if there are several slots
    int n_unreleased = 0;
};

// Stores hold these values.
enum Flag : std::uint8_t {
    kHeldOut = 1,
    kErased = 2,
    kForgotten = 4,
    kCandidate = 8,  // it played something that is not an arm
    kNameless = 16,
    kTeachesNothing = kHeldOut | kErased | kForgotten,
};

// Checkpoints hold these values.
enum class Place : std::uint8_t {
    kQueued,
    kOvertaken,  // it is released as soon as it is settled
    kDropped,    // it takes a reward, but is never released
};

struct Record {
    std::int64_t number = 0;
    double start = 0;  // of its window, in steady time
    double reward = 0;
    bool is_settled = false;
    Place place = Place::kQueued;
    std::uint8_t flags = 0;
    std::vector<std::pair<std::string, double>> parts;  // by name

    // The rest is in the decision's row, so a checkpoint leaves it out.
    Id id{};
    double time = 0;
    std::int64_t arms_as_of = 0;  // the latest event that its chooser knew of
    std::shared_ptr<Page> page;
    Name name;  // a nameless candidate's is its index
    int arm = -1;
    DescriptionPointer shown;
    int position = 0;
    double probability = 1;
    double default_reward = 0;
    std::string memo;
};

NEURALBANDIT_END
