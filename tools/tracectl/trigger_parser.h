// add-trigger's words. An option belongs to the --condition or --action before it, so one name can
// mean several things, and no general parser serves.
#pragma once

#include <span>

#include "base/result.h"
#include "control/trigger_config.h"

namespace weft::tracectl {

Result<control::TriggerConfig> ParseTrigger(std::span<const std::string> words);

extern const char kTriggerHelp[];

}  // namespace weft::tracectl
