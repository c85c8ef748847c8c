// The logistic function, within 3e-7 of the true value, and within 0.001% of it in the lower tail.
#pragma once

#include "neuralbandit/nn/packet.hpp"

namespace neuralbandit {

// With exp(-z) = 2^n * 2^f, n whole and |f| <= 1/2, the ratio (f² + a + bf) / (f² + a - bf)
// stands for 2^f. The sigmoid divides anyway, so the ratio costs no division of its own.
[[gnu::always_inline]] inline Packet sigmoid(Packet z) {
    using Integers = simd::unpacket_traits<Packet>::integer_packet;
    constexpr float kA = 25.0391067F;  // a and b minimise the largest relative error
    constexpr float kB = 8.67783884F;
    constexpr float kSaturated = 80.0F;
    const Packet minus_log2_e = broadcast(-1.44269504F);
    // Adding this rounds to a whole number, and leaves 2^n's exponent field in the low bits.
    const Packet rounder = broadcast(0x1.8p23F + 127.0F);

    z = simd::pmax(broadcast(-kSaturated), simd::pmin(broadcast(kSaturated), z));
    const Packet n = simd::pmadd(z, minus_log2_e, rounder);
    const Packet f = simd::pmadd(z, minus_log2_e, simd::psub(rounder, n));
    const Packet power =
        simd::preinterpret<Packet>(simd::plogical_shift_left<23>(simd::preinterpret<Integers>(n)));
    const Packet even = simd::pmadd(f, f, broadcast(kA));
    const Packet below = simd::pmadd(f, broadcast(-kB), even);
    const Packet above = simd::pmadd(f, broadcast(kB), even);
    return simd::pdiv(below, simd::pmadd(power, above, below));
}

// In place, on padded(size) values.
inline void apply_sigmoid(float* values, int size) {
#pragma GCC unroll 4
    for (int i = 0; i < size; i += kLanes) store(values + i, sigmoid(load(values + i)));
}

}  // namespace neuralbandit
