#include "neuralbandit/nn/row_kernels.hpp"

#include <algorithm>

namespace neuralbandit {

namespace {

// Packets of a row that stay in registers while the inputs go by. SSE and AVX2 have 16 registers.
constexpr int kStripPackets = 14;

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
struct ListedStrip {
    [[gnu::always_inline]] static void run(const Context& input, const float* const* packets,
                                           std::size_t stride, int bias_row, float* sums) {
        Packet totals[Packets];
#pragma GCC unroll 16
        for (int p = 0; p < Packets; ++p) {
            totals[p] = bias_row != kNoBias ? load(packets[p] + bias_row * stride) : broadcast(0);
        }
        for (int i = 0; i < input.size; ++i) {
            const std::size_t row = input.indices[i] * stride;
            const Packet value = broadcast(input.values[i]);
#pragma GCC unroll 16
            for (int p = 0; p < Packets; ++p) {
                totals[p] = simd::pmadd(value, load(packets[p] + row), totals[p]);
            }
        }
#pragma GCC unroll 16
        for (int p = 0; p < Packets; ++p) store(sums + p * kLanes, totals[p]);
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

void sum_listed_rows(const Context& input, const float* const* packets, int count,
                     std::size_t stride, int bias_row, float* sums) {
    for (int done = 0; done < count; done += kListedPackets) {
        run_strip<ListedStrip, kListedPackets>(std::min(kListedPackets, count - done), input,
                                               packets + done, stride, bias_row,
                                               sums + done * kLanes);
    }
}

// Two packets of columns at a time, whose weights stay cached while the rows of inputs go by.
void multiply(const float* inputs, int count, int n_inputs, const float* rows, int width,
              float* sums) {
    const std::size_t size = n_inputs;
    for (int column = 0; column < width; column += 2 * kLanes) {
        const int second = std::min(column + kLanes, width - kLanes);
        for (std::size_t first = 0; first < static_cast<std::size_t>(count);
             first += kProductRows) {
            Packet left[kProductRows], right[kProductRows];
            std::fill_n(left, kProductRows, load(rows + size * width + column));
            std::fill_n(right, kProductRows, load(rows + size * width + second));
            for (std::size_t i = 0; i < size; ++i) {
#pragma GCC unroll 8
                for (int r = 0; r < kProductRows; ++r) {
                    const Packet value = broadcast(inputs[(first + r) * size + i]);
                    left[r] = simd::pmadd(value, load(rows + i * width + column), left[r]);
                    right[r] = simd::pmadd(value, load(rows + i * width + second), right[r]);
                }
            }
#pragma GCC unroll 8
            for (int r = 0; r < kProductRows; ++r) {
                store(sums + (first + r) * width + column, left[r]);
                store(sums + (first + r) * width + second, right[r]);
            }
        }
    }
}

void add_to_rows(const Context& input, float* rows, std::size_t stride, int width,
                 const float* deltas) {
    const Context x = input;  // a packet store could alias the reference, and force reloads
    for (int i = 0; i < x.size; ++i) {
        float* row = rows + x.indices[i] * stride;
        const Packet value = broadcast(x.values[i]);
#pragma GCC unroll 4
        for (int j = 0; j < width; j += kLanes) {
            store(row + j, simd::pmadd(value, load(deltas + j), load(row + j)));
        }
    }
}

}  // namespace neuralbandit
