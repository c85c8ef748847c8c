// AdaptiveBandit: a network and a Bayesian linear model forecast each arm's reward, a committee
// blends them, and a detector restarts what a change has made wrong. docs/adaptive.md has more.
#include <algorithm>
#include <cmath>

#include "neuralbandit/adaptive/change_detector.hpp"
#include "neuralbandit/adaptive/exploration.hpp"
#include "neuralbandit/adaptive/linear_model.hpp"
#include "neuralbandit/adaptive/streaks.hpp"
#include "neuralbandit/adaptive/trainer.hpp"
#include "neuralbandit/base/draw.hpp"
#include "neuralbandit/policies/catalogue.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

constexpr std::uint32_t kStateVersion = 1;

// Standard deviations added to a forecast. The exclusive head learns about arms that it does not
// play, so it needs only a part of them.
constexpr double kOptimism = 1.35;
constexpr double kExclusiveOptimism = 0.5;
constexpr double kNeglectWeight = 1.5;  // see neglect()

// A newcomer gets an equal share of traffic for up to this many plays, and a falling one after.
constexpr double kMaxTrial = 100;
constexpr double kRoundsPerTrialPlay = 20;  // per arm: while all arms are young, none needs a trial
// The network takes this many trials' worth of plays to learn a newcomer; until then, the linear
// model speaks for it.
constexpr double kTrialsToLearn = 5;
// A softmax buries an arm that has not yet paid, so its opinion counts by half after this reward.
constexpr double kRewardToTrust = 5;

constexpr double kMinForecast = 1e-6;
constexpr int kChangesKept = 1000;

// A reward that is later than this many others is judged against a new forecast: the old one says
// nothing of how good the models are now.
constexpr double kMaxForecastAge = 16;

// What the models said of an arm when it was chosen.
struct Forecast {
    Opinions opinions;
    double blend;
    Streak streak;
};

struct ArmHistory {
    std::int64_t plays = 0;     // since its trial began
    double trial = 0;           // 0 for an arm that was there from the start
    std::uint8_t untaught = 0;  // added or reset, and not yet known to the network
    double earned = 0;

    double exclusive_trust() const { return earned / (earned + kRewardToTrust); }
    double trial_share() const {
        return square(std::min(1.0, trial / static_cast<double>(plays + 1)));
    }
    double novelty() const {
        if (untaught != 0) return 1;
        return trial == 0 ? 0
                          : 1 / (1 + square(static_cast<double>(plays) / (kTrialsToLearn * trial)));
    }
};

class AdaptiveBandit final : public Policy {
public:
    AdaptiveBandit(const Setup& setup, const AdaptiveOptions& options)
        : Policy(setup),
          options_(checked(options)),
          random_(setup.seed, Purpose::kExploration),
          encoder_(setup.n_features, options.knots, setup.seed),
          network_(options.first_width, options.second_width, setup.seed),
          linear_(level_, setup.n_features + 1),
          committee_(options),
          trainer_(options, setup.seed) {
        network_.reserve_inputs(Encoder::most_inputs(setup.n_features));
        for (int arm = 0; arm < setup.n_arms; ++arm) append_arm();
        grow_models();
    }

    std::vector<double> inspect(std::string_view name) const override {
        if (name == "changes") return {changes_.begin(), changes_.end()};
        if (name == "shares") return {committee_.linear_share(), committee_.exclusive_share()};
        return Policy::inspect(name);
    }

    Random* choice_generator() override { return &random_; }

private:
    static constexpr std::size_t kMemoSize = 7;

    void on_choose(const Request& request, Decision& decision) override {
        find_probabilities(request, probabilities_.data());
        decision.arm = draw_arm(request.available, probabilities_.data(), random_);
        decision.probability = probabilities_[decision.arm];
        const auto& [opinions, blend, streak] = forecasts_[decision.arm];
        decision.memo = {opinions.independent,
                         opinions.exclusive,
                         opinions.linear,
                         blend,
                         streak[0],
                         streak[1],
                         static_cast<double>(trainer_.rounds())};
    }

