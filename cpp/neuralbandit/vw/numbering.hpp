// Numbers distinct texts from 0, in the order in which they first come.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "neuralbandit/base/variant.hpp"

NEURALBANDIT_BEGIN
namespace vw {

class Numbering {
public:
    Numbering() = default;
    Numbering(const Numbering&) = delete;
    Numbering& operator=(const Numbering&) = delete;

    // The text's number, and whether it is new.
    std::pair<std::int32_t, bool> add(std::string_view text) {
        if (const auto found = numbers_.find(text); found != numbers_.end()) {
            return {found->second, false};
        }
        const auto number = static_cast<std::int32_t>(texts_.size());
        numbers_.emplace(texts_.emplace_back(text), number);
        return {number, true};
    }

    const std::deque<std::string>& texts() const { return texts_; }

private:
    std::deque<std::string> texts_;  // a deque never moves them, so the map's keys stay valid
    std::unordered_map<std::string_view, std::int32_t> numbers_;
};

}  // namespace vw
NEURALBANDIT_END
