// Small kernels that each do one thing as fast as the machine can. rates.py times them.
#include <cstdint>

#include "neuralbandit/nn/sigmoid.hpp"

using neuralbandit::kLanes;
using neuralbandit::load;
using neuralbandit::Packet;
using neuralbandit::store;
namespace simd = neuralbandit::simd;

namespace {

constexpr int kChains = 12;  // independent ones, to hide each instruction's latency

template <typename Step>
std::int64_t run_chains(float* data, std::int64_t size, std::int64_t passes, const Step& step) {
    Packet chains[kChains];
    for (int i = 0; i < kChains; ++i) chains[i] = load(data + i * kLanes);
    const std::int64_t strips = size / (kChains * kLanes);
    for (std::int64_t pass = 0; pass < passes; ++pass) {
        for (std::int64_t strip = 0; strip < strips; ++strip) {
            float* values = data + strip * kChains * kLanes;
#pragma GCC unroll 12
            for (int i = 0; i < kChains; ++i) step(chains[i], values + i * kLanes);
        }
    }
    for (int i = 0; i < kChains; ++i) store(data + i * kLanes, chains[i]);
    return passes * strips * kChains * kLanes;
}

}  // namespace

// Each goes over `size` zeros `passes` times, and returns the number of values handled.
extern "C" {

std::int64_t multiply_add(float* data, std::int64_t size, std::int64_t passes) {
    const Packet factor = load(data);
    return run_chains(data, size, passes, [&](Packet& chain, float* /*values*/) {
        chain = simd::pmadd(chain, factor, factor);
    });
}

std::int64_t sigmoids(float* data, std::int64_t size, std::int64_t passes) {
    for (std::int64_t pass = 0; pass < passes; ++pass) {
        neuralbandit::apply_sigmoid(data, static_cast<int>(size));
    }
    return passes * size;
}

std::int64_t reads(float* data, std::int64_t size, std::int64_t passes) {
    return run_chains(data, size, passes, [](Packet& chain, float* values) {
        chain = simd::padd(chain, load(values));
    });
}

std::int64_t updates(float* data, std::int64_t size, std::int64_t passes) {
    return run_chains(data, size, passes, [](Packet& chain, float* values) {
        store(values, simd::padd(chain, load(values)));
    });
}
}
