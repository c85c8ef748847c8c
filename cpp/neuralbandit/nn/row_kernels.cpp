#include "neuralbandit/nn/row_kernels.hpp"

#include <algorithm>

#include "neuralbandit/nn/sigmoid.hpp"

NEURALBANDIT_BEGIN

namespace {

// Packets of a row that stay in registers while the inputs go by. SSE and AVX2 have 16 registers.
constexpr int kStripPackets = 14;

// With few inputs, a short strip and the sigmoid of the one before fit together in the window of
// instructions that a processor overlaps.
constexpr int kFewInputs = 32;
constexpr int kShortStripPackets = 7;

template <int Packets>
struct SumStrip {
    [[gnu::always_inline]] static void run(int column, const Context& input, const float* rows,
                                           std::size_t stride, const float* bias, float* sums) {
        Packet totals[Packets];
#pragma GCC unroll 16
        for (int p = 0; p < Packets; ++p) {
            totals[p] = bias != nullptr ? load(bias + column + p * kLanes) : broadcast(0);
        }
        for (int i = 0; i < input.size; ++i) {
            const float* row = rows + input.indices[i] * stride + column;
            const Packet value = broadcast(input.values[i]);
#pragma GCC unroll 16
            for (int p = 0; p < Packets; ++p) {
                totals[p] = simd::pmadd(value, load(row + p * kLanes), totals[p]);
            }
        }
#pragma GCC unroll 16
        for (int p = 0; p < Packets; ++p) store(sums + column + p * kLanes, totals[p]);
    }
};

template <int Packets>
struct AddStrip {
    // The context is a copy, since a packet store could alias a reference and force reloads.
    static void run(int column, Context input, float* rows, std::size_t stride,
                    const float* deltas) {
        Packet steps[Packets];
#pragma GCC unroll 16
        for (int p = 0; p < Packets; ++p) steps[p] = load(deltas + column + p * kLanes);
        for (int i = 0; i < input.size; ++i) {
            float* row = rows + input.indices[i] * stride + column;
            const Packet value = broadcast(input.values[i]);
#pragma GCC unroll 16
            for (int p = 0; p < Packets; ++p) {
                store(row + p * kLanes, simd::pmadd(value, steps[p], load(row + p * kLanes)));
            }
        }
    }
};

// Turns the strip's width into a compile-time constant.
template <template <int> class Strip, int Packets = kStripPackets, typename... Arguments>
[[gnu::always_inline]] inline void run_strip(int packets, const Arguments&... arguments) {
    if (packets == Packets) {
        Strip<Packets>::run(arguments...);
    } else if constexpr (Packets > 1) {
        run_strip<Strip, Packets - 1>(packets, arguments...);
    }
}

// The last two strips are made alike, since a short one waits on its few running sums.
int packets_from(int column, int width) {
    const int left = (width - column) / kLanes;
    if (left <= kStripPackets) return left;
    return std::min(kStripPackets, (left + 1) / 2);
}

}  // namespace

void sum_rows(const Context& input, const float* rows, std::size_t stride, int width,
              const float* bias, float* sums) {
    for (int column = 0, packets = 0; column < width; column += packets * kLanes) {
        packets = packets_from(column, width);
        run_strip<SumStrip>(packets, column, input, rows, stride, bias, sums);
    }
}

float* activate_rows(const Context& input, const float* rows, std::size_t stride, int width,
                     const float* bias, float* sums, float* pending) {
    if (input.size > kFewInputs) {
        sum_rows(input, rows, stride, width, bias, sums);
        return pending;
    }
    for (int column = 0; column < width; column += kShortStripPackets * kLanes) {
        const int packets = std::min(kShortStripPackets, (width - column) / kLanes);
        run_strip<SumStrip, kShortStripPackets>(packets, column, input, rows, stride, bias, sums);
        for (; sums + column - pending >= 2 * kLanes; pending += 2 * kLanes) {
            sigmoid_of_packets<2>(pending);
        }
    }
    return pending;
}

void add_to_rows(const Context& input, float* rows, std::size_t stride, int width,
                 const float* deltas) {
    for (int column = 0, packets = 0; column < width; column += packets * kLanes) {
        packets = packets_from(column, width);
        run_strip<AddStrip>(packets, column, input, rows, stride, deltas);
    }
}

NEURALBANDIT_END
