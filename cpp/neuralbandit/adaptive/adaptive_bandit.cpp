// AdaptiveBandit. A forecaster gives each candidate a mean and an uncertainty, an explorer turns
// them into probabilities, and a detector watches for change. See docs/methods/adaptive.md.
#include <algorithm>
#include <optional>

#include "neuralbandit/adaptive/explorer.hpp"
#include "neuralbandit/adaptive/knowledge.hpp"
#include "neuralbandit/adaptive/outcome_queue.hpp"
#include "neuralbandit/adaptive/version1.hpp"
#include "neuralbandit/base/draw.hpp"
#include "neuralbandit/policies/catalogue.hpp"

namespace neuralbandit {

namespace adaptive {

namespace {

class AdaptiveBandit final : public Policy {
public:
    AdaptiveBandit(const Setup& setup, Version1Widths widths)
        : Policy(setup), version1_widths_(widths), knowledge_(checked_features(), setup.seed) {
        for (int arm = 0; arm < setup.n_arms; ++arm) on_add_arm();
    }

    bool takes_descriptions() const override { return true; }
    bool takes_penalties() const override { return true; }
    bool takes_any_reward() const override { return true; }
    bool learns_early() const override { return true; }

    std::vector<double> inspect(std::string_view name) const override {
        if (name == "changes") return {knowledge_.changes.begin(), knowledge_.changes.end()};
        return Policy::inspect(name);
    }

    bool forget_feature(Space space, int index) override {
        knowledge_to_change().forecaster.forget_feature(space, index);
        return true;
    }

    void erase_rounds(const RoundFilter& is_erased) override {
        knowledge_to_change().forecaster.erase_rounds(is_erased);
        work_ = {};
    }

private:
    struct Preview {
        Knowledge knowledge;
        Workspace work;
        OutcomeQueue queue;
    };
    struct View {
        Knowledge& knowledge;
        Workspace& work;
        double pending;  // of the decisions that the policy has numbered itself
    };

    void on_rank(const Offer& offer, int n_slots, Decision* decisions) override {
        if (offer.number == 0) {
            preview_.reset();
            queue_.release(Teacher{*this});
        }
        explore(offer, {knowledge_, work_, queue_.pending()});
        for (int slot = 0; slot < n_slots; ++slot) {
            Decision& decision = decisions[slot];
            const double* chances = explorer_.probabilities();
            int drawn = draw_position(forecasts_.size, [&](int i) { return chances[i]; }, random_);
            while (chances[drawn] == 0) --drawn;  // the sum may round to just below the draw
            decision.candidate = drawn;
            decision.probability = chances[drawn];
            explorer_.take(drawn);
            knowledge_.forecaster.memo(forecasts_, drawn, offer.candidates[drawn].arm)
                .write(offer.number == 0 ? queue_.next_turn() : 0, decision.memo);
        }
    }

    void on_learn(const Context& context, const Context& description, const Decision& decision,
                  Feedback feedback) override {
        Outcome outcome{context,
                        description,
                        decision.arm,
                        decision.position,
                        decision.probability,
                        {bounded(feedback.reward, -kLargest, kLargest), feedback.exposure},
                        decision.number,
                        {},
                        decision.ordinal};
        const auto turn =
            decision.memo.size() == kVersion1MemoSize ? 0 : outcome.memo.read(decision.memo);
        check_memo(turn.has_value());
        preview_.reset();
        if (decision.number != 0) queue_.give_up();
        if (turn == 0 || decision.number != 0) return knowledge_.learn(work_, outcome);
        queue_.add(turn.value_or(0), outcome, Teacher{*this});
    }

    void explore(const Offer& offer, const View& view) {
        const Knowledge& knowledge = view.knowledge;
        const RewardScale& scale = knowledge.forecaster.scale();
        knowledge.forecaster.forecast(view.work, offer, forecasts_);
        Circumstances& now = circumstances_;
        now.pending = view.pending;
        now.penalties.resize(forecasts_.log_odds.size());
        now.shares.resize(forecasts_.size);
        for (int i = 0; i < forecasts_.size; ++i) {
            now.pending += offer.candidates[i].pending;
            const double penalty = offer.candidates[i].penalty / scale.unit();
            now.penalties[i] =
                static_cast<float>(bounded(penalty, -std::sqrt(kHuge), std::sqrt(kHuge)));
        }
        now.imitation = knowledge.imitation(forecasts_.size);
        now.even_share =
            kLeastShare + kLoggingShare * (1 - std::max(scale.mean(), 0.0)) +
            knowledge.detector.find_probing(offer.candidates, now.pending, now.shares.data());
        explorer_.set_offer(forecasts_, now);
    }

