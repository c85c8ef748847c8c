// SipHash-1-3 (Aumasson and Bernstein, 2012): without the key, a hash can be neither foretold nor
// forged. Stored vocabularies and ids hold these, so they must not change.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace neuralbandit {

using HashKey = std::array<std::uint64_t, 2>;

inline std::uint64_t keyed_hash(const HashKey& key, std::string_view bytes) {
    std::uint64_t a = key[0] ^ 0x736F6D6570736575ULL;
    std::uint64_t b = key[1] ^ 0x646F72616E646F6DULL;
    std::uint64_t c = key[0] ^ 0x6C7967656E657261ULL;
    std::uint64_t d = key[1] ^ 0x7465646279746573ULL;
    const auto turn = [](std::uint64_t x, unsigned by) { return x << by | x >> (64 - by); };
    const auto stir = [&] {
        a += b, c += d;
        b = turn(b, 13) ^ a, d = turn(d, 16) ^ c;
        a = turn(a, 32) + d, c += b;
        b = turn(b, 17) ^ c, d = turn(d, 21) ^ a;
        c = turn(c, 32);
    };
    const auto absorb = [&](std::uint64_t word) {
        d ^= word;
        stir();
        a ^= word;
    };

    std::uint64_t last = static_cast<std::uint64_t>(bytes.size()) << 56U;
    for (std::uint64_t word = 0; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
        std::memcpy(&word, bytes.data(), sizeof(word));
        absorb(word);
    }
    for (std::size_t i = 0; i < bytes.size(); ++i)
        last |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
    absorb(last);
    c ^= 0xFFU;
    for (int i = 0; i < 3; ++i) stir();
    return a ^ b ^ c ^ d;
}

}  // namespace neuralbandit