    void on_learn(const Context& context, const Decision& decision, double reward) override {
        const int arm = decision.arm;
        const Forecast forecast = recall(context, decision);
        const std::int64_t round = trainer_.rounds();

        ArmHistory& history = histories_[arm];
        const bool established = history.novelty() < 0.5;
        if (std::exchange(history.untaught, 0) != 0) network_.start_arm(arm);
        ++history.plays;
        history.earned += reward;
        if (established) {
            committee_.learn(forecast.opinions, reward, decision.probability, level_,
                             trainer_.age());
        }
        if (options_.streaks) {
            streaks_.learn(arm, forecast.streak, forecast.blend, reward,
                           committee_.exclusive_share());
        }
        level_.observe(reward, forecast.blend, trainer_.age());

        encoder_.observe(context);
        grow_models();
        for (const int slot : encoder_.rescaled()) linear_.forget_slot(slot);
        const RawContext raw = encoder_.look_up(context);
        inputs_.clear();
        encoder_.encode_plain(raw, inputs_);
        linear_.learn(inputs_.row(0), arm, reward);
        trainer_.record(raw, arm, reward);

        if (options_.detector && established) {
            if (const auto alarm = detector_.observe(round, arm, forecast.blend, reward, level_))
                react(*alarm);
        }
        if (options_.network) trainer_.train(network_, encoder_, committee_, level_);
    }

    void on_scores(const Context& context, double* scores) override {
        forecast(context, all_arms());
        std::copy(scores_.begin(), scores_.end(), scores);
    }

    void on_probabilities(const Request& request, double* probabilities) override {
        find_probabilities(request, probabilities);
    }

    void on_add_arm() override {
        require_memory(largest_size(options_, n_arms() + 1));
        append_arm();
    }

    void on_reset_arm(int arm) override {
        if (trainer_.rounds() == 0) return;
        restart_arm(arm, trainer_.rounds());
        histories_[arm].untaught = 1;
    }

    void on_transfer(Archive& archive) override { transfer(archive); }

    // Fills forecasts_, scores_ and doubts_ for these arms.
    void forecast(const Context& context, Arms arms) {
        const RawContext raw = encoder_.look_up(context);
        inputs_.clear();
        encoder_.encode_plain(raw, inputs_);
        if (options_.network) {
            encoder_.encode_with_knots(raw, inputs_);
            network_.forecast(inputs_.row(1), independent_.data(), exclusive_.data());
        }
        // A straight line overshoots; keep it a little way inside [0, 1].
        const double lowest = 0.05 * level_.mean();
        const double highest = 1 - 0.05 * (1 - level_.mean());
        for (const int arm : arms) {
            const Belief belief = linear_.forecast(inputs_.row(0), arm);
            Opinions opinions{bounded(independent_[arm], 0, 1), bounded(exclusive_[arm], 0, 1),
                              bounded(belief.mean, lowest, highest)};
            if (histories_[arm].untaught != 0)
                opinions.independent = opinions.exclusive = opinions.linear;
            const double trust = options_.caution ? histories_[arm].exclusive_trust() : 1;
            opinions.exclusive +=
                (1 - trust) * std::max(0.0, opinions.independent - opinions.exclusive);
            const double linear_share =
                std::max(committee_.linear_share(), histories_[arm].novelty());
            const double blend =
                bounded(linear_share * opinions.linear +
                            (1 - linear_share) * committee_.network_forecast(opinions),
                        kMinForecast, 1 - kMinForecast);
            forecasts_[arm] = {opinions, blend, streaks_.of(arm)};
            scores_[arm] = streaks_.adjust(blend, arm);
            const double relief =
                (1 - linear_share) * committee_.exclusive_share() * (1 - kExclusiveOptimism);
            doubts_[arm] = (1 - relief) * std::sqrt(bounded(belief.variance, 0, 1) * neglect(arm));
        }
    }

