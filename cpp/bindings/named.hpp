#pragma once

#include "bindings/engine.hpp"
#include "bindings/reader.hpp"
#include "neuralbandit/named/named_policy.hpp"

namespace neuralbandit {

// A NamedPolicy as Python holds it. Use `named` only while holding the engine's turn.
struct NamedEngine {
    NamedEngine(const py::object& owner, Vocabulary contexts, RewardRange range)
        : owner(owner),
          engine(owner.cast<Engine&>()),
          named(engine.policy(), std::move(contexts), range),
          reader(named.hasher()) {}

    py::object owner;  // keeps the engine alive
    Engine& engine;
    NamedPolicy named;
    Reader reader;
};

}  // namespace neuralbandit
