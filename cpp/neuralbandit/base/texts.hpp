// A list of texts in one block of memory, which the system gets back whole when the list goes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace neuralbandit {

class Texts {
public:
    std::size_t size() const { return starts_.size() - 1; }
    // Valid until the next push_back().
    std::string_view operator[](std::size_t i) const {
        return {bytes_.data() + starts_[i], starts_[i + 1] - starts_[i]};
    }
    void push_back(std::string_view text) { starts_.push_back(bytes_.append(text).size()); }
    void reserve_bytes(std::size_t more) { bytes_.reserve(bytes_.size() + more); }

private:
    std::string bytes_;
    std::vector<std::size_t> starts_{0};
};

}  // namespace neuralbandit
