// The latest rounds, with contexts kept raw so that they stay right when a scale moves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "neuralbandit/adaptive/encoder.hpp"
#include "neuralbandit/base/archive.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class Replay {
public:
    // Whichever fills first. On Covertype, half as much costs about a quarter of a point.
    static constexpr int kMaxRounds = 1 << 18;
    static constexpr int kMaxValues = 1 << 22;
    static constexpr int kMaxContextSize = 1 << 20;

    struct Round {
        const double* values;  // followed by the slots
        int size;
        int arm;
        float reward;
    };
    static constexpr double kMaxBytes =
        1.0 * kMaxRounds * sizeof(Round) + 1.0 * kMaxValues * (sizeof(int) + sizeof(double));

    Replay();

    // Rounds are numbered from 0; those from begin() to before end() are held.
    std::int64_t begin() const { return begin_; }
    std::int64_t end() const { return end_; }
    const Round& operator[](std::int64_t round) const { return rounds_[place_of(round)]; }
    RawContext context(const Round& round) const {
        return {round.size, reinterpret_cast<const int*>(round.values + round.size), round.values};
    }

    // A batch is scattered over more memory than any cache holds, so ask for all of it first.
    void prefetch(std::int64_t round) const { __builtin_prefetch(&rounds_[place_of(round)]); }
    void prefetch(const Round& round) const;

    void add(const RawContext& context, int arm, float reward);

    void transfer(Archive& archive, int n_slots, int n_arms);

private:
    // Contexts lie end to end in blocks, and a block is freed when its last round is dropped.
    struct Block {
        std::vector<double> words;  // never grows beyond what it first reserved
        std::int64_t last_round = 0;
    };

    const double* store(const RawContext& context);
    std::size_t place_of(std::int64_t round) const {
        return static_cast<std::size_t>(round - origin_) % kMaxRounds;
    }

    std::int64_t origin_ = 0;  // the round that was stored first
    std::int64_t begin_ = 0;
    std::int64_t end_ = 0;
    int held_values_ = 0;
    std::vector<Round> rounds_;
    std::deque<Block> blocks_;
};

}  // namespace adaptive
NEURALBANDIT_END
