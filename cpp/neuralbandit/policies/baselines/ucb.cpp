// One UCB1 for each distinct context. A context is known by a 64-bit hash, so its cell costs the
// same whatever the number of features, and it gets one when it first earns a reward. A hash
// does not tell which features were set, so no feature can be forgotten.
//
// A hash could confirm a guess at a visitor's context. So a cell lasts only as long as the latest
// round that it learnt from is not erased: what it tells is then in the history anyway.
#include <unordered_map>

#include "neuralbandit/policies/baselines/counting_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"

namespace neuralbandit {

namespace {

class Ucb final : public CountingPolicy {
public:
    Ucb(const Setup& setup, double alpha, double max_memory)
        : CountingPolicy(setup, alpha, max_memory, kBytesPerEntry) {}

    void erase_rounds(const RoundFilter& is_erased) override {
        for (std::size_t cell = n_cells() - 1; cell != kUnseen; --cell) {
            if (owners_[cell].latest != kUnknown && !is_erased(owners_[cell].latest)) continue;
            cells_[owners_.back().hash] = cell;
            cells_.erase(owners_[cell].hash);
            owners_[cell] = owners_.back();
            owners_.pop_back();
            remove_cell(cell);
        }
    }

private:
    static constexpr std::size_t kUnseen = 0;     // the cell that stays empty
    static constexpr std::int64_t kUnknown = -1;  // version 1 kept no numbers

    struct Owner {
        std::uint64_t hash = 0;
        std::int64_t latest = kUnknown;  // the caller's number for that round, or 0
    };
    // With a node of the map, its bucket and malloc's share.
    static constexpr double kBytesPerEntry = sizeof(Owner) + 48;

    std::size_t cell_of(const Context& context) const override {
        const auto found = cells_.find(hash_of(context));
        return found == cells_.end() ? kUnseen : found->second;
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        const std::uint64_t hash = hash_of(context);
        auto found = cells_.find(hash);
        if (found == cells_.end()) {
            found = cells_.emplace(hash, copy_cell(kUnseen)).first;
            owners_.emplace_back();
        }
        owners_[found->second] = {hash, decision.number};
        count(found->second, decision.arm, reward);
    }

    void on_transfer(Archive& archive) override {
        archive.section("UCB", 2, [&](std::uint32_t version) {
            CountingPolicy::on_transfer(archive);
            owners_.resize(n_cells());
            for (std::size_t cell = 1; cell < n_cells(); ++cell) {
                archive.values(&owners_[cell].hash, 1);
                if (version >= 2 && !archive.is_snapshot())  // only a learner erases
                    archive.value(owners_[cell].latest, kUnknown, INT64_MAX);
                if (!archive.loading()) continue;
                archive.require(cells_.emplace(owners_[cell].hash, cell).second,
                                "it lists a context twice");
            }
        });
    }

    std::unordered_map<std::uint64_t, std::size_t> cells_;
    std::vector<Owner> owners_{1};  // by cell
};

}  // namespace

PolicyPointer make_ucb(const Setup& setup, double alpha, double max_memory) {
    return std::make_unique<Ucb>(setup, alpha, max_memory);
}

}  // namespace neuralbandit
