#include "neuralbandit/agent/worker.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace neuralbandit {

namespace {

constexpr std::size_t kMessageBytes = std::size_t{1} << 20U;  // a longer post takes several
// The learner hears of decisions too late to steer a price by them alone: it would swing.
constexpr std::int64_t kDecisionsBetweenPrices = 32;
// A larger batch that claimed its visitors could get through only by locking a live site out for
// seconds. It has one claim instead, which keeps it apart from other large batches.
constexpr std::size_t kMaxClaimedRows = 10000;
constexpr std::int64_t kLargeBatchKey = 4;

// All that the rules ask of a decision. It holds no context, and no visitor's id.
void transfer_claim(Archive& archive, Record& record, std::string_view visitor = {}) {
    Name name = record.name();
    std::int64_t offer = record.extras().offer ? record.extras().offer->id : 0;
    Parts parts = record.extras().parts;
    transfer_all(archive, record.id.session, record.id.serial, record.time, record.start,
                 record.window, record.probability, record.flags, record.position,
                 record.is_settled, name, offer, parts);
    if (!archive.loading()) return;
    record.set_text(name, "", visitor, "");
    record.edit_extras().offer = std::make_shared<OfferText>(OfferText{offer, {}, {}});
    record.edit_extras().parts = std::move(parts);
}

Claim claim_of(Record& record, std::int64_t visitor, std::int64_t version) {
    Archive archive = Archive::for_saving();
    transfer_claim(archive, record);
    return {record.id.key(), visitor, version, std::move(archive.bytes())};
}

template <typename Row>
void append_row(Archive& archive, RowTag tag, Row& row) {
    archive.bytes() += static_cast<char>(tag);
    transfer_row(archive, row);
}

}  // namespace

std::int64_t key_of_visitor(std::string_view visitor, const FeatureHasher& hasher) {
    if (visitor.empty()) return 0;
    return static_cast<std::int64_t>(hasher.hash("\xFD" + std::string(visitor)) >> 1U | 2U);
}

std::vector<Claim> open_claims(const Agent& agent) {
    std::vector<Claim> claims;
    agent.open.each([&](const RecordPointer& record) {
        const std::int64_t visitor = key_of_visitor(record->visitor(), agent.named().hasher());
        if (!record->has(kErased)) claims.push_back(claim_of(*record, visitor, 1));
    });
    return claims;
}

std::vector<std::int64_t> claims_of(const std::vector<std::int64_t>& numbers, const Agent& agent) {
    std::vector<std::int64_t> keys;
    for (const std::int64_t number : numbers) {
        const RecordPointer record = agent.open.find(number);
        keys.push_back(record->id.key());
        if (record->has(kSticky))
            keys.push_back(key_of_visitor(record->visitor(), agent.named().hasher()));
    }
    return keys;
}

Worker::Worker(const HashKey& key, std::uint64_t number)
    : Session(key, number), versions_(number, Purpose::kExploration) {
    outbox_.key = key;
    chooser.set_salt(number);
}

void Worker::attach(Agent& agent) {
    Session::attach(agent);
    reservations_.adopt(agent.budgets);
    agent.teacher.forget_expected();  // if it is the same one again, after a batch that failed
    for (auto at = arms_on_their_way_.begin(); at != arms_on_their_way_.end();)
        at = agent.named().find(*at) != nullptr ? arms_on_their_way_.erase(at) : std::next(at);
    // Workers that share a seed, or a parent, must not share their draws.
    agent.named().policy().generator().set_state(versions_.bits());
}

std::int64_t Worker::remember(const std::string& visitor) {
    const std::int64_t key = key_of_visitor(visitor, agent().named().hasher());
    visitors_[key] = visitor;
    return key;
}

void Worker::want_sticky(const std::string& visitor, Wanted& wanted) {
    if (agent().rules.sticky == 0 || visitor.empty()) return;
    wanted.visitors.push_back(remember(visitor));
    if (!wanted.is_large) wanted.keys.push_back(wanted.visitors.back());
}

void Worker::want(const Visit& visit, Wanted& wanted) {
    want_sticky(visit.visitor, wanted);
    wanted.n_slots += visit.n_slots;
}

void Worker::want(const ContextBatch& rows, Wanted& wanted) {
    wanted.is_large = rows.contexts.size() > kMaxClaimedRows;
    if (wanted.is_large) wanted.keys.push_back(kLargeBatchKey);
    for (std::size_t row = 0; row < rows.visitors.size(); ++row)
        want_sticky(std::string(rows.visitors[row]), wanted);
    wanted.n_slots += static_cast<double>(rows.contexts.size());
    wanted.is_batch = true;
}

void Worker::want(const Id& id, const std::string& visitor, Wanted& wanted) {
    visitor.empty() ? wanted.keys.push_back(id.key())
                    : wanted.visitors.push_back(remember(visitor));
}

void Worker::want_funds(double time, Wanted& wanted) {
    is_large_ = wanted.is_large;
    reservations_.want(wanted.n_slots, wanted.is_batch, time, agent().named().hasher(),
                       wanted.keys);
}

