#include "neuralbandit/agent/chooser.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "neuralbandit/named/context_json.hpp"
#include "neuralbandit/named/json.hpp"
#include "neuralbandit/policies/memo.hpp"

namespace neuralbandit {

namespace {

Record& add_draft(const Visit& visit, const Name& name, std::string_view memo, int slot,
                  std::vector<Decided>& drafts) {
    auto record = std::make_shared<Record>();
    record->set_text(name, memo, visit.visitor,
                     slot == 0 ? visit.context.json : std::string_view());
    record->position = slot;
    if (slot > 0) record->edit_extras().above = drafts.back().record;
    return *(drafts.emplace_back().record = std::move(record));
}

void require_distinct(const char* what, std::vector<Name> names) {
    std::sort(names.begin(), names.end());
    const auto repeated = std::adjacent_find(names.begin(), names.end());
    if (repeated != names.end()) reject(what, " has a duplicate name, ", shown(*repeated));
}

}  // namespace

void Visit::check() {
    if (offers == Offers::kSomeArms) {
        if (names.empty()) reject("available is empty, but at least one arm must be available");
        require_distinct("available", names);
    }
    require_distinct("baseline", baseline);
    baseline.resize(std::min<std::size_t>(baseline.size(), n_slots));
}

void Chooser::attach(Agent& agent) {
    agent_ = &agent;
    every_arm_edition_ = -1;
}

void Chooser::set_own_list(const std::vector<Name>& names) {
    own_list_.emplace(names.begin(), names.end());
    every_arm_edition_ = -1;
}

bool Chooser::is_offered(const NamedArm& arm) const {
    if (arm.index == kNoArm) return false;
    const ArmState& state = agent_->roster[arm.index];
    return own_list_ ? state.is_added != 0 || own_list_->count(arm.name) > 0
                     : state.is_in_service();
}

bool Chooser::has_arm(const Name& name) const {
    const NamedArm* arm = agent_->named().find(name);
    return arm != nullptr && is_offered(*arm);
}

std::vector<const NamedArm*> Chooser::arms() const {
    std::vector<const NamedArm*> arms = agent_->named().arms();
    const auto is_withheld = [&](const NamedArm* arm) { return !is_offered(*arm); };
    arms.erase(std::remove_if(arms.begin(), arms.end(), is_withheld), arms.end());
    return arms;
}

const NamedArm& Chooser::require_arm(const Name& name) const {
    if (const NamedArm* arm = agent_->named().find(name); arm && is_offered(*arm)) return *arm;
    constexpr std::size_t kShown = 6;
    const std::vector<const NamedArm*> all = arms();
    std::string known;
    std::size_t n_shown = 0;
    for (; n_shown < std::min(kShown, all.size()) && known.size() < 80; ++n_shown)
        known += (n_shown > 0 ? ", " : "") + shown(all[n_shown]->name);
    if (n_shown < all.size()) known += message(" and ", all.size() - n_shown, " more");
    throw Refusal(Refusal::kUnknownArm, message("unknown arm ", shown(name), "; the arms are ",
                                                known.empty() ? "none" : known));
}

void Chooser::resolve(const Visit& visit) {
    if (visit.offers == Visit::Offers::kEveryArm) return resolve_every_arm();
    std::vector<Option>& options = some_.options;
    options.clear();
    some_.text = nullptr;
    offer_ = &some_;
    if (visit.offers == Visit::Offers::kCandidates) return resolve_candidates(visit);
    for (const Name& name : visit.names) {
        const NamedArm& arm = require_arm(name);
        options.push_back({arm.index, arm.description});
    }
    std::sort(options.begin(), options.end(),
              [](const Option& a, const Option& b) { return a.arm < b.arm; });
}

void Chooser::resolve_every_arm() {
    offer_ = &every_arm_;
    if (std::exchange(every_arm_edition_, agent_->roster.edition()) != agent_->roster.edition()) {
        every_arm_ = {};
        is_every_arm_in_service_ = true;
        for (int index = 0; index < agent_->named().n_indices(); ++index) {
            const NamedArm& arm = agent_->named().arm_at(index);
            if (is_offered(arm)) every_arm_.options.push_back({index, arm.description});
            is_every_arm_in_service_ &= is_offered(arm) == agent_->roster[index].is_in_service();
        }
    }
    if (!every_arm_.options.empty()) return;
    throw Refusal(
        Refusal::kUnknownArm,
        "nothing is on offer: every arm has been removed, or none was added; add one, or pass "
        "candidates");
}

void Chooser::resolve_candidates(const Visit& visit) {
    const NamedPolicy& named = agent_->named();
    for (std::size_t i = 0; i < visit.names.size(); ++i) {
        some_.options.push_back(named.option(visit.names[i], visit.overlays[i]));
        if (visit.overlays[i] || some_.options.back().arm == kNoArm)
            named.policy().require_descriptions();
    }
}

Name Chooser::name_at(const Visit& visit, int place) const {
    if (visit.offers != Visit::Offers::kCandidates)
        return agent_->named().arm_at(offer_->options[place].arm).name;
    return visit.is_nameless() ? integer_name(place) : visit.names[place];
}

std::vector<Name> Chooser::names(const Visit& visit) const {
    std::vector<Name> names(n_offered());
    for (int place = 0; place < n_offered(); ++place) names[place] = name_at(visit, place);
    return names;
}

Span<Option> Chooser::options(const Visit& visit) {
    static const Name none;
    const bool has_names = visit.offers == Visit::Offers::kCandidates;
    for (int place = 0; place < n_offered(); ++place) {
        Option& option = offer_->options[place];
        option.pending = agent_->teacher.pending(option.arm, has_names ? visit.names[place] : none);
        const bool is_free = budgets.empty() || visit.is_nameless();
        option.penalty = is_free ? 0 : budgets.penalty(name_at(visit, place));
    }
    return offer_->options;
}

// Does work(visit, places, flags) with the visit as the budgets leave it. `places` are in the whole
// offer, and there are none if all of it is affordable.
template <typename Work>
void Chooser::with_affordable(const Visit& visit, const Work& work) {
    const int n_slots = std::min(visit.n_slots, n_offered());
    std::vector<int> places;
    if (budgets.are_ample(n_slots) || visit.is_nameless()) return work(visit, places, 0);
    const std::vector<Name> all = names(visit);
    places = budgets.affordable(all, n_slots);
    const bool is_forced = places.empty();
    if (is_forced) places = budgets.cheapest(all);
    Visit cut;
    cut.context = visit.context;
    cut.offers = std::max(visit.offers, Visit::Offers::kSomeArms);
    cut.visitor = visit.visitor;
    if (!is_forced) cut.n_slots = std::min(n_slots, static_cast<int>(places.size()));
    for (const int place : places) {
        cut.names.push_back(all[place]);
        if (!visit.overlays.empty()) cut.overlays.push_back(visit.overlays[place]);
    }
    resolve(cut);
    work(cut, places, (is_forced ? kForced : 0) | (cut.n_slots < n_slots ? kCutShort : 0));
    resolve(visit);
}

void Chooser::price(Visit& offer, const std::vector<std::string_view>& contexts) {
    if (offer.is_nameless()) return;
    const Span<Option> offered = options(offer);
    std::vector<double> scores(contexts.size() * offered.size());
    for (std::size_t row = 0; row < contexts.size(); ++row) {
        parse_features(contexts[row], agent_->named().hasher(), offer.context.features);
        agent_->named().scores(offer.context.features, offered, &scores[row * offered.size()]);
    }
    budgets.solve(names(offer), scores);
}

std::shared_ptr<const OfferText> Chooser::offer_text(const Visit& visit) {
    if (offer_->text || (offer_ == &every_arm_ && is_every_arm_in_service_)) return offer_->text;
    std::string names;
    std::uint64_t overlays = visit.is_nameless() ? 1 : 0;
    for (int place = 0; place < n_offered(); ++place)
        append_json_name(names += place == 0 ? '[' : ',', name_at(visit, place));
    names += ']';
    for (const DescriptionPointer& overlay : visit.overlays)
        overlays = scramble(overlays + 1 + (overlay ? overlay->id : 0));
    const std::uint64_t hash = agent_->named().hasher().hash(names) + overlays;
    const auto id = static_cast<std::int64_t>(hash >> 1U | 1U);
    offer_->text = offer_texts_.find(id);
    if (offer_->text) return offer_->text;
    auto text = std::make_shared<OfferText>(OfferText{id, std::move(names), {}});
    for (const DescriptionPointer& overlay : visit.overlays)
        text->overlays.emplace_back(overlay ? overlay->id : 0, overlay ? overlay->json : nullptr);
    return offer_->text = offer_texts_.keep(text);
}

bool Chooser::fits(const Visit& visit, const Record& last) {
    const int n_slots = last.position + 1;
    const bool is_baseline = last.has(kHeldOut) && !visit.baseline.empty();
    const int n_wanted = is_baseline ? static_cast<int>(visit.baseline.size())
                                     : std::min(visit.n_slots, n_offered());
    if (n_slots > n_wanted || (n_slots < n_wanted && !last.has(kCutShort))) return false;
    const auto is_among = [](const std::vector<Name>& names, const Name& name) {
        return std::find(names.begin(), names.end(), name) != names.end();
    };
    for (const Record* slot = &last; slot != nullptr; slot = slot->extras().above.get()) {
        const Name name = slot->name();
        if (is_baseline && is_among(visit.baseline, name)) continue;
        if (last.has(kNameless) ||
            visit.is_nameless()) {  // an index means nothing in another offer
            return last.extras().offer && offer_text(visit) &&
                   last.extras().offer->id == offer_->text->id;
        }
        if (!(visit.offers == Visit::Offers::kEveryArm ? has_arm(name)
                                                       : is_among(visit.names, name)))
            return false;
    }
    return true;
}

void Chooser::choose(const Visit& visit, std::int64_t number, std::int64_t turn,
                     std::vector<Decided>& drafts) {
    const std::size_t first = drafts.size();
    const std::uint64_t seed = ~agent_->named().hasher().seed();
    Random random = Random(seed, Purpose::kExploration).branch(salt_).branch(turn);
    if (is_held_out(visit, random)) {
        hold_out(visit, random, drafts);
        return note_offer(visit, first, drafts);
    }
    with_affordable(visit, [&](const Visit& cut, const auto& /*places*/, int flags) {
        draw(cut, number, drafts);
        note_offer(cut, first, drafts);
        drafts.back().record->flags |= flags;
    });
}

void Chooser::note_offer(const Visit& visit, std::size_t first, std::vector<Decided>& drafts) {
    if (!offer_text(visit)) return;
    for (std::size_t i = first; i < drafts.size(); ++i)
        drafts[i].record->edit_extras().offer = offer_->text;
}

bool Chooser::is_held_out(const Visit& visit, Random& random) const {
    const double holdout = agent_->rules.holdout;
    if (holdout == 0) return false;
    if (visit.visitor.empty()) return random.uniform() < holdout;
    // Not UTF-8, so that no feature has this hash.
    const std::uint64_t hash = agent_->named().hasher().hash("\xFE" + visit.visitor);
    return static_cast<double>(hash >> 11U) * 0x1p-53 < holdout;
}

void Chooser::hold_out(const Visit& visit, Random& random, std::vector<Decided>& drafts) {
    int slot = 0;
    for (const Name& name : visit.baseline) {
        Record& record = add_draft(visit, name, "", slot++, drafts);
        const NamedArm* arm = visit.is_nameless() ? nullptr : agent_->named().find(name);
        record.arm = arm != nullptr ? arm->index : kNoArm;
        record.flags = kHeldOut | (arm ? 0 : kCandidate) | (visit.is_nameless() ? kNameless : 0);
    }
    if (slot > 0) return;
    std::vector<int> places(n_offered());
    std::iota(places.begin(), places.end(), 0);
    memo_.clear();
    for (; slot < std::min(visit.n_slots, n_offered()); ++slot) {
        const int n_left = n_offered() - slot;
        std::swap(places[slot], places[slot + random.below(n_left)]);
        Record& record = play(visit, places[slot], slot, drafts);
        record.probability = 1.0 / n_left;
        record.flags |= kHeldOut;
    }
}

void Chooser::draw(const Visit& visit, std::int64_t number, std::vector<Decided>& drafts) {
    const int n_slots = std::min(visit.n_slots, n_offered());
    decisions_.resize(n_slots);
    agent_->named().rank(visit.context.features, options(visit), number, n_slots,
                         decisions_.data());
    for (const Decision& decision : decisions_) {
        pack_memo(decision, memo_);
        play(visit, decision.candidate, decision.position, drafts).probability =
            decision.probability;
    }
}

Record& Chooser::play(const Visit& visit, int place, int slot, std::vector<Decided>& drafts) {
    Record& record = add_draft(visit, name_at(visit, place), memo_, slot, drafts);
    const Option& option = offer_->options[place];
    record.arm = option.arm;
    if (option.description) record.edit_extras().shown = option.description;
    if (!visit.overlays.empty()) drafts.back().overlay = visit.overlays[place];
    if (option.arm != kNoArm) {
        drafts.back().description = agent_->named().arm_at(option.arm).description;
    } else {
        record.flags = kCandidate | (visit.is_nameless() ? kNameless : 0);
    }
    return record;
}

Forecast Chooser::forecast(const Visit& visit, Forecast::Wanted wanted) {
    resolve(visit);
    NamedPolicy& named = agent_->named();
    const Span<Option> offered = options(visit);
    const auto room = [&](bool is_wanted) {
        return std::vector<double>(is_wanted ? n_offered() : 0);
    };
    Forecast forecast{names(visit), room(wanted.scores), room(wanted.intervals),
                      room(wanted.intervals), room(wanted.probabilities)};
    if (wanted.scores) named.scores(visit.context.features, offered, forecast.scores.data());
    if (wanted.intervals)
        named.intervals(visit.context.features, offered, forecast.low.data(), forecast.high.data());
    if (!wanted.probabilities) return forecast;
    with_affordable(visit, [&](const Visit& cut, const std::vector<int>& places, int /*flags*/) {
        std::vector<double> chances(n_offered());
        named.probabilities(cut.context.features, options(cut), chances.data());
        for (std::size_t i = 0; i < chances.size(); ++i)
            forecast.probabilities[places.empty() ? i : places[i]] = chances[i];
    });
    return forecast;
}

}  // namespace neuralbandit
