// Ids of decisions: a session, a serial number and a signature of both, in hexadecimal. Being
// signed, they tell an agent's own from made-up ones without any being remembered.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/text.hpp"
#include "neuralbandit/named/keyed_hash.hpp"

namespace neuralbandit {

// A worker cannot know the numbers that its decisions will get, so it counts from here.
constexpr std::int64_t kFirstWorkerSerial = std::int64_t{1} << 46U;

struct Id {
    // After a power cut or a restored backup, numbers are used again, but a session never is.
    std::uint64_t session = 0;
    std::int64_t serial = 0;

    bool operator==(const Id& other) const {
        return session == other.session && serial == other.serial;
    }
    // A session's keys are consecutive, so a database keeps them together.
    std::int64_t key() const {
        return static_cast<std::int64_t>((scramble(session) >> 2U) + serial);
    }
};

class IdText {
public:
    IdText(const Id& id, const HashKey& key) {
        write(id.session, 0, kField);
        write(id.serial, kField, kField);
        write(keyed_hash(key, {digits_.data(), 2 * kField}), 2 * kField, kSize - 2 * kField);
    }

    std::string_view view() const { return {digits_.data(), kSize}; }

    // Whatever stands in the places of the session and the serial number.
    static Id read(std::string_view text) {
        if (text.size() != kSize) return {};
        return {integer_in<std::uint64_t>(text.substr(0, kField), 16).value_or(0),
                integer_in<std::int64_t>(text.substr(kField, kField), 16).value_or(0)};
    }

    static constexpr std::size_t kSize = 40;

private:
    static constexpr std::size_t kField = 12;

    void write(std::uint64_t number, std::size_t start, std::size_t count) {
        for (; count > 0; number >>= 4U)
            digits_[start + --count] = "0123456789abcdef"[number & 15U];
    }

    std::array<char, kSize> digits_{};
};

}  // namespace neuralbandit
