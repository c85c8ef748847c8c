// The serialiser. Each part lists its state once, in transfer(), for both saving and loading,
// inside a section whose version is its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/serial.hpp"

NEURALBANDIT_BEGIN

// No real count or sum comes near this, and arithmetic on it cannot overflow.
constexpr std::int64_t kMaxCount = std::int64_t{1} << 56U;
constexpr double kMaxSum = 1e30;

// A snapshot holds only what choosing needs: no replay, and no visitor's context.
enum class Extent : std::uint8_t { kWhole, kSnapshot };

// The version that a section is given when it comes from a file of format 1, which had none.
constexpr std::uint32_t kUnsectioned = 0;

class Archive {
public:
    explicit Archive(Writer& writer, Extent extent = Extent::kWhole)
        : writer_(&writer), extent_(extent) {}
    explicit Archive(Reader& reader, Extent extent = Extent::kWhole, bool has_sections = true)
        : reader_(&reader), extent_(extent), has_sections_(has_sections) {}

    bool is_snapshot() const { return extent_ == Extent::kSnapshot; }
    Reader& reader() { return *reader_; }
    Writer& writer() { return *writer_; }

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
        std::memcpy(&writer_->bytes()[start - sizeof(size)], &size, sizeof(size));
    }

    void text(std::string& text) { resizable(text, INT32_MAX); }

    bool loading() const { return reader_ != nullptr; }

    template <typename T>
    void values(T* values, std::size_t count) {
        if (loading()) {
            reader_->read(values, count);
        } else {
            writer_->write(values, count);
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
        if (loading()) require(bytes <= static_cast<double>(reader_->remaining()));
    }

    template <typename Vector>
    void resizable(Vector& vector, int limit) {
        vector.resize(length(vector.size(), limit, sizeof(typename Vector::value_type)));
        values(vector);
    }

    void require(bool holds) const {
        if (loading()) Reader::require(holds, "a value is out of range");
    }

    template <typename Vector, typename T>
    void require_within(const Vector& vector, T low, T high) const {
        if (!loading()) return;
        require(std::all_of(vector.begin(), vector.end(),
                            [&](T value) { return low <= value && value <= high; }));
    }

private:
    std::size_t position() const {
        return loading() ? reader_->remaining() : writer_->bytes().size();
    }

    Writer* writer_ = nullptr;
    Reader* reader_ = nullptr;
    Extent extent_;
    bool has_sections_ = true;
};

NEURALBANDIT_END
