// The forward and backward pass through output units, whose weights lie in the same lanes as their
// inputs.
#pragma once

#include "neuralbandit/nn/packet.hpp"

namespace neuralbandit {

// Consecutive columns, as the whole packets that cover them, with masks for those at either end.
struct Columns {
    Columns(int first_column, int size)
        : first(first_column),
          count(size),
          begin(first - first % kLanes),
          end(padded(first + count)),
          head(mask(begin)),
          tail(end - begin > kLanes ? mask(end - kLanes) : broadcast(0)) {}

    int first;
    int count;
    int begin;
    int end;
    Packet head;
    Packet tail;

private:
    Packet mask(int from) const {
        const Packet lanes = simd::plset<Packet>(0);
        return simd::pandnot(simd::pcmp_lt(lanes, broadcast(first + count - from)),
                             simd::pcmp_lt(lanes, broadcast(first - from)));
    }
};

// Σ weights[j] * activations[j] over the columns, where both pointers are to column `begin`.
inline float dot(const float* weights, const float* activations, const Columns& columns) {
    const int last = columns.end - columns.begin - kLanes;
    Packet total = simd::pmul(simd::pand(load(weights), columns.head), load(activations));
    total = simd::pmadd(simd::pand(load(weights + last), columns.tail), load(activations + last),
                        total);
    for (int j = kLanes; j < last; j += kLanes) {
        total = simd::pmadd(load(weights + j), load(activations + j), total);
    }
    return simd::predux(total);
}

// On entry, deltas[j] is the delta (the error times the step) of the output that sigmoid unit j
// feeds. Updates that weight, and replaces the delta by the unit's own.
inline void backpropagate_outputs(float* weights, const float* activations, int width,
                                  float* deltas) {
    for (int j = 0; j < width; j += kLanes) {
        const Packet weight = load(weights + j);
        const Packet activation = load(activations + j);
        const Packet change = simd::pmul(load(deltas + j), activation);
        store(deltas + j,
              simd::pmul(change, simd::pmul(weight, simd::psub(broadcast(1), activation))));
        store(weights + j, simd::padd(weight, change));
    }
}

}  // namespace neuralbandit
