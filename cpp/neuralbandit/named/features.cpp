#include "neuralbandit/named/features.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/text.hpp"

namespace neuralbandit {

namespace {

constexpr std::array<std::uint32_t, 256> kCrcOfByte = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
        std::uint32_t crc = byte;
        for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ (crc & 1U) * 0xEDB88320U;
        table[byte] = crc;
    }
    return table;
}();

std::uint32_t extend_crc(std::uint32_t crc, std::string_view bytes) {
    for (const char byte : bytes)
        crc = kCrcOfByte[(crc ^ static_cast<unsigned char>(byte)) & 0xFFU] ^ crc >> 8U;
    return crc;
}

std::string two_digits(double cycles, double period) {
    const auto number = static_cast<int>(cycles - period * std::floor(cycles / period));
    return {static_cast<char>('0' + number / 10), static_cast<char>('0' + number % 10)};
}

// 1 or 0 for a word of a flag, and -1 for other text. A single letter may as well be a code.
int truth_in(std::string_view text) {
    for (const auto& [no, yes] : kFlagWords) {
        if (no.size() > 1 && (text == no || text == yes)) return text == yes ? 1 : 0;
    }
    return -1;
}

Feature element_of(const Key& key, int index, int length, double value) {
    const std::uint64_t hash = scramble(key.hash + scramble(index + 1ULL));
    const FeatureKind kind = index == 0 ? kNumber : kLaterElement;
    return {hash, value, static_cast<std::uint32_t>(hash), key.id(), kind, length, index};
}

}  // namespace

FeatureHasher::FeatureHasher(std::uint64_t seed, bool spreads_by_crc)
    : seed_(seed), key_{scramble(seed + 1), scramble(~seed)}, spreads_by_crc_(spreads_by_crc) {}

Feature FeatureHasher::category(const Key& key, std::string_view value) const {
    const std::uint64_t hash = keyed_hash({key.hash, key_[1]}, value);
    Feature feature{hash, 1, spread(hash, key.text, value), key.id(), kCategory};
    const auto number = integer_in<std::int32_t>(value);
    feature.digits = number ? *number : truth_in(value);
    return feature;
}

Feature FeatureHasher::as_category(const Feature& number, std::size_t width) const {
    std::string digits = std::to_string(static_cast<std::int64_t>(number.value));
    digits.insert(0, width - std::min(width, digits.size()), '0');
    return category({"", number.hash}, digits);
}

Feature FeatureHasher::number(const Key& key, double value) const {
    const std::string_view text = key.text;
    const std::size_t open = !text.empty() && text.back() == ']' ? text.rfind('[') : text.npos;
    if (open != text.npos) {
        const std::string_view digits = text.substr(open + 1, text.size() - open - 2);
        const int index = integer_in<int>(digits).value_or(-1);
        if (index >= 0 && std::to_string(index) == digits)
            return element(this->key(text.substr(0, open)), index, 0, value);
    }
    return {key.hash, value, spread(key.hash, text, ""), key.id(), kNumber};
}

Feature FeatureHasher::element(const Key& key, int index, int length, double value) const {
    Feature feature = element_of(key, index, length, value);
    if (spreads_by_crc_)
        feature.spread =
            spread(feature.hash, std::string(key.text) + '[' + std::to_string(index) + ']', "");
    return feature;
}

void FeatureHasher::add_vector(const Key& key, Span<double> values, Features& features) const {
    features.resize(features.size() + values.size());
    auto next = features.end() - values.size();
    for (int i = 0; i < values.size(); ++i) {
        if (std::isnan(values[i])) continue;
        *next++ = spreads_by_crc_ ? element(key, i, values.size(), values[i])
                                  : element_of(key, i, values.size(), values[i]);
    }
    features.erase(next, features.end());
}

Feature FeatureHasher::part_of(const Key& date, const Key& part, std::string_view value) const {
    Feature feature = category(part, value);
    feature.key = date.id();
    feature.digits = -1;  // an hour is never the date's number
    return feature;
}

void FeatureHasher::add_date(const Key& key, double seconds, Features& features) const {
    const auto add_part = [&](const char* suffix, const std::string& value) {
        const std::string text = std::string(key.text) + suffix;
        features.push_back(part_of(key, this->key(text), value));
    };
    features.push_back(number(key, seconds));
    add_part(".hour", two_digits(std::floor(seconds / 3600), 24));
    add_part(".weekday", two_digits(std::floor(seconds / 86400) + 3, 7));  // Monday is 0
}

Feature FeatureHasher::name(std::string_view name) const {
    return category(key("\xFF"), name);  // not UTF-8, so no user's key
}

std::uint32_t FeatureHasher::spread(std::uint64_t hash, std::string_view key,
                                    std::string_view value) const {
    if (!spreads_by_crc_) return static_cast<std::uint32_t>(hash);
    const std::uint32_t crc = ~extend_crc(extend_crc(extend_crc(~0U, key), {"\0", 1}), value);
    return crc * 0x9E3779B1U;  // a CRC is linear, so similar names would collide in patterns
}

}  // namespace neuralbandit
