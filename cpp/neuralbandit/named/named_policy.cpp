#include "neuralbandit/named/named_policy.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "neuralbandit/named/context_json.hpp"

namespace neuralbandit {

namespace {

constexpr std::size_t kMaxVectorKeys = 4096;  // in format 1

// An archive holds only finite numbers, so the largest stands for infinity.
void transfer_end(Archive& archive, double& end) {
    constexpr double kLargest = std::numeric_limits<double>::max();
    double stored = std::clamp(end, -kLargest, kLargest);
    archive.values(&stored, 1);
    if (archive.loading()) end = std::abs(stored) == kLargest ? stored * HUGE_VAL : stored;
}

void transfer_description(Archive& archive, std::uint32_t version, const FeatureHasher& hasher,
                          DescriptionPointer& description) {
    std::int64_t id = 0;  // format 1 also holds the id and the features, which the JSON gives
    if (version == 1) archive.values(&id, 1);
    std::string json = archive.loading() ? "" : *description->json;
    archive.text(json);
    if (version == 1) {
        constexpr std::size_t kFeatureBytes = 24;
        std::vector<char> features(kFeatureBytes * archive.length(0, INT32_MAX, kFeatureBytes));
        archive.values(features.data(), features.size());
    }
    if (archive.loading()) description = parse_description(json, hasher);
    archive.require(description != nullptr);
}

}  // namespace

NamedPolicy::NamedPolicy(Policy& policy, Vocabulary contexts, RewardRange range)
    : policy_(policy),
      contexts_(std::move(contexts)),
      descriptions_(hasher(), std::clamp(policy.n_features(), 512, kMaxDescriptionFeatures)) {
    if (contexts_.n_features() != policy.n_features()) {
        reject("contexts are encoded as ", contexts_.n_features(),
               " features, but this policy was built for ", policy.n_features());
    }
    if (!policy.takes_any_reward()) unit_ = range;
    set_reward_range(range);
}

void NamedPolicy::set_reward_range(RewardRange range) {
    if (!(range.low < range.high)) reject("reward_range must run from low to high");
    if (!policy_.takes_any_reward()) {
        if (!std::isfinite(range.width()))
            reject("this policy needs a finite reward_range; AdaptiveBandit takes any reward");
        // Within the old range, all that it has learnt still holds exactly.
        if (range.low < unit_.low || range.high > unit_.high) unit_ = range;
    }
    range_ = range;
}

const NamedArm* NamedPolicy::find(const Name& name) const {
    const auto found = indices_.find(name);
    return found == indices_.end() ? nullptr : &arms_[found->second];
}

std::vector<const NamedArm*> NamedPolicy::arms() const {
    std::vector<const NamedArm*> arms;
    for (const NamedArm& arm : arms_) {
        if (arm.index != kNoArm) arms.push_back(&arm);
    }
    std::sort(arms.begin(), arms.end(), [&](const NamedArm* a, const NamedArm* b) {
        return births_[a->index] < births_[b->index];
    });
    return arms;
}

int NamedPolicy::add_arm(const Name& name, DescriptionPointer description) {
    if (find(name) != nullptr) reject("there is already an arm ", shown(name));
    check_description(description);
    auto index = static_cast<int>(arms_.size());
    if (!vacancies_.empty()) {
        policy_.reset_arm(index = vacancies_.back());
    } else if (index == policy_.n_arms()) {
        policy_.add_arm();
    }
    adopt_arm(name, index);
    describe_arm(index, std::move(description));
    return index;
}

void NamedPolicy::adopt_arm(const Name& name, int index) {
    policy_.check_arm(index);
    while (static_cast<int>(arms_.size()) <= index) {
        vacancies_.push_back(static_cast<int>(arms_.size()));
        arms_.emplace_back();
        births_.push_back(0);
    }
    const auto vacancy = std::find(vacancies_.rbegin(), vacancies_.rend(), index);
    if (vacancy == vacancies_.rend() || name.empty() || !indices_.emplace(name, index).second)
        reject("the list of arms is damaged");
    vacancies_.erase(std::next(vacancy).base());
    arms_[index] = {name, index, nullptr};
    births_[index] = n_births_++;
}

void NamedPolicy::describe_arm(int index, DescriptionPointer description) {
    check_description(description);
    arms_[index].description = std::move(description);
}

void NamedPolicy::remove_arm(int index) {
    // Or it would go on shaping what new arms start from. A user's policy may have no reset.
    if (policy_.is_native()) policy_.reset_arm(index);
    describe_arm(index, nullptr);
    indices_.erase(arms_[index].name);
    arms_[index] = {};
    vacancies_.push_back(index);
}

Option NamedPolicy::option(const Name& name, const DescriptionPointer& features) const {
    return option(name.empty() ? nullptr : find(name), name, features);
}

Option NamedPolicy::option(const NamedArm* arm, const Name& name,
                           const DescriptionPointer& features) const {
    if (arm == nullptr)
        return {kNoArm, name.empty() ? features : with_name(features.get(), hasher().name(name))};
    if (features && arm->description) return {arm->index, laid_over(*features, *arm->description)};
    return {arm->index, features ? features : arm->description};
}

// The policies that need a range are published algorithms, and get their features as they were
// given.
const Features& NamedPolicy::projected(Space space, const Features& features, bool admits) {
    if (!policy_.takes_any_reward()) return features;  // NOLINT(*return-const-ref*)
    return (space == Space::kContext ? context_embeddings_ : description_embeddings_)
        .project(features, vocabulary(space), admits);
}

// The policy crosses two projections, which makes a bilinear form of low rank. Embeddings of one
// length usually share a space, so their cosine, which has full rank, is one more feature.
Context NamedPolicy::with_similarity(ContextBuilder& row,
                                     const std::vector<float>& direction) const {
    const int position = descriptions_.n_features();
    if (direction.empty() || direction.size() != context_direction_.size() ||
        position == kMaxDescriptionFeatures) {
        return row.view();
    }
    return row.view_with(position, dot_product(direction.data(), context_direction_.data(),
                                               static_cast<int>(direction.size())));
}

Offer NamedPolicy::offer(const Features& context, Span<Option> options, std::int64_t number) {
    const Context context_row = contexts_.impute(projected(Space::kContext, context), context_row_);
    context_embeddings_.find_direction(context_direction_);
    candidates_.clear();
    for (const auto& [arm, description, pending, penalty] : options) {
        if (!description) {
            candidates_.push_back({arm, {}, 0, pending, penalty / unit_.width()});
            continue;
        }
        if (description->vocabulary_edition != descriptions_.edition()) {
            // Before the policy has met these features, it could not refuse them.
            policy_.require_descriptions();
            const Context row = descriptions_.encode(
                projected(Space::kDescription, description->features), description->row);
            description_embeddings_.find_direction(description->direction);
            description->edition = hash_of(row) | 1U;
            description->vocabulary_edition = descriptions_.edition();
        }
        const Context row = with_similarity(description->row, description->direction);
        const bool is_constant = row.size == description->row.view().size;
        candidates_.push_back(
            {arm, row, is_constant ? description->edition : 0, pending, penalty / unit_.width()});
    }
    return {context_row, candidates_, true, number};
}

void NamedPolicy::rank(const Features& context, Span<Option> options, std::int64_t number,
                       int n_slots, Decision* decisions) {
    policy_.rank(offer(context, options, number), n_slots, decisions);
}

void NamedPolicy::scores(const Features& context, Span<Option> options, double* scores) {
    policy_.scores(offer(context, options, 0), scores);
    to_users_unit(scores, options.size());
}

void NamedPolicy::intervals(const Features& context, Span<Option> options, double* low,
                            double* high) {
    policy_.intervals(offer(context, options, 0), low, high);
    to_users_unit(low, options.size());
    to_users_unit(high, options.size());
}

void NamedPolicy::to_users_unit(double* rewards, int count) const {
    for (int i = 0; i < count; ++i) rewards[i] = unit_.low + rewards[i] * unit_.width();
}

void NamedPolicy::probabilities(const Features& context, Span<Option> options,
                                double* probabilities) {
    policy_.probabilities(offer(context, options, 0), probabilities);
}

void NamedPolicy::learn(const Features& context, const Features* description,
                        const Decision& decision, Feedback feedback) {
    if (!std::isfinite(feedback.reward)) reject("a reward must be finite, got ", feedback.reward);
    feedback.reward = (feedback.reward - unit_.low * feedback.exposure) / unit_.width();
    if (!policy_.takes_any_reward()) feedback.reward = std::clamp(feedback.reward, 0.0, 1.0);
    const auto row_of = [&](Space space, const Features& given, ContextBuilder& row) {
        const Features& features = projected(space, given, feedback.exposure > 0);
        Vocabulary& vocabulary = space == Space::kContext ? contexts_ : descriptions_;
        // A decision counts once, or an id would seem to recur.
        if (feedback.exposure == 0) return vocabulary.encode(features, row, false);
        const auto forget = [this, space](int at) { return policy_.forget_feature(space, at); };
        return vocabulary.learn(features, forget, row);
    };
    const Context row = row_of(Space::kContext, context, context_row_);
    Context described;
    if (description != nullptr) {
        row_of(Space::kDescription, *description, description_row_);
        context_embeddings_.find_direction(context_direction_);
        description_embeddings_.find_direction(description_direction_);
        described = with_similarity(description_row_, description_direction_);
    }
    policy_.learn(row, described, decision, feedback);

    // Plain arms each have a regression on the context's vector. Described ones share one.
    const int group = description == nullptr ? std::max(decision.arm, 0) : 0;
    const auto [reward, exposure] = feedback;
    context_embeddings_.learn(group, reward, exposure, decision.number);
    if (description != nullptr &&
        description_embeddings_.learn(0, reward, exposure, decision.number))
        descriptions_.new_edition();
}

void NamedPolicy::erase_rounds(const RoundFilter& is_erased) {
    policy_.erase_rounds(is_erased);
    context_embeddings_.erase_rounds(is_erased);
}

void NamedPolicy::erase_rounds_before(std::int64_t first) {
    if (first > 1) erase_rounds([&](std::int64_t number) { return number < first; });
}

void NamedPolicy::transfer(Archive& archive) {
    archive.section("names", 3, [&](std::uint32_t version) {
        std::uint64_t seed = hasher().seed();
        std::uint8_t spreads_by_crc = hasher().spreads_by_crc();
        archive.values(&seed, 1);
        archive.value(spreads_by_crc, 0, 1);
        const FeatureHasher stored(seed, spreads_by_crc != 0);
        archive.values(&unit_.low, 1);
        archive.values(&unit_.high, 1);
        if (version == 1) {
            range_ = unit_;
        } else {
            transfer_end(archive, range_.low);
            transfer_end(archive, range_.high);
        }
        archive.require(range_.low < range_.high && unit_.low < unit_.high);
        contexts_.transfer(archive, stored);
        descriptions_.transfer(archive, stored);
        transfer_arms(archive, version);
        if (version >= 3) {
            context_embeddings_.transfer(archive);
            description_embeddings_.transfer(archive);
        }
        if (version > 1) return;
        // Of vectors, each after its doubled key plus its space.
        std::vector<std::uint32_t> lengths;
        archive.resizable(lengths, 2 * kMaxVectorKeys);
        for (std::size_t i = 1; i < lengths.size(); i += 2) {
            Vocabulary& vocabulary = lengths[i - 1] % 2 == 0 ? contexts_ : descriptions_;
            vocabulary.set_vector_length(lengths[i - 1] / 2, static_cast<int>(lengths[i]));
        }
    });
}

void NamedPolicy::transfer_arms(Archive& archive, std::uint32_t version) {
    arms_.resize(archive.length(arms_.size(), policy_.n_arms(), sizeof(std::int64_t)));
    births_.resize(arms_.size());
    archive.count(n_births_);
    for (int index = 0; index < static_cast<int>(arms_.size()); ++index) {
        NamedArm& arm = arms_[index];
        std::uint8_t is_described = arm.description != nullptr;
        archive.text(arm.name);
        archive.count(births_[index]);
        archive.value(is_described, 0, !arm.name.empty());
        if (is_described != 0) transfer_description(archive, version, hasher(), arm.description);
        if (!archive.loading() || arm.name.empty()) continue;
        arm.index = index;
        archive.require(indices_.emplace(arm.name, index).second);
    }
    archive.resizable(vacancies_, kMaxArms);
    archive.require_within(vacancies_, 0, static_cast<int>(arms_.size()) - 1);
    archive.require(vacancies_.size() + indices_.size() == arms_.size());
}

}  // namespace neuralbandit
