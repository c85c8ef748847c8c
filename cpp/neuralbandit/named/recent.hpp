// Objects by id, kept while they are in use, in bounded memory.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>

namespace neuralbandit {

// T has an `id` and its `bytes()`. What has not been found for two generations is let go.
template <typename T>
class Recent {
public:
    using Pointer = std::shared_ptr<const T>;

    explicit Recent(std::size_t bytes_a_generation) : budget_(bytes_a_generation) {}

    Pointer find(std::int64_t id) {
        if (const auto found = young_.find(id); found != young_.end()) return found->second;
        const auto found = old_.find(id);
        return found == old_.end() ? nullptr : keep(found->second);
    }

    Pointer keep(Pointer object) {
        // A little at a time, so that no one call frees a whole generation.
        for (int i = 0; i < 4 && !gone_.empty(); ++i) gone_.erase(gone_.begin());
        bytes_ += object->bytes();
        if (bytes_ > budget_) {
            gone_ = std::exchange(old_, std::exchange(young_, {}));
            bytes_ = 0;
        }
        return young_[object->id] = std::move(object);
    }

private:
    std::size_t budget_;
    std::size_t bytes_ = 0;
    std::unordered_map<std::int64_t, Pointer> young_, old_, gone_;
};

}  // namespace neuralbandit
