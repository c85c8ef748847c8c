#include "neuralbandit/adaptive/explorer.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

constexpr float kFar = 1e6F;
constexpr double kMaxProbing = 0.5;
constexpr double kTail = 4;  // the power of the distance by which a weight falls

Packet packet_of(double value) { return broadcast(static_cast<float>(value)); }

}  // namespace

void Explorer::set_offer(const Forecasts& forecasts, const float* probing, double even) {
    forecasts_ = &forecasts;
    left_ = forecasts.size;
    even_ = kLeastShare + forecasts.blind_share + even;
    probing_.assign(probing, probing + left_);
    closed_.assign(left_, 0);
    closed_.resize(padded(left_), kFar);
    weights_.resize(closed_.size());
    probabilities_.resize(left_);
}

void Explorer::take(int candidate) {
    closed_[candidate] = kFar;
    probing_[candidate] = 0;
    --left_;
}

void Explorer::find_weights() {
    const float* deviations = forecasts_->deviations.data();
    const int width = padded(forecasts_->size);
    Packet least = broadcast(kFar);
    for (int i = 0; i < width; i += kLanes)
        least = simd::pmin(least, simd::padd(load(deviations + i), load(&closed_[i])));
    least = broadcast(simd::predux_min(least));

    Packet highest = broadcast(-kFar);
    for (int i = 0; i < width; i += kLanes) {
        const Packet deviation = load(deviations + i);
        const Packet neglect = simd::plog(simd::pdiv(deviation, least));
        const Packet optimism = simd::pmadd(packet_of(kNeglect), neglect, packet_of(kOptimism));
        const Packet hope = simd::pmadd(optimism, deviation, load(&forecasts_->log_odds[i]));
        store(&weights_[i], simd::psub(hope, load(&closed_[i])));
        highest = simd::pmax(highest, load(&weights_[i]));
    }
    highest = broadcast(simd::predux_max(highest));

    // The tail is a power, not an exponential, because no model's deviations are quite right.
    for (int i = 0; i < width; i += kLanes) {
        const Packet gap =
            simd::pdiv(simd::psub(highest, load(&weights_[i])), load(deviations + i));
        const Packet base = simd::pmin(
            simd::pmadd(gap, packet_of(1 / (kTail * kTemperature)), broadcast(1)), broadcast(kFar));
        const Packet squared = simd::pmul(base, base);
        store(&weights_[i], simd::pdiv(broadcast(1), simd::pmul(squared, squared)));
    }
}

const double* Explorer::probabilities() {
    find_weights();
    const int size = forecasts_->size;
    double total = 0;
    double probed = 0;
    for (int i = 0; i < size; ++i) {
        total += weights_[i];
        probed += probing_[i];
    }
    const double least = even_ / left_;
    const double most = kMaxProbing * (1 - even_);
    const double probe = probed > most ? most / probed : 1;
    const double share = (1 - even_ - probe * probed) / total;
    for (int i = 0; i < size; ++i)
        probabilities_[i] = closed_[i] > 0 ? 0 : least + probe * probing_[i] + share * weights_[i];
    return probabilities_.data();
}

}  // namespace adaptive
NEURALBANDIT_END
