// From well-mixed hashes to small numbers. It is looked up for every feature of every round, so it
// is one flat array with linear probing.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace neuralbandit {

class HashIndex {
public:
    static constexpr int kAbsent = -1;

    int find(std::uint64_t hash) const { return cells_[place_of(hash)].number; }

    void insert(std::uint64_t hash, int number) {
        if (++size_ * 3 > cells_.size()) {
            for (const Cell& cell : std::exchange(cells_, std::vector<Cell>(2 * cells_.size()))) {
                if (cell.number != kAbsent) cells_[place_of(cell.hash)] = cell;
            }
        }
        cells_[place_of(hash)] = {hash, number};
    }

    void erase(std::uint64_t hash) {
        std::size_t place = place_of(hash);
        if (cells_[place].number == kAbsent) return;
        cells_[place] = {};
        --size_;
        // Those that follow may have been pushed past this cell.
        for (place = next(place); cells_[place].number != kAbsent; place = next(place)) {
            const Cell cell = std::exchange(cells_[place], {});
            cells_[place_of(cell.hash)] = cell;
        }
    }

private:
    struct Cell {
        std::uint64_t hash = 0;
        int number = kAbsent;
    };

    std::size_t next(std::size_t place) const { return (place + 1) & (cells_.size() - 1); }

    std::size_t place_of(std::uint64_t hash) const {
        std::size_t place = next(hash);
        while (cells_[place].number != kAbsent && cells_[place].hash != hash) place = next(place);
        return place;
    }

    std::vector<Cell> cells_ = std::vector<Cell>(16);
    std::size_t size_ = 0;
};

}  // namespace neuralbandit
