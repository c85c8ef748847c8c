// Answers a visit from an agent's policy and arms. It changes nothing but the policy's generator,
// so it works as well on a snapshot.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "neuralbandit/agent/agent.hpp"
#include "neuralbandit/named/recent.hpp"

namespace neuralbandit {

// One request, as it was passed.
struct Visit {
    enum class Offers : std::uint8_t { kEveryArm, kSomeArms, kCandidates };

    Parsed context;
    Offers offers = Offers::kEveryArm;
    std::vector<Name> names;
    std::vector<DescriptionPointer> overlays;  // of candidates: the features that came with each
    int n_slots = 1;
    std::string visitor;
    std::vector<Name> baseline;

    // Refuses names that are missing or repeated, and cuts the baseline to the slots.
    void check();
    bool is_nameless() const { return !names.empty() && names[0].empty(); }
};

// A value for each name on offer, in those lists that were asked for.
struct Forecast {
    struct Wanted {
        bool scores, probabilities, intervals;
    };

    std::vector<Name> names;
    std::vector<double> scores, low, high, probabilities;
};

class Chooser {
public:
    void attach(Agent& agent);
    // Draws for the hold-out. Choosers with different salts hold out different requests.
    void set_salt(std::uint64_t salt) { salt_ = salt; }
    // This program offers these in place of the latest list, which may be another deploy's.
    void set_own_list(const std::vector<Name>& names);

    bool has_arm(const Name& name) const;
    // Names the arms that there are, if there is none of this name.
    const NamedArm& require_arm(const Name& name) const;
    std::vector<const NamedArm*> arms() const;  // oldest first

    // Refuses a visit that does not fit the arms. The calls below use its result, and must follow
    // before the arms change.
    void resolve(const Visit& visit);

    // Appends a decision for each slot. `number` is the first one's, and `turn` counts decisions.
    void choose(const Visit& visit, std::int64_t number, std::int64_t turn,
                std::vector<Decided>& drafts);
    // Whether the slots up to this one, which were chosen before, would answer the visit.
    bool fits(const Visit& visit, const Record& last);
    Forecast forecast(const Visit& visit, Forecast::Wanted wanted);

    // Sets the prices for a batch, from the scores of those of its rows that are given.
    void price(Visit& offer, const std::vector<std::string_view>& contexts);

    int n_offered() const { return static_cast<int>(offer_->options.size()); }

    Budgets budgets;  // as they stand for the request at hand

private:
    struct Resolved {
        std::vector<Option> options;  // by ascending arm, but for candidates
        std::shared_ptr<const OfferText> text;
    };

    bool is_offered(const NamedArm& arm) const;
    void resolve_every_arm();
    void resolve_candidates(const Visit& visit);
    Name name_at(const Visit& visit, int place) const;
    std::vector<Name> names(const Visit& visit) const;
    Span<Option> options(const Visit& visit);
    template <typename Work>
    void with_affordable(const Visit& visit, const Work& work);
    void note_offer(const Visit& visit, std::size_t first, std::vector<Decided>& drafts);
    std::shared_ptr<const OfferText> offer_text(const Visit& visit);
    bool is_held_out(const Visit& visit, Random& random) const;
    void hold_out(const Visit& visit, Random& random, std::vector<Decided>& drafts);
    void draw(const Visit& visit, std::int64_t number, std::vector<Decided>& drafts);
    Record& play(const Visit& visit, int place, int slot, std::vector<Decided>& drafts);

    Agent* agent_ = nullptr;
    std::uint64_t salt_ = 0;
    std::optional<std::unordered_set<Name>> own_list_;
    Resolved every_arm_;
    std::int64_t every_arm_edition_ = -1;
    bool is_every_arm_in_service_ = true;  // and no other; then a log needs no list of them
    Resolved some_;
    Resolved* offer_ = &every_arm_;
    Recent<OfferText> offer_texts_{std::size_t{4} << 20U};
    std::vector<Decision> decisions_;  // scratch
    std::string memo_;
};

}  // namespace neuralbandit
