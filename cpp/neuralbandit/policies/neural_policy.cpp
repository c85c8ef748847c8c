#include "neuralbandit/policies/neural_policy.hpp"

#include <algorithm>

namespace neuralbandit {

namespace {

// Bounds the memory of batch calls, whatever the number of rows.
constexpr int kScoresPerBatch = 1 << 18;

// Under endless drift the weights keep growing, until the sigmoids saturate and stop learning. So
// an arm's weights decay slowly, but only after more steps than any of the paper's runs takes.
constexpr std::uint64_t kStepsBeforeDecay = 5'000'000;
constexpr std::uint64_t kStepsPerDecay = 1 << 15;
constexpr float kDecay = 0.99F;

}  // namespace

NeuralPolicy::NeuralPolicy(const Setup& setup, const NeuralOptions& options)
    : ArmPolicy(setup),
      networks_(setup.n_features, options.models, setup.seed, options.threads),
      exploration_{options.gamma},
      greedy_weighting_(options.greedy_weighting),
      max_weight_(options.max_weight),
      steps_(setup.n_arms) {
    check_size(n_arms());
    networks_.add_arms(n_arms());
}

void NeuralPolicy::play_with(const int* models, const Request& request, Decision& decision) {
    const Arms available = request.available;
    const float* scores = nullptr;
    if (request.needs_probability) {
        // The probability is over all draws, so it takes every model's scores.
        const float* all_scores = networks_.score_all(request.context, available);
        probabilities_.assign(n_arms(), 0.0);
        probabilities_from(all_scores, available, probabilities_.data());
        drawn_scores_.resize(available.size());
        for (int i = 0; i < available.size(); ++i) {
            drawn_scores_[i] = all_scores[i * n_models() + models[i]];
        }
        scores = drawn_scores_.data();
    } else {
        scores = networks_.score(request.context, available, models);
    }
    const int greedy = available[best_position(scores, available.size())];
    decision.arm = exploration_.draw(greedy, available, random_);
    if (request.needs_probability) decision.probability = probabilities_[decision.arm];

    const double was_greedy = decision.arm == greedy ? 1 : 0;
    decision.memo.push_back(exploration_.probability(was_greedy, available));
    decision.memo.push_back(was_greedy);
}

void NeuralPolicy::teach_networks(const Context& context, const Decision& decision, double reward) {
    const double weight = step_weight(decision);
    if (weight == 0) return;
    networks_.train(context, decision.arm, reward, weight);
    const std::uint64_t steps = ++steps_[decision.arm];
    if (steps > kStepsBeforeDecay && steps % kStepsPerDecay == 0)
        networks_.shrink(decision.arm, kDecay);
}

double NeuralPolicy::step_weight(const Decision& decision) const {
    // Someone else's decision has no greedy arm of ours, whatever the weighting.
    if (decision.memo.empty()) return std::min(1 / decision.probability, max_weight_);
    check_memo(decision.memo.size() >= kDraws && decision.memo[kChanceGivenModels] > 0);
    const double inverse = 1 / decision.memo[kChanceGivenModels];
    if (greedy_weighting_) return decision.memo[kWasGreedy] != 0 ? inverse : 0;
    return std::min(inverse, max_weight_);
}

void NeuralPolicy::arm_scores(const Context& context, double* scores) {
    average_over_models(networks_.score_all(context, all_arms()), scores);
}

void NeuralPolicy::arm_probabilities(const Request& request, double* probabilities) {
    probabilities_from(networks_.score_all(request.context, request.available), request.available,
                       probabilities);
}

void NeuralPolicy::on_rows(Measure measure, const Rows& rows, Arms available, double* values) {
    // One row takes a decision's own kernels, so that their probabilities agree to the last bit.
    if (rows.count == 1) return Policy::on_rows(measure, rows, available, values);
    const std::int64_t per_row = static_cast<std::int64_t>(available.size()) * n_models();
    const std::int64_t batch = std::max<std::int64_t>(1, kScoresPerBatch / per_row);
    for (std::int64_t first = 0; first < rows.count; first += batch) {
        const auto count = static_cast<int>(std::min(batch, rows.count - first));
        const float* scores = networks_.score_rows(rows, first, count, available);
        for (int row = 0; row < count; ++row, scores += per_row, values += n_arms()) {
            measure == Measure::kScore ? average_over_models(scores, values)
                                       : probabilities_from(scores, available, values);
        }
    }
}

void NeuralPolicy::average_over_models(const float* all_scores, double* scores) const {
    for (int arm = 0; arm < n_arms(); ++arm) {
        scores[arm] = 0;
        for (int model = 0; model < n_models(); ++model) {
            scores[arm] += model_probability(arm, model) * all_scores[arm * n_models() + model];
        }
    }
}

void NeuralPolicy::probabilities_from(const float* all_scores, Arms available,
                                      double* probabilities) {
    add_greedy_chances(all_scores, available, probabilities);
    exploration_.spread(available, probabilities);
}

void NeuralPolicy::on_add_arm() {
    steps_.resize(n_arms() + 1);
    networks_.add_arms(1);
}

void NeuralPolicy::on_reset_arm(int arm) {
    steps_[arm] = 0;
    networks_.reset_arm(arm, resets());
}

void NeuralPolicy::on_transfer(Archive& archive) {
    archive.section("neural policy", 1, [&](std::uint32_t /*version*/) {
        archive.random(random_);
        archive.values(steps_.data(), n_arms());
        networks_.transfer(archive);
    });
}

}  // namespace neuralbandit
