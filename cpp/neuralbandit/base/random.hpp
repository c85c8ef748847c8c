// SplitMix64 (Steele, Lea and Flood, 2014). The standard library's distributions differ between
// compilers, so every draw is made here from raw bits.
#pragma once

#include <cmath>
#include <cstdint>

namespace neuralbandit {

inline std::uint64_t scramble(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBULL;
    return bits ^ (bits >> 31U);
}

// Each use of a seed has a generator of its own, so that one never shifts another's draws.
enum class Purpose : std::uint8_t { kWeights = 1, kExploration = 2, kReplay = 3 };

class Random {
public:
    Random(std::uint64_t seed, Purpose purpose)
        : state_(mix(seed, static_cast<std::uint64_t>(purpose))) {}

    // An independent generator, the same for the same key.
    Random branch(std::uint64_t key) const {
        Random child = *this;
        child.state_ = mix(state_, key);
        return child;
    }

    std::uint64_t bits() { return scramble(state_ += kStride); }

    // In [0, 1).
    double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

    // In [0, count).
    int below(int count) { return static_cast<int>(uniform() * count); }

    // Standard normal, by Box and Muller.
    double normal() {
        const double radius = std::sqrt(-2 * std::log(1 - uniform()));
        return radius * std::cos(6.283185307179586 * uniform());
    }

    std::uint64_t state() const { return state_; }
    void set_state(std::uint64_t state) { state_ = state; }

private:
    static constexpr std::uint64_t kStride = 0x9E3779B97F4A7C15ULL;

    static std::uint64_t mix(std::uint64_t state, std::uint64_t key) {
        return scramble(scramble(state + kStride) + key);
    }

    std::uint64_t state_;
};

}  // namespace neuralbandit
