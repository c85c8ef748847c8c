#include "neuralbandit/adaptive/explorer.hpp"

#include "neuralbandit/nn/sigmoid.hpp"

namespace neuralbandit::adaptive {

using simd::padd, simd::pdiv, simd::pmadd, simd::pmax, simd::pmin, simd::pmul, simd::psqrt,
    simd::psub;

namespace {

Packet packet_of(double value) { return broadcast(static_cast<float>(value)); }

}  // namespace

void Explorer::set_offer(const Forecasts& forecasts, const Circumstances& circumstances) {
    forecasts_ = &forecasts;
    circumstances_ = &circumstances;
    left_ = forecasts.size;
    closed_.assign(padded(left_), kHuge);
    std::fill_n(closed_.begin(), left_, 0.0F);
    for (Floats* array : {&means_, &bonuses_, &narrowings_, &weights_})
        array->resize(closed_.size());
    probabilities_.resize(left_);
}

void Explorer::take(int candidate) {
    closed_[candidate] = kHuge;
    --left_;
}

void Explorer::find_bounds() {
    const Forecasts& forecasts = *forecasts_;
    const int width = padded(forecasts.size);
    Packet least = broadcast(kHuge);
    for (int i = 0; i < width; i += kLanes)
        least = pmin(least, padd(load(&forecasts.deviations[i]), load(&closed_[i])));
    least = broadcast(simd::predux_min(least));

    const Packet one = broadcast(1);
    const Packet pending = packet_of(circumstances_->pending / forecasts.dispersion);
    for (int i = 0; i < width; i += kLanes) {
        // Optimism grows as a candidate falls behind the best known, as in MOSS (Audibert and
        // Bubeck, 2009), or a few unlucky plays would bury it.
        const Packet deviation = load(&forecasts.deviations[i]);
        const Packet neglect = simd::plog(pmax(pdiv(deviation, least), one));
        const Packet optimism = pmadd(packet_of(kNeglect), neglect, packet_of(kOptimism));
        std::array<float, std::size_t{2} * kLanes> chances;  // NOLINT(*-member-init)
        store(&chances[0], load(&forecasts.log_odds[i]));
        store(&chances[kLanes], pmadd(optimism, deviation, load(&forecasts.log_odds[i])));
        apply_sigmoid(chances.data(), 2 * kLanes);
        Packet mean = load(&chances[0]);
        const Packet upper = load(&chances[kLanes]);
        Packet bonus = pmax(psub(upper, mean), pmadd(mean, broadcast(1e-6F), broadcast(kTiny)));
        const Packet narrowing = pmul(pending, pdiv(pmul(deviation, bonus), optimism));
        if (!forecasts.sizes.empty()) {
            const Packet size = load(&forecasts.sizes[i]);
            const Packet by_chance = pmul(bonus, size);
            const Packet hopeful = pmadd(bonus, broadcast(1.0F / 3), mean);  // both may be higher
            const Packet by_size =
                pmul(pmul(hopeful, optimism), load(&forecasts.size_deviations[i]));
            bonus = psqrt(pmadd(by_chance, by_chance, pmadd(by_size, by_size, packet_of(1e-30))));
            mean = pmul(mean, size);
        }
        if (circumstances_->imitation > 0) {  // as far as finding out must wait
            const Packet waiting = psub(one, pdiv(one, psqrt(padd(one, narrowing))));
            const Packet caution = pmul(packet_of(kCaution * circumstances_->imitation), waiting);
            mean = psub(mean, pmul(caution, pdiv(bonus, optimism)));
        }
        store(&means_[i], psub(psub(mean, load(&circumstances_->penalties[i])), load(&closed_[i])));
        store(&bonuses_[i], bonus);
        store(&narrowings_[i], padd(narrowing, packet_of(kLeastNarrowing)));
    }
}

// The weight at which a bound comes down to a level is ((bonus / gap)² - 1) / narrowing. Their sum
// is convex in the level, so Newton's method rises to where it is 1 without passing it.
void Explorer::level_bounds() {
    const int width = padded(forecasts_->size);
    const Packet one = broadcast(1);
    const Packet zero = broadcast(0);
    Packet highest = broadcast(-kHuge);
    for (int i = 0; i < width; i += kLanes) highest = pmax(highest, load(&means_[i]));
    const Packet top =
        broadcast(simd::predux_max(highest));  // so that small gaps keep their digits
    highest = zero;
    for (int i = 0; i < width; i += kLanes) {
        store(&means_[i], psub(load(&means_[i]), top));
        const Packet alone = pdiv(load(&bonuses_[i]), psqrt(padd(one, load(&narrowings_[i]))));
        highest = pmax(highest, padd(load(&means_[i]), alone));
    }
    float level = simd::predux_max(highest);
    for (int step = 0; step < 40; ++step) {
        Packet total = zero;
        Packet slope = zero;
        for (int i = 0; i < width; i += kLanes) {
            const Packet nearness = pdiv(one, psub(broadcast(level), load(&means_[i])));
            const Packet ratio = pmul(load(&bonuses_[i]), nearness);
            const Packet inverse = pdiv(one, load(&narrowings_[i]));
            const Packet weight = pmax(pmul(psub(pmul(ratio, ratio), one), inverse), zero);
            store(&weights_[i], weight);
            total = padd(total, weight);
            slope = padd(slope, simd::pand(simd::pcmp_lt(zero, weight),
                                           pmul(padd(weight, inverse), nearness)));
        }
        const float excess = simd::predux(total) - 1;
        if (excess < 1e-4F) break;
        level += excess / (2 * simd::predux(slope));
    }
}

const double* Explorer::probabilities() {
    const int size = forecasts_->size;
    if (left_ == 1) {  // exactly 1, which the sum below may round away from
        for (int i = 0; i < size; ++i) probabilities_[i] = closed_[i] > 0 ? 0 : 1;
        return probabilities_.data();
    }
    find_bounds();
    level_bounds();
    const Floats& shares = circumstances_->shares;
    double total = 0;
    double reserved = 0;
    for (int i = 0; i < size; ++i) {
        total += weights_[i];
        reserved += closed_[i] > 0 ? 0 : shares[i];
    }
    // Those never take more than half of what the even share leaves.
    const double rest = 1 - circumstances_->even_share;
    const double granted = 2 * reserved > rest ? rest / (2 * reserved) : 1;
    const double factor = (rest - granted * reserved) / total;
    const double least = circumstances_->even_share / left_;
    for (int i = 0; i < size; ++i)
        probabilities_[i] = closed_[i] > 0 ? 0 : least + granted * shares[i] + factor * weights_[i];
    return probabilities_.data();
}

}  // namespace neuralbandit::adaptive
