// Copies an agent's whole state while a visitor may be waiting. Fresh memory costs many times what
// the copying does, so the copy goes into a buffer that another thread has made ready.
#include "bindings/agent.hpp"

NEURALBANDIT_BEGIN

namespace {

using Bytes = std::shared_ptr<std::string>;

class Buffer {
public:
    void prepare(std::size_t size) {
        if (bytes_.use_count() == 1 && bytes_->capacity() >= size) return;
        auto prepared = std::make_shared<std::string>();
        std::unique_lock<std::mutex> no_lock;
        with_gil_released(no_lock, [&] { prepared->resize(size + size / 4); });
        bytes_ = std::move(prepared);
    }

    // Empty, and in use by nobody else.
    Bytes take() {
        if (bytes_.use_count() != 1) bytes_ = std::make_shared<std::string>();
        bytes_->clear();
        return bytes_;
    }

private:
    Bytes bytes_;
};

// The policy's count of arms; the bytes; and where the policy and then its names end in them.
py::tuple capture(AgentEngine& self, Buffer& buffer, bool snapshot) {
    auto bytes = std::make_unique<Bytes>(buffer.take());
    std::string& text = **bytes;
    Ledger& ledger = self.ledger();
    Engine& engine = self.named_engine().engine;
    std::size_t policy_end = 0;
    std::size_t names_end = 0;
    auto turn = engine.take_turn();
    engine.without_gil(turn, [&] {
        Archive archive = Archive::for_saving(snapshot ? Extent::kSnapshot : Extent::kWhole);
        archive.bytes().swap(text);
        engine.policy().transfer(archive);
        policy_end = archive.bytes().size();
        ledger.named().transfer(archive);
        names_end = archive.bytes().size();
        ledger.transfer(archive);
        archive.bytes().swap(text);
    });
    const py::capsule owner(bytes.release(), [](void* held) { delete static_cast<Bytes*>(held); });
    const Array<std::uint8_t> view(static_cast<py::ssize_t>(text.size()),
                                   reinterpret_cast<const std::uint8_t*>(text.data()), owner);
    return py::make_tuple(engine.policy().n_arms(), view, policy_end, names_end);
}

}  // namespace

void bind_capture(py::module_& module, py::class_<AgentEngine>& engine) {
    py::class_<Buffer>(module, "Buffer").def(py::init()).def("prepare", &Buffer::prepare);
    engine.def("capture", capture);
}

NEURALBANDIT_END
