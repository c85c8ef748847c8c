#include "neuralbandit/named/sighting_counter.hpp"

#include <algorithm>

#include "neuralbandit/base/random.hpp"

namespace neuralbandit {

namespace {

constexpr int kCellsPerPosition = 4;
constexpr int kMinCells = 1 << 12;
constexpr int kMaxCells = 1 << 20;
constexpr std::uint32_t kGroups = 1 << 10;

// Ids would flush everything else from the cells. So a key whose values never come back has ever
// fewer of them noted: one in two after this many, and so on down to one in kMaxThinning.
constexpr std::uint32_t kDroughtStep = 512;
constexpr std::uint32_t kMaxThinning = 64;

}  // namespace

SightingCounter::SightingCounter(int n_positions)
    : n_cells_(
          std::clamp(kCellsPerPosition * std::min(n_positions, kMaxCells), kMinCells, kMaxCells)) {}

void SightingCounter::allocate() {
    cells_.resize(n_cells_);
    droughts_.resize(kGroups);
}

SightingCounter::Sightings SightingCounter::observe(const Feature& feature, std::int64_t round) {
    if (cells_.empty()) allocate();
    Cell& cell = cell_of(feature);
    const auto fingerprint = static_cast<std::uint32_t>(feature.hash);
    const auto now = static_cast<std::uint32_t>(round);
    // Every number has a key of its own, so numbers form one group.
    std::uint32_t& drought = droughts_[feature.kind == kCategory ? feature.key % kGroups : 0];
    if (cell.count > 0 && cell.fingerprint == fingerprint) {
        drought = 0;
        const double gap = static_cast<double>(now - cell.first_round) / cell.count;
        if (cell.count < INT32_MAX) ++cell.count;
        return {static_cast<int>(cell.count), gap};
    }
    drought = std::min(drought + 1, kDroughtStep * (kMaxThinning - 1));
    // An occupant gives way only by chance, or two that alternate would keep each other out.
    const std::uint64_t odds = (1 + drought / kDroughtStep) * (1ULL + std::min(cell.count, 4U));
    if (scramble(feature.hash + round) % odds == 0) cell = {fingerprint, now, 1};
    return {};
}

void SightingCounter::remove(const Feature& feature) {
    if (!cells_.empty()) cell_of(feature) = {};
}

void SightingCounter::transfer(Archive& archive) {
    std::vector<std::uint32_t> used;  // each cell's index, then its fields
    for (std::uint32_t i = 0; i < cells_.size(); ++i) {
        const Cell& cell = cells_[i];
        if (cell.count > 0)
            used.insert(used.end(), {i, cell.fingerprint, cell.first_round, cell.count});
    }
    archive.resizable(used, 4 * kMaxCells);
    archive.resizable(droughts_, kGroups);
    if (!archive.loading() || (used.empty() && droughts_.empty())) return;
    allocate();
    archive.require(used.size() % 4 == 0);
    for (std::size_t i = 0; i < used.size(); i += 4) {
        archive.require(used[i] < n_cells_ && used[i + 3] <= INT32_MAX);
        cells_[used[i]] = {used[i + 1], used[i + 2], used[i + 3]};
    }
}

}  // namespace neuralbandit
