// Weights that are each believed on their own, in a hash table that holds only those that have been
// taught: a category's weight in each arm, or a description's feature crossed with the context's.
#pragma once

#include <cstdint>
#include <vector>

#include "neuralbandit/adaptive/linear/joint_weights.hpp"

namespace neuralbandit::adaptive {

// Of each kind of weight, over all arms. No more are added after that.
constexpr std::int64_t kMaxEntries = 1 << 22;

struct LoneWeight {
    int key = -1;
    float relative = 1;  // its prior variance over its family's, if it has one of its own
    Measurement data;
    std::int64_t taught = 0;  // the round at which it last was

    // `drift` is the share of the prior variance by which it has wandered since.
    Belief belief(float prior_mean, float prior_variance, float drift) const {
        const float loosened = 1 + drift * prior_variance * data.mass;
        const float share = 1 / (loosened + prior_variance * data.mass);
        return {(prior_mean * loosened + prior_variance * data.moment) * share,
                prior_variance * loosened * share};
    }

    void learn(double value, const Belief& belief, const Observation& whole, double wandered,
               std::int64_t round) {
        const Observation part = whole.of_part(value * value * belief.variance);
        const double kept = 1 / (1 + wandered * data.mass);
        const double mass = part.weight * value * value;
        data = {static_cast<float>(bounded(kept * data.mass + mass, 0, kHuge)),
                static_cast<float>(bounded(
                    kept * data.moment + part.error * value + mass * belief.mean, -kHuge, kHuge))};
        taught = round;
    }

    void transfer(Archive& archive) {
        archive.value(relative, 1e-9F, 1e9F);
        archive.value(data.mass, 0, kHuge);
        archive.value(data.moment, -kHuge, kHuge);
        archive.count(taught);
    }
};

// Keys are small and dense, so each is its own hash, and a full table is a plain array.
class WeightTable {
public:
    int size() const { return size_; }
    const std::vector<LoneWeight>& cells() const { return cells_; }  // some with a key of -1

    // A weight that was last taught before round `born` belonged to an earlier owner of the key.
    LoneWeight find(int key, std::int64_t born) const {
        if (size_ == 0) return {};
        const LoneWeight& found = cells_[cell_of(key)];
        return found.taught >= born ? found : LoneWeight{};
    }
    bool has(int key) const { return size_ > 0 && cells_[cell_of(key)].key == key; }

    LoneWeight& find_or_add(int key, std::int64_t born) {
        if (!has(key)) {
            if (2 * ++size_ > static_cast<int>(cells_.size())) grow();
            cells_[cell_of(key)].key = key;
        }
        LoneWeight& found = cells_[cell_of(key)];
        if (found.taught < born) found = {key, 1, {}, born};
        return found;
    }

    void transfer(Archive& archive, int n_keys) {
        // In the order of the cells, on which sums over them depend.
        cells_.resize(archive.length(cells_.size(), 4 * n_keys, sizeof(int)));
        size_ = 0;
        for (LoneWeight& cell : cells_) {
            archive.value(cell.key, -1, n_keys - 1);
            if (cell.key < 0) continue;
            cell.transfer(archive);
            ++size_;
        }
        const auto capacity = static_cast<int>(cells_.size());
        archive.require((capacity & (capacity - 1)) == 0 && 2 * size_ <= capacity);
    }

private:
    std::size_t cell_of(int key) const {
        const std::size_t mask = cells_.size() - 1;
        std::size_t cell = static_cast<std::size_t>(key) & mask;
        // An odd stride that depends on the key leaves a run of dense keys at once.
        while (cells_[cell].key != key && cells_[cell].key >= 0)
            cell = (cell + ((static_cast<std::size_t>(key) * 0x9E3779B1U >> 12U) | 1U)) & mask;
        return cell;
    }

    void grow() {
        const std::vector<LoneWeight> old = std::exchange(
            cells_, std::vector<LoneWeight>(std::max<std::size_t>(2, 2 * cells_.size())));
        for (const LoneWeight& cell : old) {
            if (cell.key >= 0) cells_[cell_of(cell.key)] = cell;
        }
    }

    std::vector<LoneWeight> cells_;  // a power of two of them, at most half in use
    int size_ = 0;
};

}  // namespace neuralbandit::adaptive
