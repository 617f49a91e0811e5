#include <algorithm>
#include <exception>

#include <CLI/CLI.hpp>

#include "base/units.h"
#include "tracectl/commands.h"
#include "tracectl/describe.h"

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
  if (option.value_is_optional) bound->expected(0, 1);
  if (option.repeatable) bound->take_all();
  if (option.repeatable && !option.names.starts_with('-')) bound->expected(-1)->allow_extra_args();
}

// The index of the first word, from `start`, that is neither an option of `app` nor its value.
size_t SkipOptions(const CLI::App& app, const std::vector<std::string>& words, size_t start) {
  while (start < words.size() && words[start].starts_with('-') && words[start] != "--") {
    const CLI::Option* option = app.get_option_no_throw(words[start]);
    start += option != nullptr && option->get_items_expected_min() > 0 ? 2 : 1;
  }
  return std::min(start, words.size());
}

// LTTng takes `--live 1000` for `--live=1000`, though any other word after it is a session's name.
void JoinLiveTimer(Command& command, const CLI::App& app, size_t start,
                   std::vector<std::string>& words) {
  if (app.get_option_no_throw("--live") == nullptr) return;
  const size_t end =
      command.TrailingWords() != nullptr ? SkipOptions(app, words, start) : words.size();
  for (size_t i = start; i < end && i + 1 < words.size(); ++i) {
    const std::string& next = words[i + 1];
    if (words[i] != "--live" || !(ParseDuration(next) || ParseDuration(next + "us"))) continue;
    words[i] += "=" + next;
    words.erase(words.begin() + i + 1);
    return;
  }
}

// Moves the words that `command` reads by itself out of `words`, so that they are never read as
// options here.
void SplitOffTrailingWords(Command& command, const CLI::App& app, size_t start,
                           std::vector<std::string>& words) {
  const bool wants_help = std::any_of(words.begin() + start, words.end(), [](const auto& word) {
    return word == "-h" || word == "--help";
  });
  const size_t i = command.ParsesItsOwnWords() ? start : SkipOptions(app, words, start);
  if (command.TrailingWords() == nullptr || i == words.size()) return;
  command.TrailingWords()->assign(words.begin() + i + (words[i] == "--" ? 1 : 0), words.end());
  words.resize(i);
  if (command.ParsesItsOwnWords() && wants_help) words.emplace_back("--help");
}

int Main(std::vector<std::string> words) {
  CLI::App app("Records and reads traces of C and C++ programs.", "tracectl");
  if (words == std::vector<std::string>{"--describe-commands"}) {
    return std::puts(DescribeCommands(app.get_description()).c_str()) < 0 ? kCommandError : 0;
  }
  app.set_version_flag("-V,--version", "tracectl (Weft) " WEFT_VERSION);
  app.require_subcommand(1);
  for (const Option& option : General().Options()) Bind(app, option);
  if (words.empty()) words = {"help"};
  const size_t place = SkipOptions(app, words, 0);
  if (place < words.size() && words[place] == "help") {
    words.erase(words.begin() + place);
    words.emplace_back("--help");
  }
  if (place < words.size() && words[place] == "version") words = {"--version"};
  const std::vector<std::unique_ptr<Command>> commands = AllCommands();
  // A name may have two words, as `stm drain` does.
  if (place + 1 < words.size() &&
      std::ranges::count(commands, words[place] + " " + words[place + 1], &Command::name) != 0) {
    words[place] += " " + words[place + 1];
    words.erase(words.begin() + place + 1);
  }
  const std::string name = place < words.size() ? words[place] : "-";
  if (const auto json =
          std::find(words.begin(), words.begin() + std::min(place, words.size()), "--json");
      !name.starts_with('-') && json != words.begin() + place) {
    words.insert(words.begin() + place + 1, "--json");
  }

  Command* chosen = nullptr;
  for (const auto& command : commands) {
    CLI::App* parser = app.add_subcommand("", command->summary())->name(command->name());
    if (command->name() != name) continue;
    chosen = command.get();
    parser->footer(command->Details());
    for (const Option& option : command->Options()) Bind(*parser, option);
    JoinLiveTimer(*command, *parser, place + 1, words);
    SplitOffTrailingWords(*command, *parser, place + 1, words);
  }
  if (chosen == nullptr && !name.starts_with('-')) {
    PrintMessage(fmt::format("there is no command '{}'; see tracectl --help", name));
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
    const bool is_unknown =
        chosen != nullptr && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
    return is_unknown ? chosen->UnknownOptionStatus() : kCommandError;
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
