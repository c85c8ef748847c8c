// A decision's memo as bytes, for those who keep it until its reward comes: the policy's identity
// (4 bytes), its count of resets (8), then the memo's numbers (8 each). A bare decision has none.
#pragma once

#include <string>
#include <string_view>

#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

// Overwrites `bytes`; passing the same string again saves allocating it.
void pack_memo(const Decision& decision, std::string& bytes);
// Sets the decision's identity, resets and memo.
void unpack_memo(std::string_view bytes, Decision& decision);

}  // namespace neuralbandit