    // Widens the doubt about an arm that has had less than an equal share of the rounds, as MOSS
    // does (Audibert and Bubeck, 2009). Otherwise a few unlucky plays would bury it.
    double neglect(int arm) const {
        const double rounds = std::min(static_cast<double>(trainer_.age()), LinearModel::kMemory);
        const double shortfall = rounds / (n_arms() * (linear_.plays(arm) + 1));
        return shortfall > 1 && options_.neglect ? 1 + kNeglectWeight * std::log(shortfall) : 1;
    }

    void find_probabilities(const Request& request, double* probabilities) {
        forecast(request.context, request.available);
        const double optimism = options_.optimism ? kOptimism : 0;
        const auto hope = [&](int arm) { return scores_[arm] + optimism * doubts_[arm]; };
        const int leader = *std::max_element(request.available.begin(), request.available.end(),
                                             [&](int a, int b) { return hope(a) < hope(b); });
        const Exploration exploration(request.available.size(), scores_[leader], trainer_.age(),
                                      level_, committee_.exclusive_share());
        double rest = 1;
        for (const int arm : request.available) {
            if (arm == leader) continue;
            probabilities[arm] =
                exploration.probability(hope(leader) - hope(arm), histories_[arm].trial_share());
            rest -= probabilities[arm];
        }
        probabilities[leader] = rest;
    }

    Forecast recall(const Context& context, const Decision& decision) {
        const std::vector<double>& memo = decision.memo;
        if (memo.empty()) {
            forecast(context, {&decision.arm, 1});
            return forecasts_[decision.arm];
        }
        check_memo(memo.size() == kMemoSize);
        for (const int i : {0, 1, 2}) check_memo(memo[i] >= 0 && memo[i] <= 1);
        check_memo(memo[3] >= kMinForecast && memo[3] <= 1 - kMinForecast);
        for (const int i : {4, 5}) check_memo(std::abs(memo[i]) <= Streaks::kMaxStreak);
        check_memo(memo[6] >= 0);
        // The streak stays as it was, so that it is trusted only as far as it survives the delay.
        const Streak streak{memo[4], memo[5]};
        if (static_cast<double>(trainer_.rounds()) - memo[6] <= kMaxForecastAge)
            return {{memo[0], memo[1], memo[2]}, memo[3], streak};
        forecast(context, {&decision.arm, 1});
        return {forecasts_[decision.arm].opinions, forecasts_[decision.arm].blend, streak};
    }

    // The shared layers and the scales always stay. The heads do too, unless rewards have
    // collapsed, so a false alarm costs the network little.
    void react(const Alarm& alarm) {
        if (alarm.arm == kAllArms) {
            trainer_.start_era(alarm.since);
            network_.retire_heads(alarm.collapse);
            linear_.forget_all();
            committee_.reopen();
            detector_.restart(kAllArms);
        } else {
            restart_arm(alarm.arm, alarm.since);
        }
        if (changes_.size() == std::size_t{2} * kChangesKept)
            changes_.erase(changes_.begin(), changes_.begin() + 2);
        changes_.insert(changes_.end(), {trainer_.rounds(), alarm.arm});
    }

    void restart_arm(int arm, std::int64_t since) {
        trainer_.forget_arm(arm, since);
        linear_.forget_arm(arm, true);
        streaks_.forget_arm(arm);
        detector_.restart(arm);
        histories_[arm] = newcomer();
    }

    ArmHistory newcomer() const {
        const double rounds_per_arm = static_cast<double>(trainer_.rounds()) / n_arms();
        return {0, std::min<double>(kMaxTrial, rounds_per_arm / kRoundsPerTrialPlay), 0, 0};
    }

