#include "neuralbandit/policies/memo.hpp"

namespace neuralbandit {

namespace {

constexpr std::size_t kMemoHeader = sizeof(Decision::identity) + sizeof(Decision::resets);

}  // namespace

void pack_memo(const Decision& decision, std::string& bytes) {
    const std::size_t size = decision.memo.size() * sizeof(double);
    bytes.resize(kMemoHeader + size);
    std::memcpy(bytes.data(), &decision.identity, sizeof(decision.identity));
    std::memcpy(&bytes[sizeof(decision.identity)], &decision.resets, sizeof(decision.resets));
    if (size > 0) std::memcpy(&bytes[kMemoHeader], decision.memo.data(), size);
}

void unpack_memo(std::string_view bytes, Decision& decision) {
    decision.identity = 0;
    decision.memo.clear();
    if (bytes.empty()) return;
    if (bytes.size() < kMemoHeader || (bytes.size() - kMemoHeader) % sizeof(double) != 0) {
        reject("the decision is damaged; pass what choose() returned, unchanged");
    }
    Archive archive = Archive::for_loading(bytes);
    archive.values(&decision.identity, 1);
    archive.values(&decision.resets, 1);
    decision.memo.resize(archive.remaining() / sizeof(double));
    archive.values(decision.memo);
}

}  // namespace neuralbandit
