// A policy with all that ties it to the user's world: vocabularies for contexts and descriptions,
// arms by name, and rewards in their own range. Agents, logs and adapters all go through this.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "neuralbandit/named/description.hpp"
#include "neuralbandit/named/embeddings.hpp"
#include "neuralbandit/named/names.hpp"
#include "neuralbandit/named/vocabulary.hpp"
#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

struct NamedArm {
    Name name;
    int index = kNoArm;  // the policy's
    DescriptionPointer description;
};

// A candidate as the policy is shown it.
struct Option {
    int arm = kNoArm;
    DescriptionPointer description;  // may be null
    float pending = 0;               // as in a Candidate
    double penalty = 0;              // in the user's unit of reward
};

// Either end may be infinite.
struct RewardRange {
    double low = 0;
    double high = 1;

    double width() const { return high - low; }
};

class NamedPolicy {
public:
    // The policy must outlive this. Its arms are handed out in order as names are added.
    NamedPolicy(Policy& policy, Vocabulary contexts, RewardRange range);

    Policy& policy() const { return policy_; }
    const FeatureHasher& hasher() const { return contexts_.hasher(); }
    const Vocabulary& vocabulary(Space space) const {
        return space == Space::kContext ? contexts_ : descriptions_;
    }
    // Before any description is met. One that is pinned so cannot be saved.
    void pin_descriptions(Vocabulary descriptions) { descriptions_ = std::move(descriptions); }

    // The rewards that callers should accept. Changing it forgets nothing. Only a policy that takes
    // any reward can do without ends.
    RewardRange reward_range() const { return range_; }
    void set_reward_range(RewardRange range);
    // For a policy that was taught elsewhere: the rewards that it knows as 0 and 1.
    void set_reward_unit(RewardRange unit) { unit_ = unit; }

    // Arms. A removed arm's index is reused, so the policy does not keep growing.
    const NamedArm* find(const Name& name) const;
    const NamedArm& arm_at(int index) const { return arms_[index]; }
    int n_arms() const { return static_cast<int>(indices_.size()); }
    int n_indices() const { return static_cast<int>(arms_.size()); }  // vacant ones too
    void require_room_for_arms(int count) const {
        policy_.require_room_for_arms(n_arms() + count - policy_.n_arms());
    }
    std::vector<const NamedArm*> arms() const;  // oldest first
    void check_description(const DescriptionPointer& description) const {
        if (description) policy_.require_descriptions();
    }
    int add_arm(const Name& name, DescriptionPointer description);
    // For an arm that the policy already knows by this index.
    void adopt_arm(const Name& name, int index);
    void describe_arm(int index, DescriptionPointer description);
    void remove_arm(int index);

    // An arm of that name, if any, has `features` laid over its description. Any other name becomes
    // one more feature. Either may be empty.
    Option option(const Name& name, const DescriptionPointer& features) const;
    Option option(const NamedArm* arm, const Name& name, const DescriptionPointer& features) const;

    // These change nothing but the policy's generator. `number` is as in an Offer.
    void rank(const Features& context, Span<Option> options, std::int64_t number, int n_slots,
              Decision* decisions);
    // A value for each option. Scores and intervals are in the user's unit of reward.
    void scores(const Features& context, Span<Option> options, double* scores);
    void probabilities(const Features& context, Span<Option> options, double* probabilities);
    void intervals(const Features& context, Span<Option> options, double* low, double* high);

    // The one call that changes the vocabularies. `description` may be null. A policy that needs a
    // range gets the nearest reward within it, since the range may have changed since the decision.
    void learn(const Features& context, const Features* description, const Decision& decision,
               Feedback feedback);

    // As a Policy's, and for what is kept here too.
    void erase_rounds(const RoundFilter& is_erased);
    // Rounds without a number, such as those from a file of format 1, count as the oldest.
    void erase_rounds_before(std::int64_t first);

    // All but the policy. Load only into one without arms.
    void transfer(Archive& archive);

private:
    Offer offer(const Features& context, Span<Option> options, std::int64_t number);
    const Features& projected(Space space, const Features& features, bool admits = false);
    Context with_similarity(ContextBuilder& row, const std::vector<float>& direction) const;
    void to_users_unit(double* rewards, int count) const;
    void transfer_arms(Archive& archive, std::uint32_t version);

    Policy& policy_;
    Vocabulary contexts_;
    Vocabulary descriptions_;
    Embeddings context_embeddings_;
    Embeddings description_embeddings_;
    RewardRange range_;
    // The rewards that the policy is given as 0 and 1. If it takes any reward, this never changes.
    RewardRange unit_;

    std::vector<NamedArm> arms_;  // by index; nameless where there is none
    std::vector<std::int64_t> births_;
    std::int64_t n_births_ = 0;
    std::unordered_map<Name, int> indices_;
    std::vector<int> vacancies_;

    // Scratch.
    ContextBuilder context_row_;
    ContextBuilder description_row_;
    std::vector<float> context_direction_;
    std::vector<float> description_direction_;
    std::vector<Candidate> candidates_;
};

}  // namespace neuralbandit
