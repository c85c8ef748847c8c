// From well-mixed hashes to numbers or pointers. It is looked up for every feature of every round,
// so it is one flat array with linear probing, at most `FullPercent` full.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace neuralbandit {

template <typename Value, Value Absent, std::size_t FullPercent>
class FlatIndex {
public:
    static constexpr Value kAbsent = Absent;

    Value find(std::uint64_t hash) const { return cells_[place_of(hash)].value; }

    void insert(std::uint64_t hash, Value value) {
        if (find(hash) == kAbsent && ++size_ * 100 > FullPercent * cells_.size()) {
            for (const Cell& cell : std::exchange(cells_, std::vector<Cell>(2 * cells_.size()))) {
                if (cell.value != kAbsent) cells_[place_of(cell.hash)] = cell;
            }
        }
        cells_[place_of(hash)] = {hash, value};
    }

    void erase(std::uint64_t hash) {
        std::size_t place = place_of(hash);
        if (cells_[place].value == kAbsent) return;
        cells_[place] = {};
        --size_;
        // Those that follow may have been pushed past this cell.
        for (place = next(place); cells_[place].value != kAbsent; place = next(place)) {
            const Cell cell = std::exchange(cells_[place], {});
            cells_[place_of(cell.hash)] = cell;
        }
    }

private:
    struct Cell {
        std::uint64_t hash = 0;
        Value value = kAbsent;
    };

    std::size_t next(std::size_t place) const { return (place + 1) & (cells_.size() - 1); }

    std::size_t place_of(std::uint64_t hash) const {
        std::size_t place = next(hash);
        while (cells_[place].value != kAbsent && cells_[place].hash != hash) place = next(place);
        return place;
    }

    std::vector<Cell> cells_ = std::vector<Cell>(16);
    std::size_t size_ = 0;
};

using HashIndex = FlatIndex<int, -1, 33>;

}  // namespace neuralbandit
