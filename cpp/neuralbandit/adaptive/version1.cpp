#include "neuralbandit/adaptive/version1.hpp"

#include <algorithm>
#include <vector>

namespace neuralbandit::adaptive {

namespace {

using Size = std::size_t;

struct StoredRound {
    int arm = 0;
    float reward = 0;
    std::vector<std::pair<int, double>> features;
};

void skip(Archive& archive, Size bytes) {
    archive.require_room(static_cast<double>(bytes));
    std::vector<char> unused(bytes);
    archive.values(unused);
}

Size skip_list(Archive& archive, Size item_bytes) {
    const Size count = archive.length(0, INT32_MAX, item_bytes);
    skip(archive, count * item_bytes);
    return count;
}

// Returns the feature of each slot. Slot 0 is the constant.
std::vector<int> read_encoder(Archive& archive, int n_features) {
    skip(archive, 24);
    skip_list(archive, 1);  // which inputs are knots
    for (int columns = archive.length(0, n_features, 1); columns > 0; --columns) {
        skip(archive, 85);      // the scale and the knots
        skip_list(archive, 8);  // the sample
        skip(archive, 40);
    }
    std::vector<int> features(1 + archive.length(0, n_features, 32));
    for (Size slot = 1; slot < features.size(); ++slot) {
        archive.value(features[slot], 0, n_features - 1);
        skip(archive, 28);
    }
    return features;
}

void skip_models(Archive& archive, Size n_arms, Size n_slots, Version1Widths widths) {
    const Size first = widths.first;
    const Size second = widths.second;
    const Size n_inputs = archive.length(0, INT32_MAX, first);
    skip(archive, n_inputs * (8 * first + 17) + 12);
    for (const Size rows : {first + 1, 4 * n_arms}) skip(archive, rows * (16 * second + 13) + 12);
    skip_list(archive, 4);  // the arms that have started
    skip(archive, 8);

    const Size tracked = std::min<Size>(n_slots, 64);
    skip(archive, 16 + 32 * n_slots);  // the linear model
    skip(archive, n_arms * (8 + 24 * n_slots + 8 * tracked * tracked));
    skip(archive, 16 + 16 * n_arms + 32);  // the committee and the streaks
}

StoredRound read_round(Archive& archive, const std::vector<int>& features, int n_arms) {
    const auto n_slots = static_cast<int>(features.size());
    StoredRound round;
    archive.value(round.arm, 0, n_arms - 1);
    archive.value(round.reward, 0, 1);
    std::vector<int> slots;
    archive.resizable(slots, n_slots - 1);
    archive.require_within(slots, 1 - n_slots, n_slots - 1);
    for (const int slot : slots) {
        double value = 1;
        if (slot > 0) archive.value(value, -kMaxMagnitude, kMaxMagnitude);
        archive.require(slot != 0);
        if (value != 0) round.features.emplace_back(features[std::abs(slot)], value);
    }
    std::sort(round.features.begin(), round.features.end());
    return round;
}

void teach(const StoredRound& round, int n_arms, Forecaster& forecaster, Workspace& work) {
    std::vector<int> indices;
    std::vector<double> values;
    for (const auto& [index, value] : round.features) {
        indices.push_back(index);
        values.push_back(value);
    }
    Outcome outcome;
    outcome.context = {static_cast<int>(indices.size()), indices.data(), nullptr, values.data()};
    outcome.arm = round.arm;
    outcome.probability = 1.0 / n_arms;
    outcome.feedback.reward = round.reward;
    forecaster.learn(work, outcome);
}

}  // namespace

void load_version1(Archive& archive, int n_features, int n_arms, Version1Widths widths,
                   Random& exploration, Knowledge& knowledge) {
    std::uint32_t version = 0;
    archive.value(version, 1, 1);
    archive.random(exploration);
    skip(archive, 24);  // the level of reward
    const std::vector<int> features = read_encoder(archive, n_features);
    skip_models(archive, n_arms, features.size(), widths);

    skip(archive, 8);
    std::int64_t first = 0;
    archive.count(first);
    std::vector<StoredRound> rounds(archive.length(0, Replay::kMaxRounds, 12));
    for (StoredRound& round : rounds) round = read_round(archive, features, n_arms);
    knowledge.rounds = first + static_cast<std::int64_t>(rounds.size());
    std::vector<std::int64_t> valid_from(n_arms);
    archive.values(valid_from);
    std::int64_t last_change = 0;
    archive.value(last_change, 0, knowledge.rounds);
    skip(archive, 40);
    skip(archive, (n_arms + Size{1}) * 112 + n_arms * Size{25});  // the detector and the trials
    knowledge.transfer_changes(archive, n_arms);

    Workspace work;
    for (std::int64_t number = std::max(first, last_change); number < knowledge.rounds; ++number) {
        const StoredRound& round = rounds[number - first];
        if (number >= valid_from[round.arm]) teach(round, n_arms, knowledge.forecaster, work);
    }
}

}  // namespace neuralbandit::adaptive
