#include "tracectl/command.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/units.h"

namespace weft::tracectl {
namespace {

Result<uint64_t> ParseNumber(std::string_view text) {
  uint64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size()) {
    return Fail("'{}' is not a whole number", text);
  }
  return number;
}

auto StoreParsed(Result<uint64_t> (*parse)(std::string_view), std::optional<uint64_t>& out) {
  return [parse, &out](const std::string& text) -> Result<> {
    WEFT_TRY_VALUE(value, parse(text));
    out = value;
    return {};
  };
}

}  // namespace

Option FlagOption(std::string names, std::string help, bool& out) {
  return {std::move(names), "", std::move(help), false,
          [&out](const std::string& text) -> Result<> {
            if (!text.empty()) return Fail("it takes no value");
            out = true;
            return {};
          }};
}

Option TextOption(std::string names, std::string value_name, std::string help, std::string& out) {
  return {std::move(names), std::move(value_name), std::move(help), false,
          [&out](const std::string& text) -> Result<> {
            out = text;
            return {};
          }};
}

Option ListOption(std::string names, std::string value_name, std::string help,
                  std::vector<std::string>& out) {
  return {std::move(names), std::move(value_name), std::move(help), true,
          [&out](const std::string& text) -> Result<> {
            out.push_back(text);
            return {};
          }};
}

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char c : text) {
    std::string& item = items.back();
    const bool is_operator = item.ends_with("operator") || item.ends_with("operator<");
    if ((c == '<' && !is_operator) || c == '(') ++depth;
    if ((c == '>' || c == ')') && depth > 0) --depth;
    if (c == ',' && depth == 0 && !item.ends_with("operator")) {
      items.emplace_back();
    } else if (c != ' ' || !item.empty()) {
      item += c;
    }
  }
  for (std::string& item : items) item.erase(item.find_last_not_of(" \r") + 1);
  std::erase(items, "");
  return items;
}

Option PatternsOption(std::string names, std::string help, std::vector<std::string>& out) {
  return {std::move(names), "GLOB", std::move(help), true,
          [&out](const std::string& text) -> Result<> {
            const std::vector<std::string> patterns = SplitList(text);
            if (patterns.empty()) return Fail("'{}' names no event", text);
            out.insert(out.end(), patterns.begin(), patterns.end());
            return {};
          }};
}

Option NumberOption(std::string names, std::string value_name, std::string help,
                    std::optional<uint64_t>& out) {
  return {std::move(names), std::move(value_name), std::move(help), false,
          StoreParsed(ParseNumber, out)};
}

Option SizeOption(std::string names, std::string help, std::optional<uint64_t>& out) {
  return {std::move(names), "SIZE", std::move(help), false, StoreParsed(ParseSize, out)};
}

Option DurationOption(std::string names, std::string help, std::optional<uint64_t>& out) {
  return {std::move(names), "TIME", std::move(help), false, StoreParsed(ParseDuration, out)};
}

Option ChoiceOption(std::string names, std::vector<std::string> choices, std::string help,
                    std::string& out) {
  std::string value_name = fmt::format("{}", fmt::join(choices, "|"));
  return {std::move(names), std::move(value_name), std::move(help), false,
          [choices = std::move(choices), &out](const std::string& text) -> Result<> {
            if (std::ranges::find(choices, text) == choices.end()) {
              return Fail("'{}' is not one of {}", text, fmt::join(choices, ", "));
            }
            out = text;
            return {};
          }};
}

Option IgnoredOption(std::string names, std::string value_name) {
  return {std::move(names), std::move(value_name), "Accepted as in LTTng, and has no effect", true,
          [](const std::string&) { return Result<>(); }};
}

Option RefusedOption(std::string names, std::string value_name, std::string why) {
  std::string help = "Refused: " + why;
  return {std::move(names), std::move(value_name), std::move(help), true,
          [why = std::move(why)](const std::string&) -> Result<> { return Fail("{}", why); }};
}

std::vector<Option> GeneralOptions::Options() {
  return {
      FlagOption("-q,--quiet", "Session commands print only errors", quiet),
      FlagOption("--json", "The same as after the command's name", json),
      FlagOption("-n,--no-sessiond", "Never start weft-consumerd", starts_no_daemon),
      TextOption("--sessiond-path", "PATH", "The weft-consumerd to start", daemon_path),
      TextOption("--relayd-path", "PATH", "The weft-relayd to start", relay_path),
      IgnoredOption("-v,--verbose", ""),
      RefusedOption("-g,--group", "GROUP", "there is no tracing group; each user has a daemon"),
      RefusedOption("-m,--mi", "xml", "there is no XML output; use --json"),
  };
}

GeneralOptions& General() {
  static GeneralOptions options;
  return options;
}

void PrintMessage(std::string_view message) {
  std::fprintf(stderr, "weft: %s\n", Printable(message).c_str());
}

}  // namespace weft::tracectl
