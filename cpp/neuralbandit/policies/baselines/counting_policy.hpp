// What UCB and UCT share: contexts fall into cells, which are made on demand, and each cell plays
// UCB1 (Auer, Cesa-Bianchi and Fischer, 2002) on counts of its own.
#pragma once

#include <cstddef>
#include <vector>

#include "neuralbandit/policies/arm_policy.hpp"

namespace neuralbandit {

class CountingPolicy : public ArmPolicy {
protected:
    // Cell 0 exists from the start. `index_bytes` is what the subclass spends on finding a cell.
    CountingPolicy(const Setup& setup, double alpha, double max_memory, double index_bytes);

    std::size_t n_cells() const { return rounds_.size(); }
    // Throws, changing nothing, if another cell would pass the memory limit.
    void require_room_for_cell() const { require_room(n_cells() + 1, n_arms()); }
    // A new cell, with a copy of another's counts.
    std::size_t copy_cell(std::size_t cell);
    // The last cell takes its place.
    void remove_cell(std::size_t cell);
    // Keeps a cell's averages, as if they came from `share` of the rounds.
    void thin_cell(std::size_t cell, double share);
    void count(std::size_t cell, int arm, double reward);

    void on_transfer(Archive& archive) override;

private:
    struct Tally {
        double plays = 0;
        double reward = 0;
    };

    virtual std::size_t cell_of(const Context& context) const = 0;

    void choose_arm(const Request& request, Decision& decision) final;
    void arm_scores(const Context& context, double* scores) final;
    void arm_probabilities(const Request& request, double* probabilities) final;
    void check_size(int arms) const final { require_room(n_cells(), arms); }
    void on_add_arm() final;
    void on_reset_arm(int arm) final;

    int most_promising(const Request& request) const;
    double bonus_after_one_play(std::size_t cell) const;
    double upper_bound(std::size_t cell, int arm, double bonus) const;
    void require_room(std::size_t cells, int arms) const;

    double alpha_;
    double max_memory_;
    double index_bytes_;
    std::vector<double> rounds_;  // per cell; resetting an arm leaves it, and so the others' scores
    std::vector<Tally> tallies_;  // per cell and arm
    std::size_t stride_;          // from cell to cell: the arms, and room for some more
};

}  // namespace neuralbandit
