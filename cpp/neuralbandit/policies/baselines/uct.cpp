// UCT (Kocsis and Szepesvári, 2006) on a tree of contexts: level i branches on binary feature i,
// and each leaf plays UCB1. The branch is the context's and not a choice, so inner nodes need no
// counts. Instead a leaf that splits hands its counts down, to each child in proportion to the
// rounds that it would have had; a child that started empty would try every arm again.
#include <algorithm>
#include <array>

#include "neuralbandit/policies/baselines/counting_policy.hpp"
#include "neuralbandit/policies/catalogue.hpp"

namespace neuralbandit {

namespace {

class Uct final : public CountingPolicy {
public:
    Uct(const Setup& setup, double alpha, std::uint32_t split_after, double max_memory)
        : CountingPolicy(setup, alpha, max_memory, 2 * sizeof(Node)),
          split_after_(split_after),
          nodes_(1) {}

    // Below the feature's level, the contexts that had it start afresh. Above, it was not yet told
    // apart.
    bool forget_feature(Space space, int index) override {
        if (space != Space::kContext) return true;
        struct Visit {
            std::size_t node;
            int depth;
        };
        std::vector<Visit> pending{{0, 0}};
        for (std::size_t next = 0; next < pending.size() && next < nodes_.size(); ++next) {
            const auto [at, depth] = pending[next];
            Node& node = nodes_[at];
            if (node.children != 0) {
                if (depth != index) pending.push_back({node.children, depth + 1});
                pending.push_back({node.children + 1, depth + 1});
            } else if (depth == index) {
                node.visits[1] = 0;
            } else if (depth > index) {
                thin_cell(node.cell, 0);
                node.visits = {};
            }
        }
        return true;
    }

private:
    // A branch that has not been seen yet still inherits this much, to start from its kin.
    static constexpr double kMinShare = 0.1;

    struct Node {
        std::uint64_t children = 0;             // the first of two; 0 in a leaf
        std::uint64_t cell = 0;                 // a leaf's
        std::array<std::uint32_t, 2> visits{};  // by the value of the feature it would split on
    };

    struct Place {
        std::size_t leaf = 0;
        int depth = 0;
        int next_value = 0;  // of feature number `depth`
    };

    Place descend(const Context& context) const {
        for (int i = 0; i < context.size; ++i) {
            if (context.exact[i] != 1) {
                reject("UCT needs binary features, 0 or 1, but feature ", context.indices[i],
                       " is ", context.exact[i]);
            }
        }
        Place place;
        for (int passed = 0;; ++place.depth) {
            place.next_value =
                passed < context.size && context.indices[passed] == place.depth ? 1 : 0;
            if (nodes_[place.leaf].children == 0) return place;
            place.leaf = nodes_[place.leaf].children + place.next_value;
            passed += place.next_value;
        }
    }

    std::size_t cell_of(const Context& context) const override {
        return nodes_[descend(context).leaf].cell;
    }

    void learn_arm(const Context& context, const Decision& decision, double reward) override {
        const Place place = descend(context);
        Node& leaf = nodes_[place.leaf];
        const bool can_split = place.depth < n_features();
        const bool splits = can_split && leaf.visits[0] + leaf.visits[1] + 1 >= split_after_;
        if (splits) require_room_for_cell();
        count(leaf.cell, decision.arm, reward);
        if (can_split) ++leaf.visits[place.next_value];
        if (splits) split(place.leaf);
    }

    void split(std::size_t node) {
        const Node parent = nodes_[node];
        const std::array<std::size_t, 2> cells{parent.cell, copy_cell(parent.cell)};
        const double visits = parent.visits[0] + parent.visits[1];
        nodes_.resize(nodes_.size() + 2);
        nodes_[node] = {nodes_.size() - 2, 0, {}};
        for (const int value : {0, 1}) {
            thin_cell(cells[value], std::max(parent.visits[value] / visits, kMinShare));
            nodes_[nodes_[node].children + value].cell = cells[value];
        }
    }

    void on_transfer(Archive& archive) override {
        archive.section("UCT", 1, [&](std::uint32_t /*version*/) {
            CountingPolicy::on_transfer(archive);
            nodes_.resize(2 * n_cells() - 1);
            for (std::size_t index = 0; index < nodes_.size(); ++index) {
                Node& node = nodes_[index];
                archive.values(&node.children, 1);
                // Children come after their parent, so every descent ends.
                archive.require(node.children == 0 ||
                                    (node.children > index && node.children < nodes_.size() - 1),
                                "its tree is broken");
                archive.value(node.cell, 0, n_cells() - 1);
                for (std::uint32_t& visits : node.visits) archive.value(visits, 0, split_after_);
            }
        });
    }

    std::uint32_t split_after_;
    std::vector<Node> nodes_;
};

}  // namespace

PolicyPointer make_uct(const Setup& setup, double alpha, double max_memory,
                       std::uint32_t split_after) {
    return std::make_unique<Uct>(setup, alpha, split_after, max_memory);
}

}  // namespace neuralbandit
