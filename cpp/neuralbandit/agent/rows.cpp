#include "neuralbandit/agent/rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "neuralbandit/named/context_json.hpp"
#include "neuralbandit/named/json.hpp"

namespace neuralbandit {

namespace {

constexpr double kPeriodSeconds = 300;
constexpr std::size_t kMaxSent = 1000000;
constexpr std::array<const char*, 3> kArmKinds{"add_arm", "describe_arm", "remove_arm"};
constexpr std::array<const char*, 3> kBudgetKinds{"set_budget", "remove_budget", "price"};
constexpr std::array<const char*, 5> kVerdicts{"", "repeated", "late", "unmatched", "gone"};

template <typename Items, typename Write>
std::string json_list(const Items& items, const Write& write, const char* brackets = "[]") {
    std::string json(1, brackets[0]);
    for (const auto& item : items) write(json.size() > 1 ? json += ',' : json, item);
    return json + brackets[1];
}

void append_number(std::string& json, std::int64_t number) { append_json(json, number); }

void append_id(std::string& json, const Id& id) {
    append_json(json, static_cast<std::int64_t>(id.session));
    append_json(json += ',', id.serial);
}

std::string json_object(const Settings& members) {
    const auto write = [](std::string& json, const auto& member) {
        append_json(json, member.first);
        append_json(json += ':', member.second);
    };
    return json_list(members, write, "{}");
}

Settings numbers_in(const JsonValue& object) {
    Settings members;
    for (const JsonValue& member : object) members.emplace(member.key, member.number);
    return members;
}

std::vector<Id> ids_in(const JsonValue& list) {
    std::vector<Id> ids;
    for (const JsonValue* pair = &list + 1; pair + 1 < &list + list.extent; pair += 2)
        ids.push_back({static_cast<std::uint64_t>(pair[0].integer), pair[1].integer});
    return ids;
}

template <std::size_t kSize>
int index_in(const std::array<const char*, kSize>& kinds, const std::string& kind) {
    const auto found = std::find(kinds.begin(), kinds.end(), kind);
    return found == kinds.end() ? -1 : static_cast<int>(found - kinds.begin());
}

// From its name, its period, and then each arm and its cost.
Budgeted budget_in(const JsonValue& list, Budgeted::Kind kind, double limit, double level) {
    if (list.extent < 3 || list.extent % 2 == 0) reject("a budget's event is damaged");
    const JsonValue* items = &list + 1;
    Budgeted change{kind, std::string(items[0].text), {{}, limit, items[1].number}, level};
    for (std::uint32_t i = 2; i + 1 < list.extent; i += 2)
        change.terms.costs[name_in(items[i])] = items[i + 1].number;
    return change;
}

// Fills in the row of any fact but a decision.
struct EventWriter {
    EventRow& row;
    std::function<std::int64_t(const DescriptionPointer&)> refer_to;

