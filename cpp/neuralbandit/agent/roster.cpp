#include "neuralbandit/agent/roster.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "neuralbandit/agent/transfer.hpp"

namespace neuralbandit {

ArmState* Roster::find(int arm, std::int64_t as_of) {
    return arm >= 0 && arms_[arm].since <= as_of ? &arms_[arm] : nullptr;
}

int Roster::create(const Name& name, const DescriptionPointer& description, std::int64_t number,
                   NamedPolicy& named) {
    const int index = named.add_arm(name, description);
    arms_.resize(named.n_indices());
    arms_[index].since = number;
    return index;
}

void Roster::report(const NamedArm& arm, std::int64_t number, Recorder& to) {
    edition_ = number;
    const Description* description = arm.description.get();
    to.on_arm({number, arm.name, description ? description->id : 0,
               arms_[arm.index].is_in_service(), description ? description->json : nullptr});
}

void Roster::apply(const ArmChanged& change, std::int64_t number, NamedPolicy& named,
                   Recorder& to) {
    using Kind = ArmChanged::Kind;
    const NamedArm* known = named.find(change.name);
    if (known == nullptr && change.kind != Kind::kAdded) return;
    const int index = known ? known->index : create(change.name, change.description, number, named);
    if (change.kind == Kind::kRemoved) {
        arms_[index] = {};
        report({change.name, index, nullptr}, number, to);
        return named.remove_arm(index);
    }
    if (change.description || change.kind == Kind::kDescribed)
        named.describe_arm(index, change.description);
    if (change.kind == Kind::kAdded) arms_[index].is_added = 1;
    report(named.arm_at(index), number, to);
}

bool Roster::is_edited(const Name& name, const DescriptionPointer& description) const {
    const auto found = ever_listed_.find(name);
    return found == ever_listed_.end() || (description && description->id != found->second);
}

bool Roster::is_new(const Name& name, const NamedPolicy& named) const {
    return named.find(name) == nullptr && ever_listed_.count(name) == 0;
}

void Roster::check(const Listed& list, const NamedPolicy& named) const {
    for (const DescriptionPointer& one : list.descriptions) named.check_description(one);
    const auto is_added = [&](const Name& name) { return is_new(name, named); };
    named.require_room_for_arms(
        static_cast<int>(std::count_if(list.names.begin(), list.names.end(), is_added)));
}

bool Roster::is_news(const Listed& list, const NamedPolicy& named) const {
    auto n_missing = std::count_if(arms_.begin(), arms_.end(),
                                   [](const ArmState& arm) { return arm.is_listed != 0; });
    for (std::size_t i = 0; i < list.names.size(); ++i) {
        const NamedArm* arm = named.find(list.names[i]);
        if (is_edited(list.names[i], list.descriptions[i])) return true;
        if (arm != nullptr && arms_[arm->index].is_listed == 0) return true;
        n_missing -= arm != nullptr;
    }
    return n_missing > 0;
}

void Roster::apply(const Listed& list, std::int64_t number, NamedPolicy& named, Recorder& to) {
    check(list, named);
    std::vector<bool> is_listed(arms_.size() + list.names.size());
    for (std::size_t i = 0; i < list.names.size(); ++i) {
        const auto& [name, description] = std::tie(list.names[i], list.descriptions[i]);
        const bool has_changed = is_edited(name, description);
        if (is_new(name, named)) create(name, description, number, named);
        if (has_changed) ever_listed_[name] = description ? description->id : 0;
        const NamedArm* arm = named.find(name);
        if (arm == nullptr) continue;
        if (has_changed && description) named.describe_arm(arm->index, description);
        is_listed[arm->index] = true;
        const bool was_listed = std::exchange(arms_[arm->index].is_listed, 1) != 0;
        if (has_changed || !was_listed) report(*arm, number, to);
    }
    for (int index = 0; index < named.n_indices(); ++index) {
        if (!is_listed[index] && std::exchange(arms_[index].is_listed, 0) != 0)
            report(named.arm_at(index), number, to);
    }
}

void Roster::transfer(Archive& archive, std::uint32_t version, int n_arms) {
    arms_.resize(n_arms);
    for (ArmState& arm : arms_) {
        arm.transfer(archive);
        archive.count(arm.since);
        if (version == 1) {
            std::int64_t n_released = 0;
            archive.count(n_released);
            (arm.since == 0 ? arm.is_listed : arm.is_added) = arm.since < kMaxCount;
        } else {
            archive.value(arm.is_added, 0, 1);
            archive.value(arm.is_listed, 0, 1);
        }
    }
    if (version == 1) return;
    archive.count(edition_);
    transfer_map(archive, ever_listed_);
}

}  // namespace neuralbandit
