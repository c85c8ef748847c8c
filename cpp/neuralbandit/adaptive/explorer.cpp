#include "neuralbandit/adaptive/explorer.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

namespace {

constexpr float kNoHope = -1e6F;
constexpr double kMaxProbing = 0.5;
constexpr double kTail = 4;  // the power of the distance by which a weight falls

}  // namespace

void Explorer::set_offer(const Forecasts& forecasts, const float* probing, double even) {
    even_ = kLeastShare + even;
    left_ = size_ = forecasts.size;
    const int width = padded(size_);
    for (Floats* values : {&hopes_, &sharpness_, &probing_, &weights_}) values->resize(width);
    open_.assign(width, 1);
    probabilities_.resize(size_);
    std::copy_n(probing, size_, probing_.data());
    for (int i = 0; i < width; i += kLanes) {
        const Packet deviation = load(&forecasts.deviations[i]);
        store(&hopes_[i],
              simd::pmadd(broadcast(kOptimism), deviation, load(&forecasts.log_odds[i])));
        store(&sharpness_[i], simd::pdiv(broadcast(1 / (kTail * kTemperature)), deviation));
    }
    std::fill(hopes_.begin() + size_, hopes_.end(), kNoHope);
}

void Explorer::take(int candidate) {
    hopes_[candidate] = kNoHope;
    open_[candidate] = probing_[candidate] = 0;
    --left_;
}

const double* Explorer::probabilities() {
    const int width = padded(size_);
    Packet highest = broadcast(kNoHope);
    for (int i = 0; i < width; i += kLanes) highest = simd::pmax(highest, load(&hopes_[i]));
    highest = broadcast(simd::predux_max(highest));
    // The tail is a power, not an exponential, because no model's deviations are quite right.
    for (int i = 0; i < width; i += kLanes) {
        const Packet gap = simd::psub(highest, load(&hopes_[i]));
        const Packet base =
            simd::pmin(simd::pmadd(gap, load(&sharpness_[i]), broadcast(1)), broadcast(1e6F));
        const Packet squared = simd::pmul(base, base);
        store(&weights_[i], simd::pdiv(load(&open_[i]), simd::pmul(squared, squared)));
    }
    double total = 0;
    double probed = 0;
    for (int i = 0; i < size_; ++i) {
        total += weights_[i];
        probed += probing_[i];
    }
    const double least = even_ / left_;
    const double probe = probed > kMaxProbing ? kMaxProbing / probed : 1;
    const double share = (1 - even_ - probe * probed) / total;
    for (int i = 0; i < size_; ++i)
        probabilities_[i] = least * open_[i] + probe * probing_[i] + share * weights_[i];
    return probabilities_.data();
}

}  // namespace adaptive
NEURALBANDIT_END
