// The commands of the STM, and what they share.
#pragma once

#include "consumer/state.h"
#include "tracectl/command.h"

namespace weft::tracectl {

// `others`, and then the options that say how the hardware is set up.
std::vector<Option> ChoiceOptions(stm::Choice& choice, std::vector<Option> others);

// The user's, with its folder made.
Result<stm::State> PrepareStmState();
// Adds a saved schema, or that of a program or library.
Result<> AddSchema(const std::string& path, stm::Notes& notes);

std::unique_ptr<Command> MakeUseHardwareCommand();
std::unique_ptr<Command> MakeStmDrainCommand();
std::unique_ptr<Command> MakeStmConvertCommand();
std::unique_ptr<Command> MakeStmSchemaCommand();
std::unique_ptr<Command> MakeStmSelftestCommand();
void AddStmCommands(std::vector<std::unique_ptr<Command>>& commands);

}  // namespace weft::tracectl
