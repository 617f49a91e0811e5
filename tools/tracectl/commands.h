#pragma once

#include <memory>
#include <vector>

#include "tracectl/command.h"

namespace weft::tracectl {

std::unique_ptr<Command> MakeRecordCommand();
std::unique_ptr<Command> MakeTopCommand();
std::unique_ptr<Command> MakeListCommand();
std::unique_ptr<Command> MakeDoctorCommand();
std::unique_ptr<Command> MakeLoadFleetCommand();

// In the order of `tracectl --help`.
std::vector<std::unique_ptr<Command>> AllCommands();

}  // namespace weft::tracectl
