#pragma once

#include <memory>

#include "tracectl/command.h"

namespace weft::tracectl {

std::unique_ptr<Command> MakeExportCommand();

}  // namespace weft::tracectl
