// One event of VW's dsjson format, once a JSON library has parsed it.
#pragma once

#include "neuralbandit/vw/log_builder.hpp"

NEURALBANDIT_BEGIN
namespace vw {

// A view of a parsed value. True and false are the numbers 1 and 0.
struct Json {
    enum class Kind : std::uint8_t { null, number, text, array, object };

    Kind kind = Kind::null;
    std::string_view key;  // if it is a member of an object
    double number = 0;
    std::string_view text;
    std::vector<Json> children;
};

void read_event(const Json& event, std::int64_t line, LogBuilder& builder);

}  // namespace vw
NEURALBANDIT_END
