// The forward and backward pass through one unit. Its weights are padded with zeros, so the
// activations may run on into a neighbour's: whatever lies past `size` counts for nothing.
#pragma once

#include "neuralbandit/nn/packet.hpp"

NEURALBANDIT_BEGIN

inline float dot(const float* weights, const float* activations, int size) {
    Packet total = simd::pmul(load(weights), load(activations));
    for (int i = kLanes; i < size; i += kLanes) {
        total = simd::pmadd(load(weights + i), load(activations + i), total);
    }
    return simd::predux(total);
}

// Given the unit's delta (its error times the step), writes the deltas of the sigmoid units that
// feed it, with zeros up to padded(size), and updates its weights.
inline void backpropagate_unit(float delta, float* weights, const float* activations, int size,
                               float* deltas) {
    const Packet step = broadcast(delta);
    const auto update = [&](int i, Packet activation) {
        const Packet weight = load(weights + i);
        const Packet change = simd::pmul(step, activation);
        const Packet damped = simd::pmul(weight, simd::psub(broadcast(1), activation));
        store(deltas + i, simd::pmul(change, damped));
        store(weights + i, simd::padd(weight, change));
    };
    int i = 0;
    for (; i + kLanes < size; i += kLanes) update(i, load(activations + i));
    const Packet ours =
        simd::pcmp_lt(simd::plset<Packet>(0), broadcast(static_cast<float>(size - i)));
    update(i, simd::pand(load(activations + i), ours));
}

NEURALBANDIT_END
