// AdaptiveBandit. A forecaster gives each candidate a mean and an uncertainty, an explorer turns
// them into probabilities, and a detector watches for change. docs/adaptive.md has the method.
#include <algorithm>
#include <optional>

#include "neuralbandit/adaptive/explorer.hpp"
#include "neuralbandit/adaptive/knowledge.hpp"
#include "neuralbandit/adaptive/outcome_queue.hpp"
#include "neuralbandit/adaptive/version1.hpp"
#include "neuralbandit/base/draw.hpp"
#include "neuralbandit/policies/catalogue.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

class AdaptiveBandit final : public Policy {
public:
    AdaptiveBandit(const Setup& setup, Version1Widths widths)
        : Policy(setup),
          version1_widths_(widths),
          random_(setup.seed, Purpose::kExploration),
          knowledge_(checked_features(), setup.seed) {
        for (int arm = 0; arm < setup.n_arms; ++arm) append_arm();
    }

    bool takes_descriptions() const override { return true; }
    Random* choice_generator() override { return &random_; }

    std::vector<double> inspect(std::string_view name) const override {
        if (name == "changes") return {knowledge_.changes.begin(), knowledge_.changes.end()};
        if (name == "forecaster") return knowledge_.forecaster.inspect();
        return Policy::inspect(name);
    }

    bool forget_feature(Space space, int index) override {
        knowledge_to_change().forecaster.forget_feature(space, index);
        return true;
    }

    void erase_rounds(Span<std::int64_t> numbers) override {
        knowledge_to_change().forecaster.erase_rounds([&](std::int64_t number) {
            return number != 0 && std::binary_search(numbers.begin(), numbers.end(), number);
        });
    }

    // Rounds without a number, such as those from a file of format 1, count as the oldest.
    void erase_rounds_before(std::int64_t first) override {
        knowledge_to_change().forecaster.erase_rounds(
            [&](std::int64_t number) { return first > 1 && number < first; });
    }

private:
    void on_rank(const Offer& offer, int n_slots, Decision* decisions) override {
        if (offer.number == 0) queue_.release(1, Teacher{*this});
        explore(offer, knowledge_);
        for (int slot = 0; slot < n_slots; ++slot) {
            Decision& decision = decisions[slot];
            const double* chances = explorer_.probabilities();
            int drawn = draw_position(forecasts_.size, [&](int i) { return chances[i]; }, random_);
            while (chances[drawn] == 0) --drawn;  // the sum may round to just below the draw
            decision.candidate = drawn;
            decision.probability = chances[drawn];
            explorer_.take(drawn);
            knowledge_.forecaster.hindsight(forecasts_, drawn, offer.candidates[drawn].arm)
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
                        feedback.reward,
                        decision.number,
                        {}};
        const auto turn =
            decision.memo.size() == kVersion1MemoSize ? 0 : outcome.hindsight.read(decision.memo);
        check_memo(turn.has_value());
        if (turn == 0 || decision.number != 0) return knowledge_to_change().learn(outcome);
        preview_.reset();
        queue_.add(turn.value_or(0), outcome, Teacher{*this});
    }

    void explore(const Offer& offer, Knowledge& knowledge) {
        knowledge.forecaster.forecast(offer.context, offer.candidates, forecasts_);
        probing_.resize(offer.candidates.size());
        knowledge.detector.find_probing(offer.candidates, probing_.data());
        explorer_.set_offer(forecasts_, probing_.data(), knowledge.detector.even_probing());
    }

    void on_scores(const Offer& offer, double* scores) override {
        Forecaster& forecaster = knowledge_to_show().forecaster;
        forecaster.forecast(offer.context, offer.candidates, forecasts_);
        for (int i = 0; i < forecasts_.size; ++i)
            scores[i] = forecaster.expected_reward(forecasts_.log_odds[i]);
    }

    void on_probabilities(const Offer& offer, double* probabilities) override {
        explore(offer, knowledge_to_show());
        std::copy_n(explorer_.probabilities(), offer.candidates.size(), probabilities);
    }

    struct Teacher {
        AdaptiveBandit& policy;
        void operator()(const Outcome& outcome) const {
            policy.knowledge_to_change().learn(outcome);
        }
    };

    Knowledge& knowledge_to_change() {
        preview_.reset();
        return knowledge_;
    }

    // A look must show what the next decision will know, and yet not cut short a batch's wait for
    // its stragglers. So the outcomes that the next decision would release teach a copy.
    Knowledge& knowledge_to_show() {
        if (!queue_.has_due(1)) return knowledge_;
        if (!preview_) {
            Knowledge& preview = preview_.emplace(knowledge_);
            OutcomeQueue(queue_).release(1,
                                         [&](const Outcome& outcome) { preview.learn(outcome); });
        }
        return *preview_;
    }

    void on_add_arm() override {
        require_memory(Forecaster::largest_size(n_features(), n_arms() + 1));
        append_arm();
    }

    void append_arm() {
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
        require_memory(Forecaster::largest_size(n_features(), n_arms()));
        if (n_features() > Replay::kMaxContextSize) {
            reject("AdaptiveBandit takes at most ", Replay::kMaxContextSize, " features, but got ",
                   n_features());
        }
        return n_features();
    }

    void on_transfer(Archive& archive) override {
        archive.section("adaptive", 1, [&](std::uint32_t version) {
            if (version == kUnsectioned) {
                return load_version1(archive, n_features(), n_arms(), version1_widths_, random_,
                                     knowledge_);
            }
            Knowledge& knowledge = archive.is_snapshot() ? knowledge_to_show() : knowledge_;
            archive.random(random_);
            knowledge.forecaster.transfer(archive);
            knowledge.detector.transfer(archive);
            archive.count(knowledge.rounds);
            knowledge.transfer_changes(archive, n_arms());
            if (!archive.is_snapshot()) queue_.transfer(archive, n_features(), n_arms());
        });
    }

    Version1Widths version1_widths_;
    Random random_;
    Knowledge knowledge_;
    OutcomeQueue queue_;

    // Scratch.
    std::optional<Knowledge> preview_;
    Explorer explorer_;
    Forecasts forecasts_;
    std::vector<float> probing_;
};

}  // namespace

}  // namespace adaptive

PolicyPointer make_adaptive_bandit(const Setup& setup, int first_width, int second_width) {
    return std::make_unique<adaptive::AdaptiveBandit>(
        setup, adaptive::Version1Widths{first_width, second_width});
}

NEURALBANDIT_END
