// One event of VW's dsjson format.
#pragma once

#include "neuralbandit/base/json_parser.hpp"
#include "neuralbandit/vw/log_builder.hpp"

namespace neuralbandit::vw {

void read_event(const JsonValue& json, std::int64_t line, LogBuilder& builder);

}  // namespace neuralbandit::vw
