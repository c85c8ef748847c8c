// A mean and an uncertainty for each candidate on offer:
//
//     log odds = the level + the slot + a blend of the linear model and the network
//
// The first two move all candidates together. The models learn with them taken out, so that an
// hour, an outage or a slot costs them nothing. The uncertainty is the linear model's.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "neuralbandit/adaptive/attention.hpp"
#include "neuralbandit/adaptive/features/description_cache.hpp"
#include "neuralbandit/adaptive/forecast.hpp"
#include "neuralbandit/adaptive/level.hpp"
#include "neuralbandit/adaptive/linear/linear_model.hpp"
#include "neuralbandit/adaptive/network/trainer.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

class Forecaster {
public:
    Forecaster(int n_features, std::uint64_t seed);
    // In bytes, once every feature has been used, every arm taught, and the replay is full.
    static double largest_size(int n_features, int n_arms);

    void forecast(const Context& context, Span<Candidate> candidates, Forecasts& forecasts);
    double expected_reward(double log_odds) const { return scale_.restore(logistic(log_odds)); }
    // What learn() will want to know of a candidate that has been chosen.
    Hindsight hindsight(const Forecasts& forecasts, int candidate, int arm) const;

    Comparison learn(const Outcome& outcome);

    // Sets aside what the change has made wrong, and keeps it for a while in case of undo().
    void react(const Alarm& alarm);
    void undo();

    void add_arm();
    void reset_arm(int arm);
    void forget_feature(Space space, int index);
    // Of the rounds whose caller's number is one for which this holds.
    template <typename Predicate>
    void erase_rounds(const Predicate& is_erased) {
        replay_.erase(is_erased);
        contexts_.erase_values(is_erased);
        descriptions_.erase_values(is_erased);
        last_context_ = {};
    }

    // For benchmarks: the network's share, the exclusive head's, the level, the rate of drift, and
    // the second slot's shift.
    std::vector<double> inspect() const;
    Belief inspect_linear(const Context& context, int arm);

    void transfer(Archive& archive);

private:
    struct Former {
        LinearModel linear;
        Level level;
        Eras eras;
        int arm = kAllArms;
        double earned = 0;  // by that arm
        std::int64_t until = 0;
    };
    // The context for which the models are set. Learning mostly follows choosing at once.
    struct LastContext {
        bool is_set = false;
        bool network_is_set = false;
        std::vector<int> indices;
        std::vector<double> values;
    };

    void set_context(const Context& context);
    void set_network(const Context& context);
    Opinions opinions_on(int arm, bool described, double earned, bool with_exclusive, double linear,
                         double independent);
    Opinions ask_network(int arm, const EncodedDescription& description, double linear,
                         double earned, bool with_exclusive);
    void blend_page(Span<Candidate> candidates, Forecasts& forecasts);
    double former_log_odds(Former& former, const Outcome& outcome,
                           const EncodedDescription& description, double shift, double reward);
    void judge_network(const Outcome& outcome, const Opinions& opinions, double expected,
                       double reward, double trust, double rounds);
    bool is_worth_teaching(const Belief& linear);

    void record(const Outcome& outcome, double offset, double trust);
    void grow_models();
    void teach_linear(std::int64_t round);
    void review_youth();

    Scaler contexts_;
    Scaler descriptions_;
    RewardScale scale_;
    Level level_;
    Attention attention_;
    LinearModel linear_;
    Network network_;
    Blend blend_;
    Streaks streaks_;
    std::vector<double> earned_;  // by each arm, in clicks or their worth in evidence

    Replay replay_;
    Eras eras_;
    Trainer trainer_;
    Random random_;
    // Rounds since a change, which the linear model has yet to learn again.
    std::int64_t relearn_from_ = 0;
    std::int64_t relearn_to_ = 0;
    std::optional<Former> former_;

    LastContext last_context_;
    SparseBatch context_row_;
    SparseBatch network_row_;
    SparseBatch description_row_;
    DescriptionCache description_cache_;
    Floats independent_;  // the network's opinions of a page
    Floats blended_;
};

}  // namespace adaptive
NEURALBANDIT_END
