// One UCB1 for each distinct context. A context is known by a 64-bit hash, so its cell costs the
// same whatever the number of features, and it gets one when it first earns a reward. A hash
// does not tell which features were set, so no feature can be forgotten.
#include <unordered_map>

#include "neuralbandit/policies/baselines/counting_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"

NEURALBANDIT_BEGIN

namespace {

class Ucb final : public CountingPolicy {
public:
    Ucb(const Setup& setup, double alpha, double max_memory)
        : CountingPolicy(setup, alpha, max_memory, kBytesPerEntry) {}

private:
    static constexpr std::size_t kUnseen = 0;  // the cell that stays empty
    // A node of the map, its bucket and malloc's share.
    static constexpr double kBytesPerEntry = 48;

    std::size_t cell_of(const Context& context) const override {
        const auto found = cells_.find(hash_of(context));
        return found == cells_.end() ? kUnseen : found->second;
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        const std::uint64_t hash = hash_of(context);
        auto found = cells_.find(hash);
        if (found == cells_.end()) found = cells_.emplace(hash, copy_cell(kUnseen)).first;
        count(found->second, decision.arm, reward);
    }

    void on_transfer(Archive& archive) override {
        archive.section("UCB", 1, [&](std::uint32_t /*version*/) {
            CountingPolicy::on_transfer(archive);
            std::vector<std::uint64_t> hashes(n_cells() - 1);
            for (const auto& [hash, cell] : cells_) hashes[cell - 1] = hash;
            archive.values(hashes);
            if (!archive.loading()) return;
            for (std::size_t cell = 1; cell < n_cells(); ++cell) {
                archive.require(cells_.emplace(hashes[cell - 1], cell).second,
                                "it lists a context twice");
            }
        });
    }

    std::unordered_map<std::uint64_t, std::size_t> cells_;
};

}  // namespace

PolicyPointer make_ucb(const Setup& setup, double alpha, double max_memory) {
    return std::make_unique<Ucb>(setup, alpha, max_memory);
}

NEURALBANDIT_END
