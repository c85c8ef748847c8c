#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace neuralbandit {

// Saturated sigmoids produce denormal numbers, which are very slow on some CPUs. This treats them
// as zero within a scope, and gives the caller's floating-point mode back afterwards.
class FlushDenormals {
public:
    explicit FlushDenormals(bool enabled = true) : callers_mode_(mode()) {
        if (enabled) set_mode(callers_mode_ | kFlushBits);
    }
    ~FlushDenormals() { set_mode(callers_mode_); }
    FlushDenormals(const FlushDenormals&) = delete;
    FlushDenormals& operator=(const FlushDenormals&) = delete;

private:
#if defined(__x86_64__)
    static constexpr std::uint64_t kFlushBits = 0x8040;  // MXCSR: FTZ and DAZ
    static std::uint64_t mode() { return _mm_getcsr(); }
    static void set_mode(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
    static constexpr std::uint64_t kFlushBits = 1U << 24U;  // FPCR: FZ
    static std::uint64_t mode() {
        std::uint64_t bits = 0;
        asm volatile("mrs %0, fpcr" : "=r"(bits));
        return bits;
    }
    static void set_mode(std::uint64_t bits) {
        asm volatile("msr fpcr, %0" : : "r"(bits) : "memory");
    }
#else
    static constexpr std::uint64_t kFlushBits = 0;
    static std::uint64_t mode() { return 0; }
    static void set_mode(std::uint64_t /*bits*/) {}
#endif

    std::uint64_t callers_mode_;
};

}  // namespace neuralbandit
