#include "tracectl/describe.h"

#include "schema/value_json.h"
#include "tracectl/commands.h"

namespace weft::tracectl {
namespace {

std::string Quoted(std::string_view text) {
  std::string out;
  AppendJsonString(out, text);
  return out;
}

std::string Describe(const std::vector<Option>& options) {
  std::string out;
  for (const Option& option : options) {
    out += fmt::format(R"({}{{"names":{},"value":{},"help":{},"repeatable":{},"optional":{}}})",
                       out.empty() ? "" : ",", Quoted(option.names), Quoted(option.value_name),
                       Quoted(option.help), option.repeatable, option.value_is_optional);
  }
  return out;
}

}  // namespace

std::string DescribeCommands(const std::string& summary) {
  std::string commands;
  for (const auto& command : AllCommands()) {
    const bool runs_command = command->TrailingWords() != nullptr && !command->ParsesItsOwnWords();
    commands += fmt::format(
        R"({}{{"name":{},"summary":{},"details":{},"runs_command":{},"options":[{}]}})",
        commands.empty() ? "" : ",", Quoted(command->name()), Quoted(command->summary()),
        Quoted(command->Details()), runs_command, Describe(command->Options()));
  }
  return fmt::format(R"({{"name":"tracectl","summary":{},"options":[{}],"commands":[{}]}})",
                     Quoted(summary), Describe(General().Options()), commands);
}

}  // namespace weft::tracectl