    void set(const char* kind, std::string detail = "null") const {
        row.kind = kind;
        row.detail = std::move(detail);
    }
    void operator()(const Decided& /*decided*/) const {}
    void operator()(const Tick& /*tick*/) const { set("tick"); }
    void operator()(const Flushed& /*flushed*/) const { set("flush"); }
    void operator()(const Closed& closed) const {
        set("close", json_list(closed.decisions, append_number));
    }
    void operator()(const Configured& change) const { set("open", json_object(change.changes)); }
    void operator()(const Rewarded& reward) const {
        set(reward.part.empty() ? "reward" : "part", reward.part);
        row.decision = reward.decision == 0 ? reward.id.serial : reward.decision;
        row.description = static_cast<std::int64_t>(reward.id.session);
        row.given = reward.value;
        row.reward = reward.total;
        row.lag = reward.lag;
    }
    void operator()(const Ignored& ignored) const {
        set(kVerdicts.at(static_cast<int>(ignored.why)));
        if (ignored.why == Verdict::kGone)
            row.detail = json_list(std::array{ignored.id}, append_id);
        row.lag = ignored.lag;
    }
    void operator()(const ArmChanged& change) const {
        set(kArmKinds.at(static_cast<int>(change.kind)), "");
        append_json_name(row.detail, change.name);
        row.description = refer_to(change.description);
    }
    void operator()(const Listed& list) const {
        const auto write = [&](std::string& json, const auto& one) {
            append_json(json, refer_to(one));
        };
        set("list", '[' + json_list(list.names, append_json_name) + ',' +
                        json_list(list.descriptions, write) + ']');
    }
    void operator()(const Budgeted& change) const {
        set(kBudgetKinds.at(static_cast<int>(change.kind)), "[");
        append_json(row.detail, change.name);
        append_json(row.detail += ',', change.terms.every);
        for (const auto& [name, cost] : change.terms.costs) {
            append_json_name(row.detail += ',', name);
            append_json(row.detail += ',', cost);
        }
        row.detail += ']';
        row.given = change.terms.limit;
        row.reward = change.level;
    }
    void operator()(const Interrupted& gap) const {
        set("gap", json_object({{"start", gap.start},
                                {"end", gap.end},
                                {"unrecorded", gap.unrecorded},
                                {"rejected", gap.rejected}}));
        row.detail.insert(1, "\"in_doubt\":" + json_list(gap.in_doubt, append_id) + ',');
    }
};

}  // namespace

Name name_in(const JsonValue& json) {
    return json.kind == JsonValue::Kind::kText ? text_name(json.text) : integer_name(json.integer);
}

std::string overlay_ids(const OfferText& offer) {
    return json_list(offer.overlays, [](auto& json, auto& one) { append_json(json, one.first); });
}

std::uint64_t bits_of(double number) {
    std::uint64_t bits = 0;
    if (number != 0) std::memcpy(&bits, &number, sizeof(bits));  // SQLite turns -0 into 0
    return bits;
}

void blank(DecisionRow& row) {
    row.id.assign(row.id.size(), '0');
    row.visitor.assign(row.visitor.size(), ' ');
    row.memo.assign(row.memo.size(), '\0');
    if (!row.context.empty()) row.context = "{}" + std::string(row.context.size() - 2, ' ');
}

void blank(EventRow& row) { row.detail.assign(row.detail.size(), '-'); }

void Outbox::on_event(const Event& event) {
    const double age = event.at.time - period_start_;
    if (!(0 <= age && age < kPeriodSeconds) || sent_.size() > kMaxSent) {
        period_start_ = event.at.time;
        sent_.clear();
    }
    if (const auto* decided = std::get_if<Decided>(&event.fact)) return write(event.at, *decided);
    events.emplace_back().at = event.at;
    std::visit(EventWriter{events.back(), [this](const auto& one) { return refer_to(one); }},
               event.fact);
}

void Outbox::write(const Progress& at, const Decided& decided) {
    const Record& record = *decided.record;
    DecisionRow& row = decisions.emplace_back();
    row.at = at;
    row.id = IdText(record.id, key).view();
    row.arm = record.name();
    row.probability = record.probability;
    if (record.position == 0) row.context = record.context();
    row.default_reward = record.default_reward;
    row.memo = record.memo();
    row.random_state = decided.random_state;
    row.position = record.position;
    row.flags = record.flags;
    row.arms_as_of = record.arms_as_of;
    row.description = decided.description ? decided.description->id : 0;
    row.overlay = decided.overlay ? decided.overlay->id : 0;
    row.visitor = record.visitor();
    row.reward_window = record.window;
    const OfferText* offer = record.extras().offer.get();
    if (offer == nullptr) return;
    row.offer = offer->id;
    // One that was read from a row has only its id, and its text came with that row.
    if (offer->names.empty() || sent_.count(offer->id) > 0) return;
    send(offer->id, offer->names, overlay_ids(*offer));
    for (const auto& [id, json] : offer->overlays) {
        if (json) send(id, *json);
    }
}

void Outbox::on_leave(const Record& record) {
    // A worker itself deletes the claim of a decision that has no visitor.
    if (has_claims && !record.visitor().empty()) spent_claims.push_back(record.id.key());
}

std::int64_t Outbox::refer_to(const DescriptionPointer& description) {
    if (description) send(description->id, *description->json);
    return description ? description->id : 0;
}

void Outbox::send(std::int64_t id, const std::string& text, std::string overlays) {
    if (sent_.insert(id).second)
        texts[id] = {id, period_start_ + 2 * kPeriodSeconds, text, std::move(overlays)};
}

DescriptionPointer EventReader::description(std::int64_t id) {
    if (id == 0) return nullptr;
    if (DescriptionPointer known = descriptions_.find(id)) return known;
    const DescriptionPointer parsed = parse_description(find_text_(id), hasher_);
    if (!parsed) reject("the description ", id, " is empty");
    return descriptions_.keep(parsed);
}

RecordPointer EventReader::record_of(const DecisionRow& row) {
    if (!(row.probability > 0 && row.probability <= 1) || !std::isfinite(row.at.time) ||
        !std::isfinite(row.default_reward) || row.position < 0 || row.position >= kMaxSlots) {
        reject("decision ", row.at.number, " is not one that an agent writes");
    }
    auto record = std::make_shared<Record>();
    record->set_text(row.arm, row.memo, row.visitor, row.context);
    record->number = row.at.number;
    record->id = IdText::read(row.id);
    record->time = row.at.time;
    record->window = row.reward_window;
    record->probability = row.probability;
    record->default_reward = row.default_reward;
    record->arms_as_of = row.arms_as_of < 0 ? row.at.number - 1 : row.arms_as_of;
    record->flags = row.flags;
    record->position = row.position;
    if (row.position > 0 && latest_ && latest_->position < row.position)
        record->edit_extras().above = latest_;
    if (row.offer != 0) {
        auto& offer = record->edit_extras().offer = offers_.find(row.offer);
        if (!offer) offer = offers_.keep(std::make_shared<OfferText>(OfferText{row.offer, {}, {}}));
    }
    return latest_ = record;
}

Event EventReader::read(const DecisionRow& row) {
    return {row.at, Decided{record_of(row), description(row.description), description(row.overlay),
                            row.random_state}};
}

Event EventReader::read(const EventRow& row) {
    const std::string& kind = row.kind;
    if (!std::isfinite(row.at.time)) reject("event ", row.at.number, " has no time");
    if (kind == "reward" || kind == "part") {
        const Id id{static_cast<std::uint64_t>(row.description), row.decision};
        return {row.at, Rewarded{row.decision, row.given, row.detail, row.lag, row.reward, id}};
    }
    if (kind == "tick") return {row.at, Tick{}};
    if (kind == "flush") return {row.at, Flushed{}};
    JsonParser parser;
    const JsonValue& detail = parser.parse(row.detail);
    if (const int why = index_in(kVerdicts, kind); why > 0) {
        const std::vector<Id> ids = ids_in(detail);
        return {row.at, Ignored{static_cast<Verdict>(why), ids.empty() ? Id() : ids[0], row.lag}};
    }
    if (const int change = index_in(kArmKinds, kind); change >= 0) {
        return {row.at, ArmChanged{static_cast<ArmChanged::Kind>(change), name_in(detail),
                                   description(row.description)}};
    }
    if (const int change = index_in(kBudgetKinds, kind); change >= 0)
        return {row.at,
                budget_in(detail, static_cast<Budgeted::Kind>(change), row.given, row.reward)};
    if (kind == "close") {
        Closed closed;
        for (const JsonValue& number : detail) closed.decisions.push_back(number.integer);
        return {row.at, std::move(closed)};
    }
    if (kind == "list" && detail.extent > 2) {
        const JsonValue& names = *detail.begin();
        Listed list;
        for (const JsonValue& name : names) list.names.push_back(name_in(name));
        for (const JsonValue& id : (&names)[names.extent])
            list.descriptions.push_back(description(id.integer));
        if (list.descriptions.size() != list.names.size()) reject("a list of arms is damaged");
        return {row.at, std::move(list)};
    }
    Settings members = numbers_in(detail);
    const auto take = [&](const char* name) {
        const auto node = members.extract(name);
        return node ? static_cast<std::int64_t>(node.mapped()) : 0;
    };
    const std::int64_t first_dropped = take("dropped_from");
    if (kind == "open") return {row.at, Configured{std::move(members), first_dropped}};
    if (kind != "gap" || detail.extent < 2) reject("event ", row.at.number, " is of no known kind");
    return {row.at, Interrupted{members["start"], members["end"], take("unrecorded"),
                                take("rejected"), ids_in(*detail.begin()), first_dropped}};
}

void find_arm(Decided& decided, const NamedPolicy& named) {
    Record& record = *decided.record;
    const NamedArm as_it_was{record.name(), kNoArm, decided.description};
    const bool is_arm = !record.has(kCandidate);
    if (const NamedArm* arm = is_arm ? named.find(as_it_was.name) : nullptr)
        record.arm = arm->index;
    const Name& name = record.has(kNameless) ? Name() : as_it_was.name;
    if (auto shown = named.option(is_arm ? &as_it_was : nullptr, name, decided.overlay).description)
        record.edit_extras().shown = std::move(shown);
}

}  // namespace neuralbandit
