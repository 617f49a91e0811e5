#include <algorithm>
#include <exception>

#include <CLI/CLI.hpp>

#include "tracectl/commands.h"

namespace weft::tracectl {
namespace {

constexpr int kCommandError = 1;
constexpr int kUnknownCommand = 2;  // As in LTTng.

void Bind(CLI::App& app, const Option& option) {
  const auto take = [option](const std::string& text) {
    if (const Result<> taken = option.take(text); !taken) {
      throw CLI::ValidationError(option.names.substr(option.names.rfind(',') + 1),
                                 taken.error().message);
    }
  };
  if (option.value_name.empty()) {
    // A flag can be given a value, as in --tail=100.
    app.add_flag(option.names)->description(option.help)->each([take](const std::string& value) {
      take(value == "true" ? "" : value);
    });
    return;
  }
  CLI::Option* bound = app.add_option(
      option.names,
      [take](const CLI::results_t& values) {
        std::ranges::for_each(values, take);
        return true;
      },
      option.help);
  bound->type_name(option.value_name);
  if (option.repeatable) bound->take_all();
}

// Moves the words of the command to run out of `words`, so that its options are never read as ours.
void SplitOffTrailingWords(const CLI::App& app, std::vector<std::string>& words,
                           std::vector<std::string>& trailing) {
  size_t i = 1;
  while (i < words.size() && words[i].starts_with('-') && words[i] != "--") {
    const CLI::Option* option = app.get_option_no_throw(words[i]);
    i += option != nullptr && option->get_items_expected_min() > 0 ? 2 : 1;
  }
  if (i >= words.size()) return;
  trailing.assign(words.begin() + i + (words[i] == "--" ? 1 : 0), words.end());
  words.resize(i);
}

int Main(std::vector<std::string> words) {
  CLI::App app("Records and reads traces of C and C++ programs.", "tracectl");
  app.set_version_flag("-V,--version", "tracectl (Weft) " WEFT_VERSION);
  app.require_subcommand(1);
  if (words.empty()) words = {"help"};
  if (words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }

  const std::vector<std::unique_ptr<Command>> commands = AllCommands();
  Command* chosen = nullptr;
  for (const auto& command : commands) {
    CLI::App* parser = app.add_subcommand(command->name(), command->summary());
    if (command->name() != words[0]) continue;
    chosen = command.get();
    for (const Option& option : command->Options()) Bind(*parser, option);
    if (auto* trailing = command->TrailingWords()) SplitOffTrailingWords(*parser, words, *trailing);
  }
  if (chosen == nullptr && !words[0].starts_with('-')) {
    PrintMessage(fmt::format("there is no command '{}'; see tracectl --help", words[0]));
    return kUnknownCommand;
  }

  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    PrintMessage(fmt::format("{} (see tracectl {}--help)", error.what(),
                             chosen != nullptr ? chosen->name() + " " : ""));
    return kCommandError;
  }
  if (chosen == nullptr) return kUnknownCommand;

  const Result<int> status = chosen->Run();
  if (!status) PrintMessage(status.error().message);
  return status.value_or(kCommandError);
}

}  // namespace
}  // namespace weft::tracectl

int main(int argc, char** argv) {
  try {
    return weft::tracectl::Main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    weft::tracectl::PrintMessage(error.what());
    return 1;
  }
}
