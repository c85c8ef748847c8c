// The serialiser. Each part lists its state once, in transfer(), for both saving and loading,
// inside a section whose version is its own. Values are little-endian and without padding, so that
// they load on every instruction set. Loading trusts nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "neuralbandit/base/errors.hpp"
#include "neuralbandit/base/random.hpp"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "saved state is little-endian");

namespace neuralbandit {

// No real count or sum comes near this, and arithmetic on it cannot overflow.
constexpr std::int64_t kMaxCount = std::int64_t{1} << 56U;
constexpr double kMaxSum = 1e30;

// The version that a section is given when it comes from a file of format 1, which had none.
constexpr std::uint32_t kUnsectioned = 0;

class Archive {
public:
    // A snapshot holds only what choosing needs: no replay, and no visitor's context.
    static Archive for_saving(bool is_snapshot = false) { return {false, {}, is_snapshot, true}; }
    // `bytes` must outlive the archive.
    static Archive for_loading(std::string_view bytes, bool is_snapshot = false,
                               bool has_sections = true) {
        return {true, bytes, is_snapshot, has_sections};
    }

    bool loading() const { return loading_; }
    bool is_snapshot() const { return is_snapshot_; }
    std::string& bytes() { return saved_; }
    std::size_t remaining() const { return unread_.size(); }
    void require_end() const {
        require(unread_.empty(), "it is longer than the configuration calls for");
    }

    // Calls body(version): `latest` when saving, and the stored version when loading.
    template <typename Body>
    void section(std::string_view name, std::uint32_t latest, const Body& body) {
        if (!has_sections_) return body(kUnsectioned);
        std::string stored(name);
        text(stored);
        require(stored == name);
        std::uint32_t version = latest;
        value(version, 1, UINT32_MAX);
        if (version > latest) {
            reject("its section '", name, "' has version ", version,
                   ", and this release reads up to version ", latest, "; upgrade neuralbandit");
        }
        std::uint64_t size = 0;
        values(&size, 1);
        const std::size_t start = position();
        body(version);
        if (loading()) return require(start - position() == size);
        size = position() - start;
        std::memcpy(&saved_[start - sizeof(size)], &size, sizeof(size));
    }

    void text(std::string& text) { resizable(text, INT32_MAX); }

    // Refuses to load NaN and infinity.
    template <typename T>
    void values(T* values, std::size_t count) {
        static_assert(std::is_arithmetic_v<T> && !std::is_same_v<T, bool>);
        if (count == 0) return;
        if (!loading()) {
            saved_.append(reinterpret_cast<const char*>(values), count * sizeof(T));
            return;
        }
        require(count <= unread_.size() / sizeof(T), "it ends too soon");
        unread_.copy(reinterpret_cast<char*>(values), count * sizeof(T));
        unread_.remove_prefix(count * sizeof(T));
        if constexpr (std::is_floating_point_v<T>) {
            bool finite = true;
            for (std::size_t i = 0; i < count; ++i) finite &= std::isfinite(values[i]);
            require(finite, "it holds NaN or infinity");
        }
    }

    template <typename Vector>
    void values(Vector& vector) {
        values(vector.data(), vector.size());
    }

    template <typename T>
    void value(T& value, std::common_type_t<T> low, std::common_type_t<T> high) {
        values(&value, 1);
        require(low <= value && value <= high);
    }

    // Unchecked, and in one piece: for what there is so much of that a visitor would be kept
    // waiting.
    template <typename... Values>
    void packed(Values&... each) {
        std::array<char, (sizeof(Values) + ...)> bytes{};
        char* at = bytes.data();
        ((std::memcpy(at, &each, sizeof(each)), at += sizeof(each)), ...);
        values(bytes);
        if (!loading()) return;
        at = bytes.data();
        ((std::memcpy(&each, at, sizeof(each)), at += sizeof(each)), ...);
    }

    void count(std::int64_t& count) { value(count, 0, kMaxCount); }
    void real(double& number) { value(number, -kMaxSum, kMaxSum); }

    void random(Random& random) {
        std::uint64_t state = random.state();
        values(&state, 1);
        random.set_state(state);
    }

    // A number of items of at least `bytes` each. Damage cannot claim more than the file holds.
    int length(std::size_t length, int limit, std::size_t bytes) {
        auto stored = static_cast<int>(length);
        value(stored, 0, limit);
        require_room(static_cast<double>(stored) * static_cast<double>(bytes));
        return stored;
    }

    void require_room(double bytes) const {
        if (loading()) require(bytes <= static_cast<double>(remaining()));
    }

    template <typename Vector>
    void resizable(Vector& vector, int limit) {
        vector.resize(length(vector.size(), limit, sizeof(typename Vector::value_type)));
        values(vector);
    }

    void require(bool holds, const char* otherwise = "a value is out of range") const {
        if (loading() && !holds) reject("the policy's state is damaged: ", otherwise);
    }

    template <typename Vector, typename T>
    void require_within(const Vector& vector, T low, T high) const {
        if (!loading()) return;
        require(std::all_of(vector.begin(), vector.end(),
                            [&](T value) { return low <= value && value <= high; }));
    }

private:
    Archive(bool loading, std::string_view bytes, bool is_snapshot, bool has_sections)
        : loading_(loading),
          is_snapshot_(is_snapshot),
          has_sections_(has_sections),
          unread_(bytes) {}

    std::size_t position() const { return loading() ? unread_.size() : saved_.size(); }

    bool loading_;
    bool is_snapshot_;
    bool has_sections_;
    std::string_view unread_;
    std::string saved_;
};

}  // namespace neuralbandit
