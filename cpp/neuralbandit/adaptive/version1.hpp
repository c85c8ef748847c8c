// Reads an AdaptiveBandit that was saved in file format 1. Its weights fit no present model, so it
// learns again from the rounds in its replay.
#pragma once

#include "neuralbandit/adaptive/knowledge.hpp"

namespace neuralbandit::adaptive {

// The size of a memo in that format. Nothing in one is still of use.
constexpr std::size_t kVersion1MemoSize = 7;

struct Version1Widths {
    int first;
    int second;
};

// `knowledge` has its arms, and has learnt nothing.
void load_version1(Archive& archive, int n_features, int n_arms, Version1Widths widths,
                   Random& exploration, Knowledge& knowledge);

}  // namespace neuralbandit::adaptive
