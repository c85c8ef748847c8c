// The one interface of every policy. The public methods check their arguments and keep track of
// arms; a policy fills in the on_... hooks, which only ever see valid input.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "neuralbandit/base/archive.hpp"
#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/rows.hpp"
#include "neuralbandit/base/span.hpp"

namespace neuralbandit {

constexpr int kMaxArms = 100000;
constexpr int kMaxSlots = 100;                    // in one ranking
constexpr int kMaxDescriptionFeatures = 1 << 20;  // the indices of a description stay below this
constexpr int kNoArm = -1;

constexpr const char* kDamagedDecision =
    "the decision is damaged; pass what choose() returned, unchanged";

// Contexts and descriptions each number their features from 0.
enum class Space : std::uint8_t { kContext, kDescription };

// What every policy is built from.
struct Setup {
    int n_features = 0;
    int n_arms = 0;
    std::uint64_t seed = 0;
    std::uint32_t identity = 0;  // not 0; tells this policy's decisions from another's
    double memory_limit = 0;     // in bytes
};

// Something on offer: one of the policy's arms, a description, or both.
struct Candidate {
    int arm = kNoArm;
    Context description;
    std::uint64_t edition = 0;  // if not 0, equal editions have equal descriptions
    // Its unanswered decisions, each weighted by the share of its outcome that is yet to come.
    // Only a caller that numbers its offers fills this in; otherwise the policy counts for itself.
    float pending = 0;
    double penalty = 0;  // subtracted from its expected reward before exploring; not from a score
};

struct Offer {
    Context context;
    Span<Candidate> candidates;  // never empty, in any order, and with no arm twice
    bool needs_probability = true;
    // The caller's own number for the first slot's decision, from 1; each slot takes the next. Such
    // a caller brings outcomes in a fit order, so the policy learns each at once, and may change
    // only its generator in choosing.
    std::int64_t number = 0;
};

// One update from a decision. A policy that learns early may get several.
struct Feedback {
    double reward = 0;    // what arrived since the decision's last update
    double exposure = 1;  // the share of its rewards that was expected in that time
};

struct Decision {
    int arm = 0;
    double probability = 1;    // may stay 1 if the offer does not need it
    std::vector<double> memo;  // what on_rank() wants on_learn() to know; empty in a bare one

    // Filled in by Policy::rank().
    std::uint32_t identity = 0;
    std::uint64_t resets = 0;  // of any arm, before this decision

    std::int64_t number = 0;    // the caller's, if it gave one
    int candidate = 0;          // its index in an Offer
    int position = 0;           // its slot in a ranking
    std::uint32_t ordinal = 0;  // among an agent's decisions; unlike numbers, these have no gaps
};

// Picks out rounds by the caller's numbers for them. It is asked about 0 for those that had none.
using RoundFilter = std::function<bool(std::int64_t number)>;

enum class Measure : std::uint8_t { kScore, kProbability };

class Policy {
public:
    explicit Policy(const Setup& setup);
    virtual ~Policy() = default;
    Policy(const Policy&) = delete;
    Policy& operator=(const Policy&) = delete;

    int n_features() const { return n_features_; }
    int n_arms() const { return static_cast<int>(all_arms_.size()); }
    Arms all_arms() const { return all_arms_; }
    void check_features(const Rows& rows) const;
    void check_arm(std::int64_t arm) const;
    void require_descriptions() const;

    // The arms as candidates without descriptions. They may lie in `storage`.
    Span<Candidate> plain_candidates(Arms arms, std::vector<Candidate>& storage) const;

    // Fills `n_slots` decisions, without replacement; there are at least as many candidates. Each
    // probability is conditional on the slots before it. Passing the same decisions again saves
    // allocating their memos.
    void rank(const Offer& offer, int n_slots, Decision* decisions);
    void learn(const Context& context, const Context& description, const Decision& decision,
               Feedback feedback);

