#include "tracectl/commands.h"

#include "tracectl/reading_command.h"
#include "tracectl/session_command.h"
#include "tracectl/stm_commands.h"

namespace weft::tracectl {

std::vector<std::unique_ptr<Command>> AllCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(MakeRecordCommand());
  commands.push_back(MakeTopCommand());
  commands.push_back(MakePrintCommand());
  commands.push_back(MakeTreeCommand());
  commands.push_back(MakeReportCommand());
  commands.push_back(MakeSlowestCommand());
  commands.push_back(MakeInfoCommand());
  commands.push_back(MakeExportCommand());
  commands.push_back(MakeLoadFleetCommand());
  commands.push_back(MakeListCommand());
  commands.push_back(MakeRepairCommand());
  commands.push_back(MakeDoctorCommand());
  commands.push_back(MakeCreateCommand());
  AddEventCommands(commands);
  AddChannelCommands(commands);
  AddTrackCommands(commands);
  AddLifecycleCommands(commands);
  commands.push_back(MakeStatusCommand());
  commands.push_back(MakeViewCommand());
  commands.push_back(MakeSnapshotCommand());
  AddRotationCommands(commands);
  AddSaveCommands(commands);
  AddTriggerCommands(commands);
  commands.push_back(MakeWatchCommand());
  AddStmCommands(commands);
  return commands;
}

}  // namespace weft::tracectl
