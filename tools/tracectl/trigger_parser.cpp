#include "tracectl/trigger_parser.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include <fmt/format.h>

#include "base/units.h"
#include "control/attribute_values.h"
#include "control/log_levels.h"
#include "tracectl/probe_location.h"
#include "tracectl/relay_options.h"
#include "tracectl/session_command.h"

namespace weft::tracectl {

const char kTriggerHelp[] = R"(Conditions:
  event-rule-matches RULE [--capture FIELD]...
  call-longer-than TIME RULE [--capture FIELD]...
  process-crashed [--name PROGRAM]
  channel-buffer-usage-ge, channel-buffer-usage-le
      --session S --channel C [--domain user|kernel] --threshold-size SIZE|--threshold-ratio 0.8
  session-consumed-size-ge --session S --threshold-size SIZE
  session-rotation-starts, session-rotation-finishes --session S
RULE:
  [--type user] [--name GLOB] [--exclude-name GLOB]... [--log-level LEVEL[..]] [--filter EXPR]
  --type kernel:uprobe --location SPEC [--event-name NAME] [--filter EXPR]
  --type syscall[:entry|:exit] [--name GLOB] [--filter EXPR]
Actions, each with [--rate-policy every:N|once-after:N]:
  notify                      for `tracectl watch` and <weft/notify.h>
  start-session S, stop-session S, rotate-session S
  snapshot-session S [--name NAME] [--path DIR|--url URL] [--max-size SIZE]
                              a URL takes the relay's options of `tracectl create`
  run-command 'SHELL LINE'    values come in WEFT_* variables
Example:
  tracectl add-trigger --condition call-longer-than 10ms --name handle --action snapshot-session s)";

namespace {

using control::Action;
using control::Condition;
using control::RuleConfig;

// A --condition or an --action, with the words up to the next.
struct Clause {
  std::string kind;
  std::vector<std::string> plain;
  std::vector<std::pair<std::string, std::string>> options;
  std::string repeated;  // An option that takes one value, and was given more.

  std::vector<std::string> TakeAll(std::string_view name, std::string_view other = "") {
    std::vector<std::string> values;
    std::erase_if(options, [&](const auto& option) {
      if (option.first != name && option.first != other) return false;
      values.push_back(option.second);
      return true;
    });
    return values;
  }

  // Empty if there is none.
  std::string Take(std::string_view name, std::string_view other = "") {
    const std::vector<std::string> values = TakeAll(name, other);
    if (values.size() > 1) repeated = name;
    return values.empty() ? "" : values.back();
  }

  // An option that can also be given as a plain word.
  Result<std::string> Require(std::string_view name, std::string_view other,
                              std::string_view what) {
    std::string value = Take(name, other);
    if (value.empty() && !plain.empty()) {
      value = plain.front();
      plain.erase(plain.begin());
    }
    if (value.empty()) return Fail("{} needs {}", kind, what);
    return value;
  }