    // Each writes a value for each candidate, and changes nothing that a later call could notice.
    void scores(const Offer& offer, double* scores);
    void probabilities(const Offer& offer, double* probabilities);  // of the first slot
    void intervals(const Offer& offer, double* low, double* high);  // 95%, of the expected reward
    // The same for plain arms: n_arms() values a row, and no chance for an arm not available.
    // Starts at row `first`, stops after a TimeSlice, and returns the next row.
    std::int64_t evaluate(Measure measure, const Rows& rows, std::int64_t first, Arms available,
                          double* values);

    virtual bool takes_descriptions() const { return false; }
    virtual bool takes_penalties() const { return false; }
    // If so, rewards and scores are in the user's own unit. If not, rewards are in [0, 1].
    virtual bool takes_any_reward() const { return false; }
    // If not, a decision teaches once, with an exposure of 1.
    virtual bool learns_early() const { return false; }

    // The feature's index is about to stand for something else. False if the policy cannot forget.
    virtual bool forget_feature(Space /*space*/, int /*index*/) { return false; }
    // Wipes what is kept of these rounds.
    virtual void erase_rounds(const RoundFilter& /*is_erased*/) {}

    // Refuses, as add_arm() would, unless so many more arms fit.
    void require_room_for_arms(int count) const;
    int add_arm();
    void reset_arm(int arm);

    // Load only into a policy just built with the saved configuration; after an error, discard it.
    // One that was loaded from a snapshot is fit only to choose.
    void transfer(Archive& archive);
    void set_memory_limit(double bytes) { memory_limit_ = bytes; }

    // Numbers that only some policies have, by name, such as "model_probabilities".
    virtual std::vector<double> inspect(std::string_view name) const;

    // The generator that on_rank() draws from. Choosing must change nothing else that is saved: an
    // Agent recovers by restoring this state, without deciding again.
    Random& generator() { return random_; }

    // False if the hooks run the user's code, which must keep the user's floating-point mode.
    virtual bool is_native() const { return true; }

protected:
    // Call with the policy's whole size before allocating it, or growing to it.
    void require_memory(double bytes) const;

    // True if the offer is plain_candidates() of all arms, so that candidate i is arm i.
    bool offers_every_arm(const Offer& offer) const {
        return offer.candidates.begin() == every_arm_.data();
    }

    std::uint64_t resets() const { return resets_; }
    bool was_reset_since(const Decision& decision, int arm) const {
        return decision.resets < last_reset_[arm];
    }

    // A decision may have been pickled and altered, so check a memo before indexing with it.
    static void check_memo(bool holds) {
        if (!holds) reject(kDamagedDecision);
    }
    static int memo_index(double value, int count) {
        check_memo(value >= 0 && value < count);
        return static_cast<int>(value);
    }

    // Row by row, unless the policy knows a faster way. `values` arrives as zeros.
    virtual void on_rows(Measure measure, const Rows& rows, Arms available, double* values);

    Random random_;  // a policy that draws from it saves it

private:
    void check_candidate(int arm, const Context& description) const;
    void check_offer(const Offer& offer) const;
    void check_feedback(Feedback feedback) const;

    // Sets each decision's candidate, probability and memo.
    virtual void on_rank(const Offer& offer, int n_slots, Decision* decisions) = 0;
    // Not called for a decision from before its arm's reset. Another policy's comes without memo.
    virtual void on_learn(const Context& context, const Context& description,
                          const Decision& decision, Feedback feedback) = 0;
    virtual void on_scores(const Offer& offer, double* scores) = 0;
    virtual void on_probabilities(const Offer& offer, double* probabilities) = 0;
    virtual void on_intervals(const Offer& offer, double* low, double* high);  // refuses
    // Refuses so many arms in all, if they would take too much memory.
    virtual void check_size(int /*arms*/) const {}
    // n_arms() does not yet count the new arm.
    virtual void on_add_arm() = 0;
    // resets() already counts this one.
    virtual void on_reset_arm(int arm) = 0;
    virtual void on_transfer(Archive& archive) = 0;

    int n_features_;
    std::vector<int> all_arms_;
    std::vector<Candidate> every_arm_;
    std::uint32_t identity_;
    double memory_limit_;
    std::uint64_t resets_ = 0;
    std::vector<std::uint64_t> last_reset_;  // per arm: the value of resets_ after its last reset
};

}  // namespace neuralbandit
