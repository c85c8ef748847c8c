// The forward and backward pass through one unit, whose inputs lie at [begin, end) of whole
// packets. Its weights are zero outside that range, so a neighbour's activations count for nothing.
#pragma once

#include "neuralbandit/nn/packet.hpp"

NEURALBANDIT_BEGIN

inline float dot(const float* weights, const float* activations, int end) {
    Packet total = simd::pmul(load(weights), load(activations));
    for (int i = kLanes; i < end; i += kLanes) {
        total = simd::pmadd(load(weights + i), load(activations + i), total);
    }
    return simd::predux(total);
}

// All bits set in the first `count` lanes, for 0 <= count <= kLanes.
inline Packet first_lanes(int count) {
    return simd::pcmp_lt(simd::plset<Packet>(0), broadcast(static_cast<float>(count)));
}

// Given the unit's delta (its error times the step), updates its weights and writes the deltas of
// the sigmoid units that feed it. Deltas before `begin`, which is less than kLanes, are kept, and
// those from `end` to padded(end) become zero.
inline void backpropagate_unit(float delta, float* weights, const float* activations, int begin,
                               int end, float* deltas) {
    const Packet step = broadcast(delta);
    const Packet before = first_lanes(begin);
    Packet kept = simd::pand(load(deltas), before);
    Packet activation = simd::pandnot(load(activations), before);
    const auto update = [&](int i) {
        const Packet weight = load(weights + i);
        const Packet change = simd::pmul(step, activation);
        const Packet damped = simd::pmul(weight, simd::psub(broadcast(1), activation));
        store(deltas + i, simd::pmadd(change, damped, kept));
        store(weights + i, simd::padd(weight, change));
    };
    int i = 0;
    for (; i + kLanes < end; i += kLanes) {
        update(i);
        kept = broadcast(0);
        activation = load(activations + i + kLanes);
    }
    activation = simd::pand(activation, first_lanes(end - i));
    update(i);
}

NEURALBANDIT_END
