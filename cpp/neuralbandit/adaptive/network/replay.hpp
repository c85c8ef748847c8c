// The latest rounds, with features kept raw so that they stay right when a scale moves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/features/scaler.hpp"
#include "neuralbandit/base/archive.hpp"

namespace neuralbandit::adaptive {

// What is kept of a round beside its features.
struct Played {
    std::int64_t number = 0;  // the caller's, or 0
    double reward = 0;        // in the user's unit, over all of its updates
    float exposure = 1;       // likewise
    int arm = 0;
    int position = 0;
    float offset = 0;         // in its log odds: the level, and its slot
    float weight = 0;         // 0 once it has been erased
    float size_forecast = 0;  // when its response came; see SizeModel
};

class Replay {
public:
    // Whichever fills first. On Covertype, half as much costs about a quarter of a point.
    static constexpr int kMaxRounds = 1 << 18;
    static constexpr int kMaxValues = 1 << 22;
    static constexpr int kMaxContextSize = 1 << 20;
    static constexpr int kMaxPriority = 255;

    struct Round : Played {
        int block = 0;
        int start = 0;
        int context_size = 0;
        int description_size = -1;  // of one that has none
    };
    static constexpr double kMaxBytes =
        1.0 * kMaxRounds * sizeof(Round) + 1.0 * kMaxValues * (sizeof(int) + sizeof(double));

    Replay();

    // Rounds are numbered from 0; those from begin() to before end() are held.
    std::int64_t begin() const { return begin_; }
    std::int64_t end() const { return end_; }
    Round& operator[](std::int64_t round) { return rounds_[place_of(round)]; }
    const Round& operator[](std::int64_t round) const { return rounds_[place_of(round)]; }
    RawFeatures context(const Round& round) const { return features(round, 0, round.context_size); }
    RawFeatures description(const Round& round) const {
        return features(round, round.context_size, round.description_size);
    }
    // How wrong the round's last forecast was. They lie apart, so that drawing by them is quick.
    std::uint8_t& priority(std::int64_t round) { return priorities_[place_of(round)]; }

    // A batch is scattered over more memory than any cache holds, so ask for all of it first.
    void prefetch(std::int64_t round) const { __builtin_prefetch(&rounds_[place_of(round)]); }
    void prefetch(const Round& round) const;

    void add(const Played& played, const RawFeatures& context, const RawFeatures& description);

    // The latest round that has this number of the caller's, or -1. It may miss one that is held,
    // if numbers are far from consecutive.
    std::int64_t find(std::int64_t number);

    template <typename Predicate>
    void erase(const Predicate& is_erased) {
        for (Round& round : rounds_) {
            if (round.weight == 0 || !is_erased(round.number)) continue;
            Block& block = blocks_[round.block];
            std::fill_n(block.values.data() + round.start, size_of(round), 0);
            std::fill_n(block.places.data() + round.start, size_of(round), 0);
            held_values_ -= size_of(round);
            round = {{}, round.block};
        }
        numbered_.clear();
    }

    void transfer(Archive& archive, std::uint32_t version, int n_context_places,
                  int n_description_places, int n_arms);

private:
    // Features lie end to end in blocks, and a block is used again when its last round is dropped.
    struct Block {
        std::vector<int> places;
        std::vector<double> values;
        int used = 0;
        std::int64_t last_round = -1;
    };

    static int size_of(const Round& round) {
        return round.context_size + std::max(round.description_size, 0);
    }
    RawFeatures features(const Round& round, int skipped, int size) const {
        const Block& block = blocks_[round.block];
        return {size, block.places.data() + round.start + skipped,
                block.values.data() + round.start + skipped};
    }
    void make_room(int size);
    std::size_t place_of(std::int64_t round) const {
        return static_cast<std::size_t>(round - origin_) % kMaxRounds;
    }

    std::int64_t origin_ = 0;  // the round that was stored first
    std::int64_t begin_ = 0;
    std::int64_t end_ = 0;
    int held_values_ = 0;
    std::vector<Round> rounds_;
    std::vector<std::uint8_t> priorities_;
    // Rounds by their numbers' remainders, up to `numbered_end_`. It is built when first needed.
    std::vector<std::int64_t> numbered_;
    std::int64_t numbered_end_ = 0;
    std::vector<Block> blocks_{1};
    int open_block_ = 0;
};

}  // namespace neuralbandit::adaptive