    void append_arm() {
        const auto arm = static_cast<int>(histories_.size());
        histories_.push_back(newcomer());
        network_.add_arm();
        if (trainer_.rounds() == 0) {
            network_.start_arm(arm);
        } else {
            histories_.back().untaught = 1;
        }
        linear_.add_arm();
        streaks_.add_arm();
        detector_.add_arm();
        trainer_.add_arm();
        forecasts_.emplace_back();
        for (std::vector<float>* scratch : {&independent_, &exclusive_}) scratch->push_back(0);
        for (std::vector<double>* scratch : {&scores_, &doubts_, &probabilities_})
            scratch->push_back(0);
    }

    void grow_models() {
        while (network_.n_inputs() < encoder_.n_inputs()) {
            network_.add_input(!encoder_.is_knot(network_.n_inputs()));
        }
        linear_.grow(encoder_.n_slots(), encoder_.typical_size());
    }

    // Runs before any part is built.
    AdaptiveOptions checked(const AdaptiveOptions& options) const {
        require_memory(largest_size(options, n_arms()));
        if (n_features() > Replay::kMaxContextSize) {
            reject("AdaptiveBandit takes at most ", Replay::kMaxContextSize, " features, but got ",
                   n_features());
        }
        return options;
    }

    // In bytes, once every feature has been used and the replay is full.
    double largest_size(const AdaptiveOptions& options, int arms) const {
        const double inputs = Encoder::most_inputs(n_features());
        const double upper_rows = options.first_width + 4.0 * arms;
        return Replay::kMaxBytes + n_features() * Column::kBytes +
               sizeof(float) *
                   (2 * inputs * options.first_width + 4 * upper_rows * options.second_width) +
               arms * LinearModel::bytes_per_arm(n_features() + 1);
    }

    void transfer(Archive& archive) {
        std::uint32_t version = kStateVersion;
        archive.value(version, kStateVersion, kStateVersion);
        archive.random(random_);
        level_.transfer(archive);
        encoder_.transfer(archive);
        network_.transfer(archive);
        archive.require(network_.n_inputs() == encoder_.n_inputs());
        linear_.transfer(archive, encoder_.n_slots());
        committee_.transfer(archive);
        streaks_.transfer(archive);
        trainer_.transfer(archive, encoder_, network_);
        detector_.transfer(archive, trainer_.rounds());
        for (int arm = 0; arm < n_arms(); ++arm) {
            ArmHistory& history = histories_[arm];
            archive.count(history.plays);
            archive.value(history.trial, 0, kMaxSum);
            archive.value(history.earned, 0, kMaxSum);
            archive.value(history.untaught, network_.has_started(arm) ? 0 : 1, 1);
        }
        archive.resizable(changes_, 2 * kChangesKept);
        archive.require(changes_.size() % 2 == 0);
        for (std::size_t i = 0; i < changes_.size(); i += 2) {
            archive.require(changes_[i] >= 0 && changes_[i] <= trainer_.rounds() &&
                            changes_[i + 1] >= kAllArms && changes_[i + 1] < n_arms());
        }
    }

    AdaptiveOptions options_;
    Random random_;
    RewardLevel level_;
    Encoder encoder_;
    Network network_;
    LinearModel linear_;
    Committee committee_;
    Streaks streaks_;
    Trainer trainer_;
    ChangeDetector detector_;
    std::vector<ArmHistory> histories_;
    std::vector<std::int64_t> changes_;  // the latest reactions, each as a round and an arm

    // Scratch; all but the first by arm.
    SparseBatch inputs_;
    std::vector<float> independent_;
    std::vector<float> exclusive_;
    std::vector<Forecast> forecasts_;
    std::vector<double> scores_;
    std::vector<double> doubts_;
    std::vector<double> probabilities_;
};

}  // namespace

}  // namespace adaptive

PolicyPointer make_adaptive_bandit(const Setup& setup, const AdaptiveOptions& options) {
    return std::make_unique<adaptive::AdaptiveBandit>(setup, options);
}

NEURALBANDIT_END