void Worker::begin(const std::vector<Claim>& claims) {
    loaded_ = {};
    n_loaded_ = n_made_ = 0;
    read_.clear();
    changed_.clear();
    messages_.clear();
    std::vector<RecordPointer> records;
    for (const Claim& claim : claims) {
        const bool is_new = read_.try_emplace(claim.key, claim).second;
        if (claim.key < 0) reservations_.read(claim.key, claim.value);
        if (!is_new || claim.key < 0 || claim.value.empty()) continue;
        Archive archive = Archive::for_loading(claim.value);
        transfer_claim(archive, *records.emplace_back(std::make_shared<Record>()),
                       visitors_[claim.visitor]);
    }
    reservations_.reserve();
    std::sort(records.begin(), records.end(), [](const auto& a, const auto& b) {
        return std::tie(a->time, a->id.session, a->id.serial) <
               std::tie(b->time, b->id.session, b->id.serial);
    });
    RecordPointer before;
    for (const RecordPointer& record : records) {
        record->number = ++n_loaded_;
        if (record->position > 0 && before && before->id.key() + 1 == record->id.key())
            record->edit_extras().above = before;
        loaded_.add(before = record);
    }
}

std::pair<std::int64_t, std::int64_t> Worker::next_serial(std::int64_t n_drafts) const {
    const std::int64_t turn = n_served_ + n_drafts;
    return {(outage_ ? kFirstWorkerSerial / 2 : kFirstWorkerSerial) + turn, turn};
}

bool Worker::has_arm(const Name& name) const {
    const auto found = own_arm_changes.find(name);
    return found == own_arm_changes.end() ? chooser.has_arm(name) : found->second;
}

void Worker::note_arm(const Name& name, bool is_there) {
    own_arm_changes[name] = is_there;
    arms_on_their_way_.erase(name);
    if (is_there && agent().named().find(name) == nullptr) arms_on_their_way_.insert(name);
}

void Worker::emit(Fact fact, double time) {
    if (auto* decided = std::get_if<Decided>(&fact)) {
        ++n_served_;
        reservations_.budgets.charge(*decided->record);
        if (outage_) return void(++outage_->unrecorded);
        note(*decided, time);
    }
    if (auto* reward = std::get_if<Rewarded>(&fact)) note(*reward);
    if (std::holds_alternative<ArmChanged>(fact) || std::holds_alternative<Listed>(fact))
        changed_[kArmsKey] = nullptr;
    write({{0, time, 0, 0}, std::move(fact)});
}

void Worker::note(Decided& decided, double time) {
    const RecordPointer& record = decided.record;
    ++n_made_;
    record->number = ++n_loaded_;
    record->start = agent().clock.peek(time);
    agent().teacher.expect(*record);
    changed_[record->id.key()] = record;
    if (record->visitor().empty()) return;
    loaded_.add(record);  // for the calls that share this post
    if (!record->has(kSticky)) return;
    const FeatureHasher& hasher = agent().named().hasher();
    changed_[is_large_ ? kLargeBatchKey : key_of_visitor(record->visitor(), hasher)] = nullptr;
}

void Worker::note(Rewarded& reward) {
    const RecordPointer record = loaded_.find(reward.decision);
    add_part(*record, reward.part, reward.value);
    record->is_settled = reward.part.empty();
    changed_[record->id.key()] = record;
    reward.id = record->id;
    reward.decision = 0;
}

void Worker::write(const Event& event) {
    const auto* decided = std::get_if<Decided>(&event.fact);
    const bool is_mid_page = decided != nullptr && decided->record->position > 0;
    if (messages_.empty() || (messages_.back().size() > kMessageBytes && !is_mid_page))
        messages_.emplace_back();
    outbox_.on_event(event);
    Archive archive = Archive::for_saving();
    archive.bytes().swap(messages_.back());
    for (auto& [id, row] : outbox_.texts) append_row(archive, RowTag::kText, row);
    for (DecisionRow& row : outbox_.decisions) append_row(archive, RowTag::kDecision, row);
    for (EventRow& row : outbox_.events) append_row(archive, RowTag::kEvent, row);
    archive.bytes().swap(messages_.back());
    outbox_.texts.clear();
    outbox_.decisions.clear();
    outbox_.events.clear();
}

Post Worker::finish() {
    std::map<std::int64_t, std::string> pools = reservations_.finish();
    const bool is_due =
        n_served_ >= priced_at_ + kDecisionsBetweenPrices && !reservations_.is_batch();
    if (is_due || (messages_.empty() && !pools.empty())) {  // claims go only with a message
        priced_at_ = n_served_;
        for (const auto& [name, budget] : budgets().by_name)
            emit(Budgeted{Budgeted::Kind::kPriced, name, {}, budget.level}, reservations_.time());
    }
    for (const auto& [key, pool] : pools) changed_[key] = nullptr;
    Post post;
    post.messages = std::exchange(messages_, {});
    post.version = static_cast<std::int64_t>(versions_.bits() >> 1U | 1U);
    for (const auto& [key, record] : std::exchange(changed_, {})) {
        std::int64_t visitor = 0;
        if (const auto read = read_.find(key); read != read_.end()) {
            visitor = read->second.visitor;
            post.replaced_keys.push_back(key);
            post.replaced_versions.push_back(read->second.version);
        } else if (record) {
            visitor = key_of_visitor(record->visitor(), agent().named().hasher());
        }
        if (!record) {
            post.claims.push_back({key, 0, post.version, pools[key]});
        } else if (!record->is_settled || visitor != 0) {
            post.claims.push_back(claim_of(*record, visitor, post.version));
        }
    }
    loaded_ = {};
    visitors_.clear();
    return post;
}

void Worker::begin_outage() {
    reservations_.roll_back();
    if (outage_) return;
    Interrupted& outage = outage_.emplace();
    for (std::int64_t i = n_served_ - n_made_; i < n_served_; ++i)
        outage.in_doubt.push_back({number_, kFirstWorkerSerial + i});
}

void Worker::report_outage(double start, double end) {
    Interrupted outage = outage_.value_or(Interrupted());
    outage.start = start;
    outage.end = end;
    write({{0, end, 0, 0}, std::move(outage)});
}

}  // namespace neuralbandit