  Result<> Finish() const {
    if (!repeated.empty()) {
      return Fail("{} takes one {}{}", kind, repeated,
                  repeated == "--name" ? "; the trigger's own name goes before --condition" : "");
    }
    if (!options.empty()) return Fail("{} has no option {}", kind, options.front().first);
    if (!plain.empty()) return Fail("{} does not take '{}'", kind, plain.front());
    return {};
  }
};

template <typename Kind, size_t Count>
Result<Kind> KindOf(const std::string& name, const std::string_view (&names)[Count]) {
  const auto* found = std::ranges::find(names, name);
  if (found == std::end(names)) return Fail("'{}' is not one of {}", name, fmt::join(names, ", "));
  return static_cast<Kind>(found - names);
}

Result<> ParseRuleType(Clause& clause, Condition& condition) {
  RuleConfig& config = condition.rule;
  std::string type = clause.Take("--type", "-t");
  if (type.empty()) type = clause.Take("--domain", "-d");
  if (type.empty() || type == "user" || type == "user:tracepoint") return {};
  condition.domain = control::Domain::kKernel;
  if (type.starts_with("kernel:")) type.erase(0, 7);
  if (type == "uprobe") {
    config.kind = RuleConfig::Kind::kUserspaceProbe;
    config.location = AbsoluteProbeLocation(clause.Take("--location", "-L"));
    if (config.location.empty()) return Fail("--type kernel:uprobe needs --location");
    const std::string name = clause.Take("--event-name", "-E");
    config.rule.pattern =
        !name.empty()
            ? name
            : DefaultProbePattern(config.location, condition.kind == Condition::Kind::kSlowCall);
    return {};
  }
  config.kind = RuleConfig::Kind::kSyscall;
  if (type == "syscall:entry" || type == "syscall:exit") config.location = type.substr(8);
  if (type == "syscall" || type == "syscall:entry+exit" || !config.location.empty()) return {};
  return Fail("Weft has no events of the type {}; it has user, kernel:uprobe and syscall", type);
}

Result<> ParseRule(Clause& clause, Condition& condition) {
  EventRule& rule = condition.rule.rule;
  WEFT_TRY(ParseRuleType(clause, condition));
  if (const std::string name = clause.Take("--name", "-n"); !name.empty()) rule.pattern = name;
  rule.exclusions = clause.TakeAll("--exclude-name", "-x");
  rule.filter = clause.Take("--filter", "-f");
  condition.captures = clause.TakeAll("--capture");
  std::string level = clause.Take("--log-level", "-l");
  if (level.empty() || level == "..") return {};
  rule.is_exact_level = !level.ends_with("..");
  if (!rule.is_exact_level) level.resize(level.size() - 2);
  WEFT_TRY_VALUE(number, control::ParseLogLevel(level));
  rule.log_level = number;
  return {};
}

Result<> ParseSlowCall(Clause& clause, Condition& condition) {
  WEFT_TRY_VALUE(text, clause.Require("--duration", "", "a time, as in 10ms"));
  WEFT_TRY_VALUE(duration, ParseDuration(text));
  condition.duration = duration;
  std::string& pattern = condition.rule.rule.pattern;
  pattern.clear();
  WEFT_TRY(ParseRule(clause, condition));
  // A plain name would be taken for that of one event, which has no return.
  if (condition.rule.kind == RuleConfig::Kind::kUserspaceProbe &&
      pattern.find_first_of("*:") == std::string::npos)
    pattern.insert(0, "*:");
  if (pattern.empty()) {
    WEFT_TRY_VALUE(function, clause.Require("--function", "", "a function, as in --name handle"));
    pattern = function;
  }
  for (const std::string_view suffix : {":entry", ":return"}) {
    if (pattern.ends_with(suffix)) pattern.resize(pattern.size() - suffix.size());
  }
  return {};
}

Result<> ParseThreshold(Clause& clause, Condition& condition) {
  const bool is_usage = condition.kind != Condition::Kind::kConsumedSize;
  if (is_usage) {
    WEFT_TRY_VALUE(channel, clause.Require("--channel", "-c", "--channel"));
    condition.channel = channel;
    const std::string domain = clause.Take("--domain", "-d");
    if (domain == "kernel") condition.domain = control::Domain::kKernel;
    if (!domain.empty() && domain != "kernel" && domain != "user")
      return Fail("--domain is user or kernel");
  }
  if (const std::string ratio = is_usage ? clause.Take("--threshold-ratio", "-r") : "";
      !ratio.empty()) {
    double value = -1;
    const char* end = std::from_chars(ratio.data(), ratio.data() + ratio.size(), value).ptr;
    if (*end == '%') value /= 100;
    if (!(value >= 0 && value <= 1) || (*end != '\0' && std::string_view(end) != "%"))
      return Fail("'{}' is not a ratio from 0 to 1", ratio);
    condition.ratio = value;
    return {};
  }
  WEFT_TRY_VALUE(text, clause.Require("--threshold-size", "-t",
                                      is_usage ? "--threshold-size or --threshold-ratio"
                                               : "--threshold-size"));
  WEFT_TRY_VALUE(size, ParseSize(text));
  condition.size = size;
  return {};
}

Result<Condition> ParseCondition(Clause& clause) {
  using Kind = Condition::Kind;
  WEFT_TRY_VALUE(kind, KindOf<Kind>(clause.kind, Condition::kNames));
  Condition condition{kind};
  if (kind == Kind::kEventMatches) {
    WEFT_TRY(ParseRule(clause, condition));
  } else if (kind == Kind::kSlowCall) {
    WEFT_TRY(ParseSlowCall(clause, condition));
  } else if (kind == Kind::kCrash) {
    if (const std::string name = clause.Take("--name", "-n"); !name.empty())
      condition.rule.rule.pattern = name;
  } else {
    WEFT_TRY_VALUE(session, clause.Require("--session", "-s", "--session"));
    condition.session = session;
    if (kind <= Kind::kConsumedSize) WEFT_TRY(ParseThreshold(clause, condition));
  }
  WEFT_TRY(clause.Finish());
  return condition;
}

Result<> ParseRatePolicy(const std::string& policy, Action& action) {
  action.is_once = policy.starts_with("once-after:");
  const char* end = policy.data() + policy.size();
  const auto parsed = std::from_chars(policy.data() + (policy.find(':') + 1), end, action.rate);
  if ((!action.is_once && !policy.starts_with("every:")) || parsed.ec != std::errc() ||
      parsed.ptr != end || action.rate == 0)
    return Fail("'{}' is not a rate policy; write every:N or once-after:N, from 1", policy);
  return {};
}

Result<> ParseSnapshot(Clause& clause, control::SnapshotOutput& output) {
  output.name = clause.Take("--name", "-n");
  if (const std::string text = clause.Take("--max-size", "-m"); !text.empty()) {
    WEFT_TRY_VALUE(size, ParseSize(text));
    output.max_size = size;
  }
  DestinationOptions where{clause.Take("--path", "--url")};
  where.relay.control_url = clause.Take("--ctrl-url");
  where.relay.data_url = clause.Take("--data-url");
  for (const Option& option : RelayOptions(where.relay)) {
    for (const std::string& value : clause.TakeAll(option.names)) WEFT_TRY(option.take(value));
  }
  WEFT_TRY_VALUE(destination, where.Parse());
  output.destination = destination;
  return {};
}

Result<Action> ParseAction(Clause& clause) {
  using Kind = Action::Kind;
  if (clause.kind == "incr-map-value")
    return Fail("Weft has no maps for incr-map-value; `tracectl top` counts events");
  WEFT_TRY_VALUE(kind, KindOf<Kind>(clause.kind, Action::kNames));
  Action action{kind};
  if (const std::string policy = clause.Take("--rate-policy"); !policy.empty())
    WEFT_TRY(ParseRatePolicy(policy, action));
  if (kind == Kind::kCommand) {
    WEFT_TRY_VALUE(command, clause.Require("--command", "", "a line for the shell, in quotes"));
    std::error_code ignored;
    action.command = command;
    action.folder = std::filesystem::current_path(ignored);
  } else if (kind != Kind::kNotify) {
    WEFT_TRY_VALUE(session, clause.Require("--session", "-s", "a session's name"));
    action.session = session;
  }
  if (kind == Kind::kSnapshot) WEFT_TRY(ParseSnapshot(clause, action.snapshot));
  WEFT_TRY(clause.Finish());
  return action;
}

// All options but two take a value: --name=x, --name x, -nx or -n x.
Result<std::pair<std::string, std::string>> TakeOption(std::span<const std::string> words,
                                                       size_t& i) {
  const std::string& word = words[i];
  if (word == "--tls" || word == "--compress") return std::pair(word, std::string());
  const bool is_long = word.starts_with("--");
  const size_t end = is_long ? word.find('=') : 2;
  if (end < word.size())
    return std::pair(word.substr(0, end), word.substr(end + (is_long ? 1 : 0)));
  if (++i == words.size()) return Fail("{} needs a value", word);
  return std::pair(word, words[i]);
}

}  // namespace

