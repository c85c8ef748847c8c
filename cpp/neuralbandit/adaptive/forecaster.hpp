// A mean and an uncertainty for each candidate on offer:
//
//     log odds of a response = the level + the slot + a blend of the linear model and the network
//
// The first two move all candidates together. The models learn with them taken out, so that an
// hour, an outage or a slot costs them nothing. The uncertainty is the linear model's. RewardScale
// says how responses, and perhaps their sizes, make up rewards.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "neuralbandit/adaptive/baseline.hpp"
#include "neuralbandit/adaptive/forecast.hpp"
#include "neuralbandit/adaptive/level.hpp"
#include "neuralbandit/adaptive/network/trainer.hpp"
#include "neuralbandit/adaptive/position_bias.hpp"
#include "neuralbandit/adaptive/reward/size_model.hpp"

namespace neuralbandit::adaptive {

// Scratch for one forecaster, and what it has worked out that the next call may use again.
struct Workspace {
    // The latest context, whose rows stay until the models change. Learning mostly follows at once.
    bool has_context = false;
    bool has_activations = false;
    std::vector<int> indices;
    std::vector<double> values;

    Scaler::Workspace scaler;
    Scaler::Workspace other_scaler;
    SparseBatch context_row;
    SparseBatch baseline_row;
    SparseBatch network_row;
    SparseBatch description_row;
    DescriptionCache descriptions;
    Baseline::Value baseline;
    LinearModel::Workspace linear;
    LinearModel::Workspace former_linear;
    SizeModel::Workspace sizes;
    Network::Activations network;
    Floats independent;  // the network's forecasts of an offer
    Floats familiarities;
    Floats blended;
};

class Forecaster {
public:
    Forecaster(int n_features, std::uint64_t seed);
    // In bytes, once every feature has been used, every arm taught, and the replay is full.
    static double largest_size(int n_features, int n_arms);

    const RewardScale& scale() const { return scale_; }

    void forecast(Workspace& work, const Offer& offer, Forecasts& forecasts) const;
    // After forecast(): a candidate's expected reward, a 95% interval of it, and what learn() will
    // want to know if it is chosen.
    double expected_reward(const Forecasts& forecasts, int candidate) const;
    std::pair<double, double> interval(Workspace& work, const Offer& offer,
                                       const Forecasts& forecasts, int candidate) const;
    Memo memo(const Forecasts& forecasts, int candidate, int arm) const;

    Comparison learn(Workspace& work, const Outcome& outcome);

    // Sets aside what the change has made wrong, and keeps it for a while in case of undo().
    void react(Workspace& work, const Alarm& alarm);
    void undo(Workspace& work);

    // A workspace must forget its context after any of these.
    void add_arm();
    void reset_arm(int arm);
    void forget_feature(Space space, int index);
    // Of the rounds whose caller's number is one for which this holds.
    template <typename Predicate>
    void erase_rounds(const Predicate& is_erased) {
        replay_.erase(is_erased);
        contexts_.erase_values(is_erased);
        descriptions_.erase_values(is_erased);
    }

    void transfer(Archive& archive, std::uint32_t version);

private:
    // Until then scales move, so the level waits, and the linear model learns its rounds again.
    static constexpr std::int64_t kYouth = 96;

    struct Former {
        LinearModel linear;
        Level level;
        Eras eras;
        int arm = kAllArms;
        double earned = 0;  // by that arm
        std::int64_t until = 0;
        Blend blend{};
    };

    int n_arms() const { return static_cast<int>(earned_.size()); }
    double earned_by(int arm) const { return arm == kNoArm ? 0 : earned_[arm]; }
    // Where responses are rare, an arm's last few rounds say nothing.
    std::optional<Streak> streak_of(int arm) const {
        if (arm == kNoArm || scale_.commonness() < 1) return std::nullopt;
        return streaks_.of(arm);
    }
    double dispersion(const Workspace& work) const {
        return std::min(scale_.dispersion() * work.baseline.noise, 1.0);
    }
    // Whether the decision is a third as old as the stream. Delays that long are still being
    // learnt, so such decisions' silence comes in lumps, which say nothing of change.
    bool is_stale(std::uint32_t ordinal) const { return ordinal > 0 && 1.5 * ordinal < newest_; }
    // Calls visit(model) for each linear model that there is.
    template <typename Visit>
    void for_each_linear(const Visit& visit) {
        visit(linear_);
        if (sizes_) sizes_->for_each_linear(visit);
        if (former_) visit(former_->linear);
    }

    // forecaster.cpp
    void set_context(Workspace& work, const Context& context) const;
    void use_context_row(Workspace& work) const;
    void set_network(Workspace& work, const Context& context) const;
    double familiarity(const EncodedDescription& description, double earned) const;
    Predictions predictions_of(Workspace& work, int arm, double familiarity, bool with_exclusive,
                               double linear, double independent) const;
    Predictions ask_network(Workspace& work, int arm, const EncodedDescription& description,
                            double linear, double earned) const;
    void blend_offer(Workspace& work, Span<Candidate> candidates, Forecasts& forecasts) const;

    // forecaster_learning.cpp
    double former_log_odds(Workspace& work, Former& former, int arm,
                           const EncodedDescription& description, double shift, Response response);
    void teach_level(const Belief& forecast, std::uint32_t ordinal, std::int64_t round,
                     Comparison& comparison);
    bool is_worth_teaching(const Belief& linear);
    std::int64_t record(Workspace& work, const Outcome& outcome, double offset, double weight);
    void grow_models();
    void encode(Workspace& work, std::int64_t round) const;
    void teach_linear(Workspace& work, const Played& played, Response response, bool is_stale);
    void teach_size(Workspace& work, Played& played, double before);
    void relearn(Workspace& work, std::int64_t first);
    void revise_start(Workspace& work);
    void relearn_responses(Workspace& work);
    void relearn_sizes(Workspace& work);
    void fit_scale(Workspace& work);
    void forget_weights(Space space, int place);

    Scaler contexts_;
    Scaler descriptions_;
    RewardScale scale_;
    Level level_;
    PositionBias position_bias_;
    Baseline baseline_;
    LinearModel linear_;
    std::optional<SizeModel> sizes_;  // if the scale has sizes
    Network network_;
    Blend blend_;
    Streaks streaks_;
    double delay_ = 0;            // of the latest responses, in rounds
    double newest_ = 0;           // of the ordinals of the decisions that have taught
    std::vector<double> earned_;  // by each arm, in clicks or their worth in evidence

    Replay replay_;
    Eras eras_;
    Trainer trainer_;
    Random random_;
    std::optional<Former> former_;
};

}  // namespace neuralbandit::adaptive
