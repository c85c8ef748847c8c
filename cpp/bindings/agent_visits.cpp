// The arguments of an agent's choose() and rank(), read before any lock is taken.
#include <algorithm>

#include "bindings/agent.hpp"

NEURALBANDIT_BEGIN

namespace {

void require_distinct(const char* what, std::vector<Name> names) {
    std::sort(names.begin(), names.end());
    const auto repeated = std::adjacent_find(names.begin(), names.end());
    if (repeated != names.end()) reject(what, " has a duplicate name, ", shown(*repeated));
}

// An `n_slots` of 0 is choose(), which takes one name for a baseline and allows repeats on offer.
std::unique_ptr<Visit> read_visit(Reader& reader, py::handle context, py::handle available,
                                  py::handle candidates, int n_slots, py::handle visitor,
                                  py::handle baseline) {
    auto visit = std::make_unique<Visit>();
    visit->n_slots = std::clamp(n_slots, 1, kMaxSlots);
    reader.read_context(context, visit->context);
    if (!candidates.is_none()) {
        if (!available.is_none()) reject("pass either available or candidates, not both");
        visit->offers = Visit::Offers::kCandidates;
        reader.read_candidates(candidates, visit->names, visit->overlays);
    } else if (!available.is_none()) {
        visit->offers = Visit::Offers::kSomeArms;
        visit->names = read_names("available", available);
        if (visit->names.empty())
            reject("available is empty, but at least one arm must be available");
        if (n_slots > 0) require_distinct("available", visit->names);
    }
    if (!visitor.is_none()) visit->visitor = visitor.cast<std::string>();
    if (baseline.is_none()) return visit;
    visit->baseline =
        n_slots > 0 ? read_names("baseline", baseline) : std::vector{read_name(baseline)};
    if (visit->baseline.empty()) reject("baseline is empty; leave it out for a uniform choice");
    require_distinct("baseline", visit->baseline);
    visit->baseline.resize(std::min<std::size_t>(visit->baseline.size(), visit->n_slots));
    return visit;
}

// Its id and its JSON, or None if it has no features.
py::object read_description(Reader& reader, py::handle features) {
    const DescriptionPointer description = reader.read_description(features);
    if (!description) return py::none();
    return py::make_tuple(description->id, *description->json);
}

}  // namespace

void bind_visits(py::module_& module) {
    const py::class_<Visit> visit(module, "Visit");
    py::class_<Reader>(module, "Reader")
        .def(py::init([](const NamedEngine& named) { return Reader(named.named.hasher()); }))
        .def("visit", read_visit)
        .def("description", read_description);
}

NEURALBANDIT_END
