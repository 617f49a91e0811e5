#include "tracectl/commands.h"

namespace weft::tracectl {

std::vector<std::unique_ptr<Command>> AllCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  return commands;
}

}  // namespace weft::tracectl
