#include "neuralbandit/policies/baselines/hybrid_ridge.hpp"

#include <algorithm>
#include <cmath>

namespace neuralbandit {

namespace {

// Indices that no feature has: the constant 1; a row that is free; and the slots, which count as
// features of the description from kFirstSlot down.
constexpr int kConstant = -1;
constexpr int kFree = -2;
constexpr int kFirstSlot = -3;

// Far above a product of two features, and low enough that no sum of squares overflows.
constexpr double kMaxHybridEntry = 1e60;

Eigen::Map<Eigen::VectorXd> view(std::vector<double>& values) {
    return {values.data(), static_cast<Eigen::Index>(values.size())};
}

Eigen::Map<const Eigen::VectorXd> view(const std::vector<double>& values) {
    return {values.data(), static_cast<Eigen::Index>(values.size())};
}

template <typename Crosses>
auto first_from(Crosses& crosses, int context) {
    return std::lower_bound(crosses.begin(), crosses.end(), context,
                            [](const auto& cross, int index) { return cross.context < index; });
}

}  // namespace

template <typename Visit>
void HybridRidge::for_each(const Context& features, const Visit& visit) const {
    if (bias_) visit(kConstant, 1.0);
    for (int i = 0; i < features.size; ++i) visit(features.indices[i], features.exact[i]);
}

void HybridRidge::begin(const Context& context) {
    context_ = context;
    context_squares_ = 0;
    for_each(context, [&](int /*index*/, double value) { context_squares_ += value * value; });
    ++begun_;
}

Ridge::Prediction HybridRidge::predict(const Candidate& candidate) {
    projection_.assign(root_.size(), 0.0);
    double prior_squares = 0;
    for_each(candidate.description, [&](int index, double value) {
        const auto found = features_.find(index);
        if (found == features_.end()) {
            prior_squares += value * value * context_squares_;
            return;
        }
        Feature& feature = found->second;
        if (feature.begun != begun_) project(feature);
        view(projection_) += value * view(feature.projection);
        prior_squares += value * value * feature.unknown_squares;
    });

    double own_mean = 0;
    double own_variance = candidate.arm == kNoArm ? 0 : 1 / ridge_;
    if (const ArmEffect* effect = effect_of(candidate.arm)) {
        view(projection_) -= view(effect->centre);
        own_variance = 1 / (ridge_ + effect->count);
        own_mean = effect->reward * own_variance;
    }
    return {own_mean + view(projection_).dot(view(targets_)),
            std::sqrt(own_variance + view(projection_).squaredNorm() + prior_squares / ridge_)};
}

void HybridRidge::project(Feature& feature) {
    feature.begun = begun_;
    feature.projection.assign(root_.size(), 0.0);
    feature.unknown_squares = 0;
    for_each(context_, [&](int index, double value) {
        const auto cross = first_from(feature.crosses, index);
        if (cross != feature.crosses.end() && cross->context == index) {
            view(feature.projection) += value * view(root_[cross->row]);
        } else {
            feature.unknown_squares += value * value;
        }
    });
}

double HybridRidge::bytes_after(const Context& context, const Context& description) const {
    const double extra = bias_ ? 1 : 0;
    double added = (context.size + extra) * (description.size + extra) + 1;
    const auto has = [](const Context& features, int index) {
        return index == kConstant ||
               std::binary_search(features.indices, features.indices + features.size, index);
    };
    for (const Cross& cross : crosses_) {
        const bool is_free = cross.context == kFree;
        if (is_free || (has(context, cross.context) && has(description, cross.description)))
            --added;
    }
    const double width = static_cast<double>(root_.size()) + std::max(added, 0.0);
    const auto others = static_cast<double>(features_.size() + arm_effects_.size());
    // A vector that grows may hold twice what it uses.
    return 2 * (width + others) * width * sizeof(double);
}

void HybridRidge::update(const Context& context, const Candidate& shown, int position,
                         double reward) {
    const Cross slot{kConstant, kFirstSlot - position};
    for_each(shown.description, [&](int description, double /*value*/) {
        for_each(context, [&](int index, double /*value*/) { add_cross({index, description}); });
    });
    if (position > 0) add_cross(slot);
    const std::size_t width = root_.size();
    if (targets_.size() < width) {
        targets_.resize(width);
        for (Vector& row : root_) row.resize(width);
        for (ArmEffect& effect : arm_effects_) effect.centre.resize(width);
    }
    if (shown.arm != kNoArm && effect_of(shown.arm) == nullptr) {
        effect_at_[shown.arm] = static_cast<int>(arm_effects_.size());
        arm_effects_.push_back({shown.arm, 0, 0, Vector(width)});
    }

    begin(context);
    predict(shown);
    auto projection = view(projection_);
    if (position > 0) projection += view(root_[row_of(slot)]);
    double target = reward;
    if (ArmEffect* effect = effect_of(shown.arm)) {
        // What the arm's own number may account for says less of the shared weights.
        const double precision = ridge_ + effect->count;
        const double weight = std::sqrt(precision / (precision + 1));
        target = weight * (reward - effect->reward / precision);
        view(effect->centre) += projection / (precision + 1);
        effect->count += 1;
        effect->reward += reward;
        projection *= weight;
    }
    const double spread = std::sqrt(1 + projection.squaredNorm());
    shrink_along(projection_, 1 / (spread * (spread + 1)));
    view(targets_) += target / spread * projection;
}

// S becomes S (I - amount · d dᵀ), and with it all that was projected through S.
void HybridRidge::shrink_along(const Vector& direction, double amount) {
    const auto shrink = [&](Vector& row) {
        view(row) -= amount * view(row).dot(view(direction)) * view(direction);
    };
    for (Vector& row : root_) shrink(row);
    for (ArmEffect& effect : arm_effects_) shrink(effect.centre);
    shrink(targets_);
}

int HybridRidge::row_of(Cross cross) const {
    const auto feature = features_.find(cross.description);
    if (feature == features_.end()) return -1;
    const auto found = first_from(feature->second.crosses, cross.context);
    const bool known = found != feature->second.crosses.end() && found->context == cross.context;
    return known ? found->row : -1;
}

// Leaves the other rows too narrow, so that they are widened once for several new ones.
void HybridRidge::add_cross(Cross cross) {
    if (row_of(cross) >= 0) return;
    const auto is_free = [](const Cross& other) { return other.context == kFree; };
    const std::size_t row =
        std::find_if(crosses_.begin(), crosses_.end(), is_free) - crosses_.begin();
    if (row == root_.size()) {
        crosses_.emplace_back();
        root_.emplace_back(row + 1).back() = 1 / std::sqrt(ridge_);
    }
    list_cross(cross, static_cast<int>(row));
}

void HybridRidge::list_cross(Cross cross, int row) {
    crosses_[row] = cross;
    std::vector<KnownCross>& known = features_[cross.description].crosses;
    known.insert(first_from(known, cross.context), {cross.context, row});
}

HybridRidge::ArmEffect* HybridRidge::effect_of(int arm) {
    const auto found = effect_at_.find(arm);
    return found == effect_at_.end() ? nullptr : &arm_effects_[found->second];
}

void HybridRidge::forget_feature(Space space, int index) {
    for (int row = 0; row < static_cast<int>(crosses_.size()); ++row) {
        const Cross cross = crosses_[row];
        if ((space == Space::kContext ? cross.context : cross.description) != index) continue;
        forget_row(row);
        crosses_[row] = {kFree, kFree};
        std::vector<KnownCross>& known = features_[cross.description].crosses;
        known.erase(first_from(known, cross.context));
        if (known.empty()) features_.erase(cross.description);
    }
}

// As Ridge::forget_feature().
void HybridRidge::forget_row(int row) {
    projection_ = root_[row];
    view(projection_).stableNormalize();
    shrink_along(projection_, 1);
    view(root_[row]) = view(projection_) / std::sqrt(ridge_);
}

void HybridRidge::reset_arm(int arm) {
    const auto found = effect_at_.find(arm);
    if (found == effect_at_.end()) return;
    effect_at_[arm_effects_.back().arm] = found->second;
    std::swap(arm_effects_[found->second], arm_effects_.back());
    arm_effects_.pop_back();
    effect_at_.erase(found);
}

void HybridRidge::transfer(Archive& archive, int n_arms) {
    archive.section("hybrid ridge", 1, [&](std::uint32_t /*version*/) {
        const int width = archive.length(root_.size(), INT32_MAX, sizeof(Cross));
        archive.require_room(static_cast<double>(width) * width * sizeof(double));
        const auto transfer_vector = [&](Vector& vector) {
            vector.resize(width);
            archive.values(vector);
            archive.require_within(vector, -kMaxHybridEntry, kMaxHybridEntry);
        };
        root_.resize(width);
        crosses_.resize(width);
        for (int row = 0; row < width; ++row) {
            Cross& cross = crosses_[row];
            archive.value(cross.context, kFree, INT32_MAX);
            archive.value(cross.description, kFirstSlot - kMaxSlots, kMaxDescriptionFeatures);
            transfer_vector(root_[row]);
            archive.require((cross.context == kFree) == (cross.description == kFree));
            if (!archive.loading() || cross.context == kFree) continue;
            archive.require(row_of(cross) < 0);
            list_cross(cross, row);
        }
        transfer_vector(targets_);

        arm_effects_.resize(archive.length(arm_effects_.size(), n_arms, width * sizeof(double)));
        for (int at = 0; at < static_cast<int>(arm_effects_.size()); ++at) {
            ArmEffect& effect = arm_effects_[at];
            archive.value(effect.arm, 0, n_arms - 1);
            archive.value(effect.count, 0, kMaxSum);
            archive.value(effect.reward, 0, kMaxSum);
            transfer_vector(effect.centre);
            if (archive.loading()) archive.require(effect_at_.emplace(effect.arm, at).second);
        }
    });
}

}  // namespace neuralbandit
