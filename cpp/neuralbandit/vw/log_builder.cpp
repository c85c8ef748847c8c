#include "neuralbandit/vw/log_builder.hpp"

#include <algorithm>
#include <cmath>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/base/text.hpp"

namespace neuralbandit::vw {

namespace {

constexpr double rounding = 1e-6;  // VW's probabilities are sums of 32-bit floats
constexpr std::size_t max_key_bytes = 1000;
constexpr std::size_t max_keys = 1'000'000;

template <typename T>
std::string_view bytes_of(const std::vector<T>& values) {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace

void check_key(std::string_view key) {
    if (key.size() > max_key_bytes)
        reject("the name of feature ", in_quotes(key), " is over ", max_key_bytes, " bytes long");
}

bool is_label(const Outcome& outcome) {
    if (!(outcome.probability >= 0 && outcome.probability <= 1 + rounding)) {
        reject("a probability must be from 0 to 1, got ", outcome.probability,
               "; a label is action:cost:probability");
    }
    if (!(std::abs(outcome.cost) <= std::numeric_limits<float>::max())) {
        reject("a cost must be a finite 32-bit number, got ", outcome.cost);
    }
    return outcome.probability > 0;
}

void LogBuilder::add_described(const Features& context, const std::vector<Action>& actions,
                               std::size_t played, const Outcome& outcome) {
    const bool named = are_named(actions);
    offer_.clear();
    for (const Action& action : actions) offer_.push_back(description_of(action, named));
    add(false, context, offer_, played, outcome);
}

bool LogBuilder::are_named(const std::vector<Action>& actions) {
    tags_.clear();
    for (const Action& action : actions) {
        if (action.tag.empty()) return false;
        tags_.emplace_back(action.tag);
    }
    std::sort(tags_.begin(), tags_.end());
    return std::adjacent_find(tags_.begin(), tags_.end()) == tags_.end();
}

std::int32_t LogBuilder::description_of(const Action& action, bool is_named) {
    const std::int32_t name = is_named ? log.names.add(action.tag).first : -1;
    bytes_.assign(reinterpret_cast<const char*>(&name), sizeof name);
    const auto [number, is_new] = descriptions_.add(bytes_.append(bytes_of(action.features)));
    if (is_new) {
        log.descriptions.append(action.features);
        log.name_of_description.push_back(name);
    }
    return number;
}

void LogBuilder::add(bool are_numbered, const Features& context,
                     const std::vector<std::int32_t>& offer, std::size_t played,
                     const Outcome& outcome) {
    if (log.are_numbered.value_or(are_numbered) != are_numbered) {
        reject(
            "some examples describe their actions and others only number them; give each kind "
            "a file of its own");
    }
    for (FeatureTable* table : {&log.contexts, &log.descriptions}) {
        if (table->columns().size() <= max_keys) continue;
        reject("there are over ", max_keys, " names of features, ",
               in_quotes(table->columns().back().key),
               " among them; write an id as a value, such as user=u42");
    }
    log.are_numbered = are_numbered;
    const auto [offered, is_new] = offers_.add(bytes_of(offer));
    if (is_new) {
        log.offer_members.insert(log.offer_members.end(), offer.begin(), offer.end());
        log.offer_starts.push_back(static_cast<std::int64_t>(log.offer_members.size()));
    }
    log.contexts.append(context);
    log.offered.push_back(offered);
    log.played.push_back(static_cast<std::int64_t>(played));
    log.lines.push_back(outcome.line);
    log.costs.push_back(outcome.cost);
    log.probabilities.push_back(std::min(outcome.probability, 1.0));
    log.weights.push_back(outcome.weight);
    log.times.push_back(outcome.time);
}

}  // namespace neuralbandit::vw
