// The logistic function, within 3e-7 of the true value, and within 0.001% of it in the lower tail.
#pragma once

#include "neuralbandit/nn/packet.hpp"

NEURALBANDIT_BEGIN

// With exp(-z) = 2^n * 2^f, n whole and |f| <= 1/2, the ratio (f² + a + bf) / (f² + a - bf)
// stands for 2^f. The sigmoid divides anyway, so the ratio costs no division of its own.
//
// Each step waits for the one before, so `Packets` packets go through the steps side by side.
template <int Packets>
[[gnu::always_inline]] inline void sigmoid_of_packets(float* values) {
    using Integers = simd::unpacket_traits<Packet>::integer_packet;
    constexpr float kA = 25.0391067F;  // a and b minimise the largest relative error
    constexpr float kB = 8.67783884F;
    constexpr float kSaturated = 80.0F;
    const Packet minus_log2_e = broadcast(-1.44269504F);
    // Adding this rounds to a whole number, and leaves 2^n's exponent field in the low bits.
    const Packet rounder = broadcast(0x1.8p23F + 127.0F);

    Packet z[Packets], n[Packets], f[Packets], above[Packets], below[Packets];
    const auto each = [](const auto& step) {
#pragma GCC unroll 4
        for (int p = 0; p < Packets; ++p) step(p);
    };
    each([&](int p) { z[p] = simd::pmin(broadcast(kSaturated), load(values + p * kLanes)); });
    each([&](int p) { z[p] = simd::pmax(broadcast(-kSaturated), z[p]); });
    each([&](int p) { n[p] = simd::pmadd(z[p], minus_log2_e, rounder); });
    each([&](int p) { f[p] = simd::psub(rounder, n[p]); });
    each([&](int p) { f[p] = simd::pmadd(z[p], minus_log2_e, f[p]); });
    each([&](int p) {
        const Integers exponent = simd::plogical_shift_left<23>(simd::preinterpret<Integers>(n[p]));
        n[p] = simd::preinterpret<Packet>(exponent);  // now 2^n
    });
    each([&](int p) { above[p] = simd::pmadd(f[p], f[p], broadcast(kA)); });
    each([&](int p) {
        below[p] = simd::pmadd(f[p], broadcast(-kB), above[p]);
        above[p] = simd::pmadd(f[p], broadcast(kB), above[p]);
    });
    each([&](int p) { above[p] = simd::pmadd(n[p], above[p], below[p]); });
    each([&](int p) { store(values + p * kLanes, simd::pdiv(below[p], above[p])); });
}

// In place, on padded(size) values.
inline void apply_sigmoid(float* values, int size) {
    int i = 0;
    for (; i + kLanes < size; i += 2 * kLanes) sigmoid_of_packets<2>(values + i);
    if (i < size) sigmoid_of_packets<1>(values + i);
}

NEURALBANDIT_END