    void on_scores(const Offer& offer, double* scores) override {
        const View view = next_view();
        const Forecaster& forecaster = view.knowledge.forecaster;
        forecaster.forecast(view.work, offer, forecasts_);
        for (int i = 0; i < forecasts_.size; ++i)
            scores[i] = forecaster.expected_reward(forecasts_, i);
    }

    void on_intervals(const Offer& offer, double* low, double* high) override {
        const View view = next_view();
        const Forecaster& forecaster = view.knowledge.forecaster;
        forecaster.forecast(view.work, offer, forecasts_);
        for (int i = 0; i < forecasts_.size; ++i)
            std::tie(low[i], high[i]) = forecaster.interval(view.work, offer, forecasts_, i);
    }

    void on_probabilities(const Offer& offer, double* probabilities) override {
        explore(offer, next_view());
        std::copy_n(explorer_.probabilities(), offer.candidates.size(), probabilities);
    }

    struct Teacher {
        AdaptiveBandit& policy;
        void operator()(const Outcome& outcome) const {
            policy.preview_.reset();
            policy.knowledge_.learn(policy.work_, outcome);
        }
    };

    Knowledge& knowledge_to_change() {
        preview_.reset();
        work_.has_context = false;
        return knowledge_;
    }

    // A look must show what the next decision will know, and yet not cut short a batch's wait for
    // its stragglers. So the outcomes that the next decision would release teach a copy.
    View next_view() {
        if (!queue_.holds_any()) return {knowledge_, work_, queue_.pending()};
        if (!preview_) {
            Preview& preview = preview_.emplace(Preview{knowledge_, {}, queue_});
            preview.queue.release(
                [&](const Outcome& outcome) { preview.knowledge.learn(preview.work, outcome); });
        }
        return {preview_->knowledge, preview_->work, preview_->queue.pending()};
    }

    void check_size(int arms) const override {
        require_memory(Forecaster::largest_size(n_features(), arms));
    }

    void on_add_arm() override {
        knowledge_to_change().forecaster.add_arm();
        knowledge_.detector.add_arm();
    }

    void on_reset_arm(int arm) override {
        knowledge_to_change().forecaster.reset_arm(arm);
        knowledge_.detector.restart(arm);
        queue_.forget_arm(arm);
    }

    // Runs before any part is built.
    int checked_features() const {
        check_size(n_arms());
        if (n_features() > Replay::kMaxContextSize) {
            reject("AdaptiveBandit takes at most ", Replay::kMaxContextSize, " features, but got ",
                   n_features());
        }
        return n_features();
    }

    void on_transfer(Archive& archive) override {
        archive.section("adaptive", 2, [&](std::uint32_t version) {
            if (version == kUnsectioned) {
                return load_version1(archive, n_features(), n_arms(), version1_widths_, random_,
                                     knowledge_);
            }
            Knowledge& knowledge = archive.is_snapshot() ? next_view().knowledge : knowledge_;
            archive.random(random_);
            knowledge.forecaster.transfer(archive, version);
            knowledge.detector.transfer(archive, version);
            archive.count(knowledge.rounds);
            knowledge.transfer_changes(archive, n_arms());
            if (version != kUnitRewardVersion) {
                archive.value(knowledge.logged_share, 0, 1);
                archive.value(knowledge.logged_probability, 0, 1);
            }
            if (!archive.is_snapshot()) queue_.transfer(archive, version, n_features(), n_arms());
        });
    }

    Version1Widths version1_widths_;
    Knowledge knowledge_;
    OutcomeQueue queue_;

    // Scratch.
    Workspace work_;
    std::optional<Preview> preview_;
    Explorer explorer_;
    Forecasts forecasts_;
    Circumstances circumstances_;
};

}  // namespace

}  // namespace adaptive

PolicyPointer make_adaptive_bandit(const Setup& setup, int first_width, int second_width) {
    return std::make_unique<adaptive::AdaptiveBandit>(
        setup, adaptive::Version1Widths{first_width, second_width});
}

}  // namespace neuralbandit
