// Numbers distinct texts from 0, in the order in which they first come. Every word of a log is
// looked up, and its offers may never repeat, so the table and the texts are flat arrays.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "neuralbandit/base/texts.hpp"

namespace neuralbandit {

class Numbering {
public:
    // The text's number, and whether it is new.
    std::pair<std::int32_t, bool> add(std::string_view text) {
        const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
        std::size_t place = next(hash);
        for (; cells_[place].number >= 0; place = next(place)) {
            const Cell cell = cells_[place];
            if (cell.hash == hash && (*this)[cell.number] == text) return {cell.number, false};
        }
        const std::int32_t number = size();
        cells_[place] = {hash, number};
        texts_.push_back(text);
        if (2 * texts_.size() >= cells_.size()) grow();
        return {number, true};
    }

    std::int32_t size() const { return static_cast<std::int32_t>(texts_.size()); }

    // Valid until the next `add`.
    std::string_view operator[](std::int32_t number) const { return texts_[number]; }

private:
    struct Cell {
        std::uint32_t hash = 0;
        std::int32_t number = -1;
    };

    std::size_t next(std::size_t place) const { return (place + 1) & (cells_.size() - 1); }

    void grow() {
        for (const Cell cell : std::exchange(cells_, std::vector<Cell>(2 * cells_.size()))) {
            if (cell.number < 0) continue;
            std::size_t place = next(cell.hash);
            while (cells_[place].number >= 0) place = next(place);
            cells_[place] = cell;
        }
    }

    Texts texts_;
    std::vector<Cell> cells_ = std::vector<Cell>(4);
};

}  // namespace neuralbandit
