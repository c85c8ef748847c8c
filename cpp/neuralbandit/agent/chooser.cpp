#include "neuralbandit/agent/chooser.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "neuralbandit/named/json.hpp"
#include "neuralbandit/policies/memo.hpp"

NEURALBANDIT_BEGIN

namespace {

constexpr std::size_t kRecentLineupBytes = std::size_t{4} << 20U;

}  // namespace

const NamedArm& require_arm(const NamedPolicy& named, const Name& name) {
    if (const NamedArm* arm = named.find(name)) return *arm;
    constexpr int kShown = 6;
    std::string known;
    int n_shown = 0;
    for (int index = 0; index < named.n_indices() && n_shown < kShown && known.size() < 80;
         ++index) {
        const NamedArm& arm = named.arm_at(index);
        if (arm.index != kNoArm) known += (n_shown++ > 0 ? ", " : "") + shown(arm.name);
    }
    if (n_shown < named.n_arms()) known += message(" and ", named.n_arms() - n_shown, " more");
    reject("unknown arm ", shown(name), "; the arms are ", known.empty() ? "none" : known);
}

Chooser::Chooser(Ledger& ledger, std::uint64_t salt)
    : ledger_(ledger),
      draws_(Random(~ledger.named().hasher().seed(), Purpose::kExploration).branch(salt)),
      lineups_(kRecentLineupBytes) {}

void Chooser::resolve(const Visit& visit) {
    const NamedPolicy& named = ledger_.named();
    if (visit.offers != Visit::Offers::kEveryArm) {
        some_.arms.clear();
        some_.options.clear();
        some_.lineup = nullptr;
        offer_ = &some_;
        return visit.offers == Visit::Offers::kSomeArms ? resolve_arms(visit)
                                                        : resolve_candidates(visit);
    }
    if (named.n_arms() == 0) {
        reject("nothing is on offer: every arm has been removed, or none was added; add one, or ",
               "pass candidates");
    }
    offer_ = &every_arm_;
    if (std::exchange(every_arm_edition_, ledger_.arms_edition()) == ledger_.arms_edition()) return;
    every_arm_ = {};
    for (int index = 0; index < named.n_indices(); ++index) {
        if (named.arm_at(index).index != kNoArm) every_arm_.arms.push_back(index);
    }
}

void Chooser::resolve_arms(const Visit& visit) {
    std::vector<int>& arms = some_.arms;
    for (const Name& name : visit.names) arms.push_back(require_arm(ledger_.named(), name).index);
    std::sort(arms.begin(), arms.end());
    arms.erase(std::unique(arms.begin(), arms.end()), arms.end());
}

void Chooser::resolve_candidates(const Visit& visit) {
    const NamedPolicy& named = ledger_.named();
    for (std::size_t i = 0; i < visit.names.size(); ++i) {
        const DescriptionPointer& overlay = visit.overlays[i];
        some_.options.push_back(named.option(visit.names[i], overlay));
        some_.arms.push_back(some_.options.back().arm);
        if (overlay || some_.arms.back() == kNoArm) named.require_descriptions();
    }
}

void Chooser::ration(const Visit& visit, std::int64_t turn) {
    if (!ledger_.roster.rations() || visit.offers == Visit::Offers::kCandidates) return;
    std::vector<int> arms = offer_->arms;
    ledger_.roster.ration(arms, turn, visit.n_slots);
    if (arms.size() == offer_->arms.size()) return;
    some_ = {std::move(arms), {}, nullptr};
    offer_ = &some_;
}

Span<Option> Chooser::options() {
    if (offer_->options.empty()) {
        for (const int arm : offer_->arms)
            offer_->options.push_back({arm, ledger_.named().arm_at(arm).description});
    }
    return offer_->options;
}

Name Chooser::name_at(const Visit& visit, int place) const {
    if (visit.offers != Visit::Offers::kCandidates)
        return ledger_.named().arm_at(offer_->arms[place]).name;
    return visit.names[place].empty() ? integer_name(place) : visit.names[place];
}

std::shared_ptr<const Lineup> Chooser::lineup(const Visit& visit) {
    // A store has the arms and their descriptions already.
    const bool is_whole = ledger_.history.has_value();
    if (offer_->lineup || (offers_every_arm() && !is_whole)) return offer_->lineup;
    const NamedPolicy& named = ledger_.named();
    const auto is_given = [](const DescriptionPointer& overlay) { return overlay != nullptr; };
    const bool has_overlays = std::any_of(visit.overlays.begin(), visit.overlays.end(), is_given);
    auto lineup = std::make_shared<Lineup>();
    std::uint64_t versions = !visit.names.empty() && visit.names[0].empty();
    for (int place = 0; place < n_offered(); ++place) {
        lineup->names += place == 0 ? '[' : ',';
        append_json_name(lineup->names, name_at(visit, place));
        if (has_overlays) {
            const DescriptionPointer& overlay = visit.overlays[place];
            versions = scramble(versions + 1 + (overlay ? overlay->id : 0));
            if (is_whole) lineup->overlays.push_back(overlay ? overlay->json : nullptr);
        }
        if (is_whole && named.has_described_arms()) {
            const int arm = offer_->arms[place];
            const Description* own = arm == kNoArm ? nullptr : named.arm_at(arm).description.get();
            versions = scramble(versions + 2 + (own ? own->id : 0));
            lineup->descriptions.push_back(own ? own->json : nullptr);
        }
    }
    lineup->names += ']';
    const auto id_of_names = static_cast<std::uint64_t>(id_of(lineup->names, named.hasher()));
    lineup->id = static_cast<std::int64_t>((id_of_names + versions) >> 1U | 1U);
    offer_->lineup = lineups_.find(lineup->id);
    return offer_->lineup ? offer_->lineup : offer_->lineup = lineups_.keep(lineup);
}

