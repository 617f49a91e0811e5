#include "tracectl/session_text.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/terminal_text.h"
#include "base/units.h"
#include "control/log_levels.h"

namespace weft::tracectl {
namespace {

using control::Condition;
using control::Domain;

template <typename... Args>
void Line(std::string& out, int indent, fmt::format_string<Args...> format, Args&&... args) {
  out.append(indent, ' ');
  AppendPrintable(out, fmt::format(format, std::forward<Args>(args)...));
  out += '\n';
}

const char* StateWord(bool enabled) { return enabled ? "enabled" : "disabled"; }

std::string TextOf(const control::RuleConfig& config) {
  const EventRule& rule = config.rule;
  std::string text = rule.pattern;
  if (config.kind == control::RuleConfig::Kind::kSyscall) text += " (system call)";
  if (!config.location.empty()) text += " at " + config.location;
  if (rule.log_level)
    text += fmt::format(" (loglevel {} {})",
                        rule.is_exact_level ? "==" : "<=", control::LogLevelName(*rule.log_level));
  if (!rule.exclusions.empty())
    text += fmt::format(" [exclusions: {}]", fmt::join(rule.exclusions, ", "));
  if (!rule.filter.empty()) text += fmt::format(" [filter: '{}']", rule.filter);
  return text;
}

void AddChannel(std::string& out, const control::ChannelConfig& channel,
                const control::ChannelState& state) {
  Line(out, 0, "- {}: [{}]", channel.name, StateWord(channel.enabled));
  Line(out, 4, "Event-loss mode:  {}", channel.overwrite.value_or(false) ? "overwrite" : "discard");
  if (channel.blocking_timeout != 0)
    Line(out, 4, "Blocking timeout: {}", FormatDuration(channel.blocking_timeout));
  if (channel.sub_buffer_size != 0)
    Line(out, 4, "Sub-buffer size:  {} bytes", channel.sub_buffer_size);
  if (channel.sub_buffer_count != 0) Line(out, 4, "Sub-buffer count: {}", channel.sub_buffer_count);
  if (channel.switch_timer != 0)
    Line(out, 4, "Switch timer:     {}", FormatDuration(channel.switch_timer));
  if (channel.read_timer != 0)
    Line(out, 4, "Read timer:       {}", FormatDuration(channel.read_timer));
  if (channel.file_size != 0) Line(out, 4, "Trace file size:  {} bytes", channel.file_size);
  if (channel.file_count != 0) Line(out, 4, "Trace file count: {} per stream", channel.file_count);
  if (channel.deref != "default") Line(out, 4, "Pointers:         {}", channel.deref);
  if (!channel.contexts.empty())
    Line(out, 4, "Contexts:         {}", fmt::join(channel.contexts, ", "));
  Line(out, 4, "Processes:        {}", state.processes);
  Line(out, 4, "Recorded events:  {}", state.events);
  Line(out, 4, "Discarded events: {}", state.lost);
  Line(out, 4, "Recording event rules:");
  for (const control::RuleConfig& rule : channel.rules)
    Line(out, 6, "{} [{}]", TextOf(rule), StateWord(rule.enabled));
  if (channel.rules.empty()) Line(out, 6, "None");
}

std::string TextOf(const Condition& condition) {
  using Kind = Condition::Kind;
  const std::string name(condition.name());
  if (condition.kind == Kind::kSlowCall)
    return fmt::format("{} {}: {}", name, FormatDuration(condition.duration),
                       TextOf(condition.rule));
  if (condition.kind <= Kind::kCrash) return fmt::format("{}: {}", name, TextOf(condition.rule));
  if (condition.kind >= Kind::kRotationStarts)
    return fmt::format("{}: {}", name, condition.session);
  return fmt::format(
      "{} {}: {}{}", name,
      condition.ratio ? fmt::format("{:g}%", *condition.ratio * 100) : FormatSize(condition.size),
      condition.session, condition.channel.empty() ? "" : ", channel " + condition.channel);
}

}  // namespace

std::string SummaryOf(const control::SessionState& session) {
  const control::SessionConfig& config = session.config;
  std::string out;
  Line(out, 0, "{} [{}{}]{}", config.name, config.active ? "active" : "inactive",
       config.is_snapshot ? " snapshot" : "", session.is_current ? " (current)" : "");
  if (!session.location.empty()) Line(out, 4, "Trace output: {}", session.location);
  if (config.snapshot_output) Line(out, 4, "Snapshot output: {}", TextOf(*config.snapshot_output));
  if (config.live_timer != 0)
    Line(out, 4, "Live timer interval: {}", FormatDuration(config.live_timer));
  if (!session.trouble.empty()) Line(out, 4, "Trouble: {}", session.trouble);
  if (session.unstored != 0) Line(out, 4, "Events that the output has lost: {}", session.unstored);
  return out;
}

std::string TextOf(const control::SessionState& session, const std::string& channel,
                   std::optional<Domain> only_domain) {
  const control::SessionConfig& config = session.config;
  std::string out = "Recording session " + SummaryOf(session);
  if (config.rotation_period != 0)
    Line(out, 4, "Rotation: every {}", FormatDuration(config.rotation_period));
  if (config.rotation_size != 0)
    Line(out, 4, "Rotation: every {}", FormatSize(config.rotation_size));
  for (const std::string& notice : session.notices) Line(out, 4, "Notice: {}", notice);
  for (const Domain domain : {Domain::kKernel, Domain::kUser}) {
    std::string part;
    for (const auto& [attribute, tracker] : config.TrackersOf(domain)) {
      if (!tracker.all)
        Line(part, 0, "Tracked {}: {}{}", attribute, fmt::join(tracker.values, ", "),
             tracker.values.empty() ? "none" : "");
    }
    for (size_t i = 0; i < std::min(config.channels.size(), session.channels.size()); ++i) {
      if (config.channels[i].domain == domain &&
          (channel.empty() || config.channels[i].name == channel))
        AddChannel(part, config.channels[i], session.channels[i]);
    }
    if (part.empty() || only_domain.value_or(domain) != domain) continue;
    out += fmt::format("\n=== Domain: {} ===\n{}",
                       domain == Domain::kUser ? "User space" : "Linux kernel", part);
  }
  return out;
}

std::string TextOf(const control::SnapshotOutput& output) {
  return Printable(fmt::format(
      "[{}] {}: {}{}", output.id, output.name, output.destination.Text(),
      output.max_size != 0 ? fmt::format(" (max size: {} bytes)", output.max_size) : ""));
}

std::string TextOf(const control::TriggerState& trigger) {
  const control::TriggerConfig& config = trigger.config;
  std::string out;
  Line(out, 0, "- name: {}", config.name);
  Line(out, 2, "condition: {}", TextOf(config.condition));
  if (!config.condition.captures.empty())
    Line(out, 2, "captures: {}", fmt::join(config.condition.captures, ", "));
  Line(out, 2, "actions:");
  for (const control::Action& action : config.actions) {
    const std::string& object = action.session.empty() ? action.command : action.session;
    Line(out, 4, "{}{}{}", action.name(), object.empty() ? "" : " " + object,
         action.is_once    ? fmt::format(", once after {}", action.rate)
         : action.rate > 1 ? fmt::format(", every {}", action.rate)
                           : "");
  }
  Line(out, 2, "met: {} times", trigger.met);
  for (const std::string& warning : trigger.warnings) Line(out, 2, "warning: {}", warning);
  if (trigger.missed != 0)
    Line(out, 2, "missed: up to {} events could not be looked at", trigger.missed);
  Line(out, 2, "errors: {}",
       trigger.failures == 0
           ? "none"
           : fmt::format("{}; the last: {}", trigger.failures, trigger.last_failure));
  return out;
}

std::string TextOf(const control::ProcessListing& process, bool with_fields) {
  std::string out;
  Line(out, 0, "PID: {} - Name: {}", process.pid, process.name);
  for (const control::ProbeListing& probe : process.probes) {
    Line(out, 6, "{} (loglevel: {})", probe.name, control::LogLevelName(probe.log_level));
    for (const auto& [name, type] : probe.fields) {
      if (with_fields) Line(out, 12, "field: {} ({})", name, type);
    }
  }
  return out;
}

}  // namespace weft::tracectl
