// Counts sightings of features that have no position, in fixed memory, to find those that recur.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/base/random.hpp"
#include "neuralbandit/named/features.hpp"

namespace neuralbandit {

class SightingCounter {
public:
    struct Sightings {
        int count = 1;
        double mean_gap = 0;  // in rounds; 0 after one sighting
    };

    explicit SightingCounter(int n_positions)
        : n_cells_(std::clamp(kCellsPerPosition * std::min(n_positions, kMaxCells), kMinCells,
                              kMaxCells)) {}

    Sightings observe(const Feature& feature, std::int64_t round) {
        if (cells_.empty()) allocate();
        Cell& cell = cell_of(feature);
        const auto fingerprint = static_cast<std::uint32_t>(feature.hash);
        const auto now = static_cast<std::uint32_t>(round);
        // Every number has a key of its own, so numbers form one group.
        std::uint32_t& misses = misses_[feature.kind == kCategory ? feature.key % kGroups : 0];
        if (cell.count > 0 && cell.fingerprint == fingerprint) {
            misses = 0;
            const double gap = static_cast<double>(now - cell.first_round) / cell.count;
            if (cell.count < INT32_MAX) ++cell.count;
            return {static_cast<int>(cell.count), gap};
        }
        misses = std::min(misses + 1, kMissesPerStep * (kMaxThinning - 1));
        // An occupant gives way only by chance, or two that alternate would keep each other out.
        const std::uint64_t odds =
            (1 + misses / kMissesPerStep) * (1ULL + std::min(cell.count, 4U));
        if (scramble(feature.hash + round) % odds == 0) cell = {fingerprint, now, 1};
        return {};
    }

    void remove(const Feature& feature) {
        if (!cells_.empty()) cell_of(feature) = {};
    }

    void transfer(Archive& archive) {
        std::vector<std::uint32_t> used;  // each cell's index, then its fields
        for (std::uint32_t i = 0; i < cells_.size(); ++i) {
            const Cell& cell = cells_[i];
            if (cell.count > 0)
                used.insert(used.end(), {i, cell.fingerprint, cell.first_round, cell.count});
        }
        archive.resizable(used, 4 * kMaxCells);
        archive.resizable(misses_, kGroups);
        if (!archive.loading() || (used.empty() && misses_.empty())) return;
        allocate();
        archive.require(used.size() % 4 == 0);
        for (std::size_t i = 0; i < used.size(); i += 4) {
            archive.require(used[i] < n_cells_ && used[i + 3] <= INT32_MAX);
            cells_[used[i]] = {used[i + 1], used[i + 2], used[i + 3]};
        }
    }

private:
    static constexpr int kCellsPerPosition = 4;
    static constexpr int kMinCells = 1 << 12;
    static constexpr int kMaxCells = 1 << 20;
    static constexpr std::uint32_t kGroups = 1 << 10;

    // Ids would flush everything else from the cells. So a key whose values never come back has
    // ever fewer of them noted: one in two after this many, and so on down to one in kMaxThinning.
    static constexpr std::uint32_t kMissesPerStep = 512;
    static constexpr std::uint32_t kMaxThinning = 64;

    struct Cell {
        std::uint32_t fingerprint = 0;
        std::uint32_t first_round = 0;  // its low bits
        std::uint32_t count = 0;
    };

    Cell& cell_of(const Feature& feature) { return cells_[(feature.hash >> 32U) % n_cells_]; }

    void allocate() {
        cells_.resize(n_cells_);
        misses_.resize(kGroups);
    }

    std::uint32_t n_cells_;
    std::vector<Cell> cells_;
    // By group of keys: how many new features have come since one came back.
    std::vector<std::uint32_t> misses_;
};

}  // namespace neuralbandit
