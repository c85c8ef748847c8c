#include "neuralbandit/policies/baselines/counting_policy.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/base/draw.hpp"

namespace neuralbandit {

CountingPolicy::CountingPolicy(const Setup& setup, double alpha, double max_memory,
                               double index_bytes)
    : ArmPolicy(setup),
      alpha_(alpha),
      max_memory_(max_memory),
      index_bytes_(index_bytes),
      stride_(n_arms()) {
    require_room(1, n_arms());
    rounds_.resize(1);
    tallies_.resize(n_arms());
}

std::size_t CountingPolicy::copy_cell(std::size_t cell) {
    require_room_for_cell();
    const std::size_t copy = n_cells();
    tallies_.resize((copy + 1) * stride_);
    std::copy_n(&tallies_[cell * stride_], n_arms(), &tallies_[copy * stride_]);
    rounds_.push_back(rounds_[cell]);
    return copy;
}

void CountingPolicy::remove_cell(std::size_t cell) {
    const std::size_t last = n_cells() - 1;
    if (cell != last) std::copy_n(&tallies_[last * stride_], n_arms(), &tallies_[cell * stride_]);
    rounds_[cell] = rounds_[last];
    rounds_.pop_back();
    tallies_.resize(last * stride_);
}

void CountingPolicy::thin_cell(std::size_t cell, double share) {
    rounds_[cell] *= share;
    for (const int arm : all_arms()) {
        Tally& tally = tallies_[cell * stride_ + arm];
        tally = {tally.plays * share, tally.reward * share};
    }
}

void CountingPolicy::count(std::size_t cell, int arm, double reward) {
    rounds_[cell] += 1;
    Tally& tally = tallies_[cell * stride_ + arm];
    tally = {tally.plays + 1, tally.reward + reward};
}

void CountingPolicy::choose_arm(const Request& request, Decision& decision) {
    decision.arm = most_promising(request);
}

void CountingPolicy::arm_scores(const Context& context, double* scores) {
    const std::size_t cell = cell_of(context);
    const double bonus = bonus_after_one_play(cell);
    for (const int arm : all_arms()) scores[arm] = upper_bound(cell, arm, bonus);
}

void CountingPolicy::arm_probabilities(const Request& request, double* probabilities) {
    probabilities[most_promising(request)] = 1;
}

int CountingPolicy::most_promising(const Request& request) const {
    const std::size_t cell = cell_of(request.context);
    const double bonus = bonus_after_one_play(cell);
    return best_arm(request.available, [&](int arm) { return upper_bound(cell, arm, bonus); });
}

double CountingPolicy::bonus_after_one_play(std::size_t cell) const {
    return alpha_ * std::sqrt(2 * std::log(std::max(rounds_[cell], 1.0)));
}

double CountingPolicy::upper_bound(std::size_t cell, int arm, double bonus) const {
    const Tally& tally = tallies_[cell * stride_ + arm];
    // Above every played arm's bound, as infinity would be, but usable in arithmetic.
    if (tally.plays < 1) return 2 + bonus;
    return tally.reward / tally.plays + bonus / std::sqrt(tally.plays);
}

void CountingPolicy::on_add_arm() {
    if (stride_ > static_cast<std::size_t>(n_arms())) return;
    // Room for an eighth more, so that a run of new arms moves each tally only a few times.
    const std::size_t wider = stride_ + stride_ / 8 + 1;
    std::vector<Tally> tallies(n_cells() * wider);
    for (std::size_t cell = 0; cell < n_cells(); ++cell) {
        std::copy_n(&tallies_[cell * stride_], n_arms(), &tallies[cell * wider]);
    }
    tallies_.swap(tallies);
    stride_ = wider;
}

void CountingPolicy::on_reset_arm(int arm) {
    for (std::size_t cell = 0; cell < n_cells(); ++cell) tallies_[cell * stride_ + arm] = {};
}

void CountingPolicy::require_room(std::size_t cells, int arms) const {
    const double bytes = (index_bytes_ + sizeof(double) + arms * sizeof(Tally)) * cells;
    if (bytes > max_memory_) {
        throw MemoryLimit(message("counting ", arms, " arms in ", cells,
                                  " groups of contexts would pass max_memory, which is ",
                                  static_cast<std::int64_t>(max_memory_),
                                  " bytes; this policy is for discrete contexts that come back "
                                  "often, so use fewer or coarser features, or raise max_memory"));
    }
    require_memory(bytes);
}

void CountingPolicy::on_transfer(Archive& archive) {
    archive.section("cells", 1, [&](std::uint32_t /*version*/) {
        constexpr double kMaxRounds = 1e18;
        std::uint64_t cells = n_cells();
        archive.value(cells, 1, archive.remaining() / (n_arms() * sizeof(Tally)));
        if (archive.loading()) {
            require_room(cells, n_arms());
            rounds_.resize(cells);
            tallies_.resize(cells * stride_);
        }
        for (double& rounds : rounds_) archive.value(rounds, 0, kMaxRounds);
        for (std::size_t cell = 0; cell < cells; ++cell) {
            for (const int arm : all_arms()) {
                Tally& tally = tallies_[cell * stride_ + arm];
                archive.value(tally.plays, 0, kMaxRounds);
                archive.value(tally.reward, 0, tally.plays);
            }
        }
    });
}

}  // namespace neuralbandit
