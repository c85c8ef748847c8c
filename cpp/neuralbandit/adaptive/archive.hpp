// Each part of AdaptiveBandit lists its state once, in transfer(), for both saving and loading.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "neuralbandit/base/random.hpp"
#include "neuralbandit/base/serial.hpp"

NEURALBANDIT_BEGIN
namespace adaptive {

// No real count or sum comes near this, and arithmetic on it cannot overflow.
constexpr std::int64_t kMaxCount = std::int64_t{1} << 56U;
constexpr double kMaxSum = 1e30;

class Archive {
public:
    explicit Archive(Writer& writer) : writer_(&writer) {}
    explicit Archive(Reader& reader) : reader_(&reader) {}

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
    Writer* writer_ = nullptr;
    Reader* reader_ = nullptr;
};

}  // namespace adaptive
NEURALBANDIT_END
