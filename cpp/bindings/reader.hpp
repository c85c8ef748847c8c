// From what users pass to the core's names, features and descriptions. This needs the GIL but no
// lock, so that bad input holds up nobody.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bindings/dict_walker.hpp"
#include "bindings/fingerprint.hpp"
#include "neuralbandit/named/description.hpp"
#include "neuralbandit/named/feature_columns.hpp"
#include "neuralbandit/named/names.hpp"
#include "neuralbandit/named/recent.hpp"

namespace neuralbandit {

Name read_name(py::handle name);
// None for a nameless candidate's.
py::object name_object(const Name& name);
// At most kMaxArms. `what` is the argument, for messages.
std::vector<Name> read_names(const char* what, py::handle names);
// A visitor, a part or an id, from a row of a column. Empty if it is missing.
std::string read_label(py::handle cell, std::size_t row, std::string_view column);

// `parts` is from _data.encoding.Columns.for_core(), and must outlive the result.
FeatureColumns view_columns(const py::tuple& parts, const FeatureHasher& hasher);

class Reader {
public:
    explicit Reader(const FeatureHasher& hasher);

    // `is_limited` is as for a DictWalker.
    void read_context(py::handle context, Parsed& parsed, bool is_limited = true) const;
    // Null for None, and for an empty dict. An error names the arm, if `name` is not empty.
    DescriptionPointer read_description(py::handle features, const Name& name = {});
    // A dict of names and their features, or a list of features, whose names are left empty.
    void read_candidates(py::handle candidates, std::vector<Name>& names,
                         std::vector<DescriptionPointer>& descriptions);

private:
    struct Known {
        std::int64_t id;   // a hash of the text
        std::string text;  // its fingerprint, or failing that its JSON
        DescriptionPointer description;

        std::size_t bytes() const { return text.size() + description->bytes(); }
    };

    DescriptionPointer find(std::string_view text);

    FeatureHasher hasher_;
    Fingerprint fingerprint_;
    // One that comes again is the same object, so the work that was done on it is reused.
    Recent<Known> descriptions_;
};

}  // namespace neuralbandit
