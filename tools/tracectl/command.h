// Commands describe their options as data, so that only main.cpp includes CLI11.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace weft::tracectl {

struct Option {
  std::string names;       // "-o,--output", or a bare word for a positional argument.
  std::string value_name;  // "DIR". Empty for a flag.
  std::string help;
  bool repeatable = false;
  std::function<Result<>(const std::string&)> take;  // Called for each value, or once for a flag.
  bool value_is_optional = false;                    // Without one, `take` gets the empty string.
};

Option FlagOption(std::string names, std::string help, bool& out);
Option TextOption(std::string names, std::string value_name, std::string help, std::string& out);
Option ListOption(std::string names, std::string value_name, std::string help,
                  std::vector<std::string>& out);
// "a,b<c,d>" is a and b<c,d>.
std::vector<std::string> SplitList(std::string_view text);
// Repeatable, and split at commas.
Option PatternsOption(std::string names, std::string help, std::vector<std::string>& out);
Option NumberOption(std::string names, std::string value_name, std::string help,
                    std::optional<uint64_t>& out);
Option SizeOption(std::string names, std::string help, std::optional<uint64_t>& out);
Option DurationOption(std::string names, std::string help, std::optional<uint64_t>& out);
Option ChoiceOption(std::string names, std::vector<std::string> choices, std::string help,
                    std::string& out);

// One that is accepted for the sake of LTTng's scripts, and changes nothing.
Option IgnoredOption(std::string names, std::string value_name);
// One of LTTng's that cannot be honoured.
Option RefusedOption(std::string names, std::string value_name, std::string why);

// What may come before the command's name.
struct GeneralOptions {
  bool quiet = false;
  bool json = false;
  bool starts_no_daemon = false;
  std::string daemon_path = "weft-consumerd";
  std::string relay_path = "weft-relayd";

  std::vector<Option> Options();
};
GeneralOptions& General();

class Command {
 public:
  Command(std::string name, std::string summary)
      : name_(std::move(name)), summary_(std::move(summary)) {}
  virtual ~Command() = default;

  virtual std::vector<Option> Options() = 0;
  // Where a command that runs another takes that one's words: all from the first that is no option.
  virtual std::vector<std::string>* TrailingWords() { return nullptr; }
  // If so, Options only describes them, and all its words go to TrailingWords.
  virtual bool ParsesItsOwnWords() const { return false; }
  // Follows the options in its help.
  virtual std::string Details() const { return ""; }
  // The exit status for an option that it does not have.
  virtual int UnknownOptionStatus() const { return 1; }
  // Returns the exit status. An error is printed, and exits with 1.
  virtual Result<int> Run() = 0;

  const std::string& name() const { return name_; }
  const std::string& summary() const { return summary_; }

 private:
  std::string name_;
  std::string summary_;
};

// Prints "weft: <message>" on standard error, with anything that a terminal would obey escaped.
void PrintMessage(std::string_view message);

}  // namespace weft::tracectl
