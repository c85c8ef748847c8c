// Ids of decisions: a session, a number and a signature of both, in hexadecimal. Being signed, they
// tell an agent's own from made-up ones without any being remembered.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <string_view>

#include "neuralbandit/named/keyed_hash.hpp"

NEURALBANDIT_BEGIN

using Id = std::array<char, 40>;

inline std::string_view text_of(const Id& id) { return {id.data(), id.size()}; }

class Ids {
public:
    // After a power cut or a restored backup, numbers are used again, but a session never is.
    Ids(const HashKey& key, std::uint64_t session) : key_(key), session_(session) {}

    Id issue(std::int64_t number) const {
        Id id{};
        write(session_, id.data(), kField);
        write(number, &id[kField], kField);
        sign(id);
        return id;
    }

    bool is_signed(std::string_view text) const {
        Id id{};
        if (text.size() != id.size()) return false;
        std::copy(text.begin(), text.end(), id.begin());
        sign(id);
        return text == text_of(id);
    }

    // Whatever stands in the number's place, or 0.
    static std::int64_t number_in(std::string_view text) {
        std::int64_t number = 0;
        if (text.size() == Id().size())
            std::from_chars(&text[kField], &text[2 * kField], number, 16);
        return number;
    }

private:
    static constexpr std::size_t kField = 12;  // digits

    static void write(std::uint64_t number, char* digits, std::size_t count) {
        for (; count > 0; number >>= 4U) digits[--count] = "0123456789abcdef"[number & 15U];
    }

    void sign(Id& id) const {
        write(keyed_hash(key_, {id.data(), 2 * kField}), &id[2 * kField], id.size() - 2 * kField);
    }

    HashKey key_;
    std::uint64_t session_;
};

NEURALBANDIT_END
