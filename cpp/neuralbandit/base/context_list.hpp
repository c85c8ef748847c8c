#pragma once

#include <cstddef>
#include <vector>

#include "neuralbandit/base/rows.hpp"

namespace neuralbandit {

// Copies of contexts, or of descriptions. What it hands out is valid until it is next changed.
class ContextList {
public:
    int size() const { return static_cast<int>(starts_.size()) - 1; }

    Context operator[](int i) const {
        const std::size_t start = starts_[i];
        return {static_cast<int>(starts_[i + 1] - start), indices_.data() + start,
                values_.data() + start, exact_.data() + start};
    }

    void clear() {
        starts_.resize(1);
        indices_.clear();
        values_.clear();
        exact_.clear();
    }

    void add(const Context& context) {
        indices_.insert(indices_.end(), context.indices, context.indices + context.size);
        values_.insert(values_.end(), context.values, context.values + context.size);
        exact_.insert(exact_.end(), context.exact, context.exact + context.size);
        starts_.push_back(indices_.size());
    }

private:
    std::vector<std::size_t> starts_{0};
    std::vector<int> indices_;
    std::vector<float> values_;
    std::vector<double> exact_;
};

}  // namespace neuralbandit
