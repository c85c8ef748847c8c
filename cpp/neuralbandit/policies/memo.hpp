// A decision's memo as bytes, for those who keep it until its reward comes: the policy's identity
// (4 bytes), its count of resets (8), then the memo's numbers (8 each). A bare decision has none.
#pragma once

#include <string>
#include <string_view>

#include "neuralbandit/policies/policy.hpp"

namespace neuralbandit {

constexpr std::size_t kMemoHeader = sizeof(Decision::identity) + sizeof(Decision::resets);

// Overwrites `bytes`; passing the same string again saves allocating it.
inline void pack_memo(const Decision& decision, std::string& bytes) {
    const std::size_t size = decision.memo.size() * sizeof(double);
    bytes.resize(kMemoHeader + size);
    std::memcpy(bytes.data(), &decision.identity, sizeof(decision.identity));
    std::memcpy(&bytes[sizeof(decision.identity)], &decision.resets, sizeof(decision.resets));
    if (size > 0) std::memcpy(&bytes[kMemoHeader], decision.memo.data(), size);
}

// Sets the decision's identity, resets and memo.
inline void unpack_memo(std::string_view bytes, Decision& decision) {
    decision.identity = 0;
    decision.memo.clear();
    if (bytes.empty()) return;
    if (bytes.size() < kMemoHeader || (bytes.size() - kMemoHeader) % sizeof(double) != 0)
        reject(kDamagedDecision);
    Archive archive = Archive::for_loading(bytes);
    archive.values(&decision.identity, 1);
    archive.values(&decision.resets, 1);
    decision.memo.resize(archive.remaining() / sizeof(double));
    archive.values(decision.memo);
}

}  // namespace neuralbandit