Result<control::TriggerConfig> ParseTrigger(std::span<const std::string> words) {
  Clause own{"add-trigger"};
  std::vector<Clause> conditions;
  std::vector<Clause> actions;
  Clause* current = &own;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i].size() < 2 || !words[i].starts_with('-')) {
      current->plain.push_back(words[i]);
      continue;
    }
    WEFT_TRY_VALUE(option, TakeOption(words, i));
    const std::string& name = option.first;
    if (name == "--condition" || name == "--action") {
      current = &(name == "--action" ? actions : conditions).emplace_back(Clause{option.second});
      continue;
    }
    // A name that its clause has no use for is the trigger's.
    const bool takes_name =
        current->kind == "snapshot-session" || current->kind.starts_with("event-") ||
        current->kind.starts_with("call-") || current->kind.starts_with("process-");
    const bool is_own = name == "--owner-uid" || (name == "--name" && !takes_name);
    (is_own ? own : *current).options.push_back(option);
  }

  control::TriggerConfig config{own.Take("--name")};
  if (const std::string owner = own.Take("--owner-uid");
      !owner.empty() && control::ParseAttribute("uid", owner).value_or(-1) != geteuid())
    return Fail("--owner-uid must be your own: each user's triggers are in that user's daemon");
  WEFT_TRY(own.Finish());
  if (conditions.size() != 1 || actions.empty())
    return Fail("give one --condition and at least one --action; see tracectl add-trigger --help");
  WEFT_TRY_VALUE(condition, ParseCondition(conditions[0]));
  config.condition = condition;
  for (Clause& clause : actions) {
    WEFT_TRY_VALUE(action, ParseAction(clause));
    config.actions.push_back(action);
  }
  return config;
}

}  // namespace weft::tracectl
