// Builds a Context from positions in any order.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "neuralbandit/base/context.hpp"

namespace neuralbandit {

class ContextBuilder {
public:
    void clear() { entries_.clear(); }
    void add(int position, double value) {
        if (value != 0) entries_.emplace_back(position, value);
    }

    // Values at one position add up.
    Context finish() {
        std::sort(entries_.begin(), entries_.end());
        indices_.resize(entries_.size());
        values_.resize(entries_.size());
        exact_.resize(entries_.size());
        size_ = 0;
        for (auto entry = entries_.begin(); entry != entries_.end();) {
            const int position = entry->first;
            double sum = 0;
            for (; entry != entries_.end() && entry->first == position; ++entry)
                sum += entry->second;
            if (sum == 0) continue;
            indices_[size_] = position;
            exact_[size_] = std::clamp(sum, -kMaxMagnitude, kMaxMagnitude);
            values_[size_] = static_cast<float>(exact_[size_]);
            ++size_;
        }
        return view();
    }

    Context view() const { return {size_, indices_.data(), values_.data(), exact_.data()}; }
    // The view with one more value, at a position above all the others. The next call replaces it.
    Context view_with(int position, float value) {
        indices_.resize(size_ + 1);
        values_.resize(size_ + 1);
        exact_.resize(size_ + 1);
        indices_.back() = position;
        exact_.back() = values_.back() = value;
        return {size_ + (value != 0), indices_.data(), values_.data(), exact_.data()};
    }

private:
    std::vector<std::pair<int, double>> entries_;
    int size_ = 0;
    std::vector<int> indices_;
    std::vector<float> values_;
    std::vector<double> exact_;
};

}  // namespace neuralbandit