void Chooser::choose(Visit& visit, std::int64_t number, std::int64_t turn,
                     std::vector<Draft>& drafts) {
    drafts.clear();
    Random random = draws_.branch(turn);
    if (is_held_out(visit, random)) {
        hold_out(visit, random, drafts);
    } else {
        ration(visit, turn);
        draw(visit, number, drafts);
    }
    auto page = std::make_shared<Page>();
    page->lineup = lineup(visit);
    page->context = std::move(visit.context);
    page->visitor = std::move(visit.visitor);
    for (std::size_t slot = 0; slot < drafts.size(); ++slot) {
        Record& record = drafts[slot].record;
        record.position = static_cast<int>(slot);
        record.number = number + record.position;
        record.arms_as_of = ledger_.progress.number;
        record.default_reward = ledger_.rules.default_reward;
        record.page = page;
        if (drafts.size() > 1) page->ranking.push_back(record.name);
    }
}

bool Chooser::is_held_out(const Visit& visit, Random& random) const {
    if (ledger_.rules.holdout == 0) return false;
    if (visit.visitor.empty()) return random.uniform() < ledger_.rules.holdout;
    // Not UTF-8, so that no feature has this hash.
    const std::uint64_t hash = ledger_.named().hasher().hash("\xFE" + visit.visitor);
    return static_cast<double>(hash >> 11U) * 0x1p-53 < ledger_.rules.holdout;
}

void Chooser::hold_out(const Visit& visit, Random& random, std::vector<Draft>& drafts) {
    if (visit.baseline.empty()) {
        std::vector<int> places(n_offered());
        std::iota(places.begin(), places.end(), 0);
        for (int slot = 0; slot < std::min(visit.n_slots, n_offered()); ++slot) {
            const int n_left = n_offered() - slot;
            std::swap(places[slot], places[slot + random.below(n_left)]);
            play(visit, places[slot], drafts.emplace_back());
            drafts.back().record.probability = 1.0 / n_left;
        }
    }
    for (const Name& name : visit.baseline) {
        Record& record = drafts.emplace_back().record;
        const bool is_nameless = !visit.names.empty() && visit.names[0].empty();
        const NamedArm* arm = is_nameless ? nullptr : ledger_.named().find(name);
        record.name = name;
        record.arm = arm != nullptr ? arm->index : kNoArm;
        record.flags = (arm != nullptr ? 0 : kCandidate) | (is_nameless ? kNameless : 0);
    }
    for (Draft& draft : drafts) draft.record.flags |= kHeldOut;
}

void Chooser::draw(const Visit& visit, std::int64_t number, std::vector<Draft>& drafts) {
    NamedPolicy& named = ledger_.named();
    const Features& context = visit.context.features;
    const int n_slots = std::min(visit.n_slots, n_offered());
    decisions_.resize(n_slots);
    if (n_slots == 1 && visit.offers != Visit::Offers::kCandidates && !named.has_described_arms()) {
        const std::vector<int>& arms = offer_->arms;
        named.choose(context, arms, number, decisions_[0]);
        const auto found = std::lower_bound(arms.begin(), arms.end(), decisions_[0].arm);
        decisions_[0].candidate = static_cast<int>(found - arms.begin());
    } else {
        named.rank(context, options(), number, n_slots, decisions_.data());
    }
    for (const Decision& decision : decisions_) {
        Draft& draft = drafts.emplace_back();
        play(visit, decision.candidate, draft);
        draft.record.probability = decision.probability;
        pack_memo(decision, draft.record.memo);
    }
}

void Chooser::play(const Visit& visit, int place, Draft& draft) const {
    Record& record = draft.record;
    record.name = name_at(visit, place);
    record.arm = offer_->arms[place];
    if (record.arm != kNoArm) {
        record.shown = ledger_.named().arm_at(record.arm).description;
        if (record.shown) draft.description_id = record.shown->id;
    } else {
        record.flags = kCandidate | (visit.names[place].empty() ? kNameless : 0);
    }
    if (visit.offers != Visit::Offers::kCandidates) return;
    record.shown = offer_->options[place].description;
    if (visit.overlays[place]) draft.overlay_id = visit.overlays[place]->id;
}

void Chooser::scores(const Visit& visit, std::vector<double>& scores) {
    scores.resize(n_offered());
    ledger_.named().scores(visit.context.features, options(), scores.data());
}

void Chooser::probabilities(const Visit& visit, std::int64_t turn,
                            std::vector<double>& probabilities) {
    ration(visit, turn);
    probabilities.resize(n_offered());
    ledger_.named().probabilities(visit.context.features, options(), probabilities.data());
}

NEURALBANDIT_END
