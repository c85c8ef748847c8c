// The core reports bad values as std::invalid_argument, and sizes it refuses as MemoryLimit.
#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace neuralbandit {

struct MemoryLimit : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// A bad value that a caller acts on, so each kind has a type of its own in Python.
struct Refusal : std::invalid_argument {
    enum Kind : std::uint8_t { kUnknownArm, kDuplicateArm, kUnknownBudget };

    Refusal(Kind kind, const std::string& text) : std::invalid_argument(text), kind(kind) {}
    Kind kind;
};

template <typename... Parts>
std::string message(const Parts&... parts) {
    std::ostringstream text;
    (text << ... << parts);
    return text.str();
}

// By value, so that a hot caller need not keep the parts in memory.
template <typename... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[noreturn, gnu::cold, gnu::noinline]] void reject(Parts... parts) {
    throw std::invalid_argument(message(parts...));
}

}  // namespace neuralbandit
