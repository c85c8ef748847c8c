// Counts sightings of features that have no position, in fixed memory, to find those that recur.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/named/features.hpp"

namespace neuralbandit {

class SightingCounter {
public:
    struct Sightings {
        int count = 1;
        double mean_gap = 0;  // in rounds; 0 after one sighting
    };

    explicit SightingCounter(int n_positions);

    Sightings observe(const Feature& feature, std::int64_t round);
    void remove(const Feature& feature);
    void transfer(Archive& archive);

private:
    struct Cell {
        std::uint32_t fingerprint = 0;
        std::uint32_t first_round = 0;  // its low bits
        std::uint32_t count = 0;
    };

    Cell& cell_of(const Feature& feature) { return cells_[(feature.hash >> 32U) % n_cells_]; }
    void allocate();

    std::uint32_t n_cells_;
    std::vector<Cell> cells_;
    // By group of keys: how many new features have come since one came back.
    std::vector<std::uint32_t> droughts_;
};

}  // namespace neuralbandit
