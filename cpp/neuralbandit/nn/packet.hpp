// One vector register of floats, as wide as this build's instruction set, through Eigen.
#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <new>
#include <vector>

namespace neuralbandit {

namespace simd = Eigen::internal;

using Packet = simd::packet_traits<float>::type;
constexpr int kLanes = simd::packet_traits<float>::size;
static_assert(kLanes >= 4, "the core needs vector instructions: SSE2 or NEON at least");

// Kernels work in whole packets, so their arrays are padded to this length.
constexpr int padded(int size) { return (size + kLanes - 1) / kLanes * kLanes; }

inline Packet load(const float* from) { return simd::ploadu<Packet>(from); }
inline void store(float* to, Packet values) { simd::pstoreu(to, values); }
inline Packet broadcast(float value) { return simd::pset1<Packet>(value); }

// Starts arrays on a cache line, so that no packet straddles two.
template <typename T>
struct CacheLineAllocator {
    using value_type = T;
    static constexpr std::align_val_t kAlignment{64};

    CacheLineAllocator() = default;
    template <typename Other>
    CacheLineAllocator(const CacheLineAllocator<Other>& /*other*/) {}

    T* allocate(std::size_t count) {
        return static_cast<T*>(::operator new(count * sizeof(T), kAlignment));
    }
    void deallocate(T* array, std::size_t /*count*/) { ::operator delete(array, kAlignment); }
    bool operator==(const CacheLineAllocator& /*other*/) const { return true; }
    bool operator!=(const CacheLineAllocator& /*other*/) const { return false; }
};

using Floats = std::vector<float, CacheLineAllocator<float>>;

}  // namespace neuralbandit
