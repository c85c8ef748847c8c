// Answers a visit from an agent's policy and arms. It changes nothing but the policy's generator,
// so it works as well on a snapshot.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "neuralbandit/agent/ledger.hpp"
#include "neuralbandit/named/recent.hpp"

NEURALBANDIT_BEGIN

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
};

// A decision that has been drawn, with what its row needs besides.
struct Draft {
    Record record;
    std::int64_t description_id = 0;
    std::int64_t overlay_id = 0;
};

class Chooser {
public:
    // Choosers with different salts hold out different requests.
    Chooser(Ledger& ledger, std::uint64_t salt);

    // Refuses a visit that does not fit the arms. The calls below use its result, and must follow
    // before the arms change.
    void resolve(const Visit& visit);

    // Takes the visit's context. `number` is the first slot's, and `turn` counts decisions.
    void choose(Visit& visit, std::int64_t number, std::int64_t turn, std::vector<Draft>& drafts);
    // Each gives a value for each name_at(), up to n_offered().
    void scores(const Visit& visit, std::vector<double>& scores);
    void probabilities(const Visit& visit, std::int64_t turn, std::vector<double>& probabilities);

    int n_offered() const { return static_cast<int>(offer_->arms.size()); }
    Name name_at(const Visit& visit, int place) const;
    bool offers_every_arm() const { return offer_ == &every_arm_; }

private:
    struct Resolved {
        std::vector<int> arms;        // ascending, but for candidates
        std::vector<Option> options;  // empty until needed
        std::shared_ptr<const Lineup> lineup;
    };

    void resolve_arms(const Visit& visit);
    void resolve_candidates(const Visit& visit);
    void ration(const Visit& visit, std::int64_t turn);
    Span<Option> options();
    std::shared_ptr<const Lineup> lineup(const Visit& visit);
    bool is_held_out(const Visit& visit, Random& random) const;
    void hold_out(const Visit& visit, Random& random, std::vector<Draft>& drafts);
    void draw(const Visit& visit, std::int64_t number, std::vector<Draft>& drafts);
    void play(const Visit& visit, int place, Draft& draft) const;

    Ledger& ledger_;
    Random draws_;  // only ever branched
    Resolved every_arm_;
    std::uint64_t every_arm_edition_ = 0;
    Resolved some_;
    Resolved* offer_ = &every_arm_;
    Recent<Lineup> lineups_;
    std::vector<Decision> decisions_;  // scratch
};

// Names the arms that there are, if there is none of this name.
const NamedArm& require_arm(const NamedPolicy& named, const Name& name);

NEURALBANDIT_END
