#include "sessions/editor.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/units.h"
#include "schema/context.h"
#include "sessions/checks.h"

namespace weft::sessions {
namespace {

using control::ChannelConfig;
using control::Domain;
using control::kMaxChannels;
using control::kMaxRules;
using control::kMaxTrackedValues;
using control::RuleConfig;

std::string Describe(const RuleConfig& config) {
  return config.rule.pattern == "*" ? "All events" : "Event " + config.rule.pattern;
}

}  // namespace

Result<> Editor::Warn(std::string text) {
  reply_.status = control::Status::kWarning;
  reply_.warnings.push_back(std::move(text));
  return {};
}

ChannelConfig* Editor::Find(Domain domain, const std::string& name) {
  const auto found = std::ranges::find_if(session_.channels, [&](const ChannelConfig& channel) {
    return channel.domain == domain && channel.name == name;
  });
  return found != session_.channels.end() ? &*found : nullptr;
}

Result<ChannelConfig*> Editor::Add(ChannelConfig channel) {
  if (has_started_) {
    return Fail("{} has been started, so it cannot get a new channel {}; create another session",
                session_.name, channel.name);
  }
  if (session_.channels.size() >= kMaxChannels)
    return Fail("a session has at most {} channels", kMaxChannels);
  WEFT_TRY(CheckChannel(channel, session_, domains_, reply_.warnings));
  return &session_.channels.emplace_back(std::move(channel));
}

Result<ChannelConfig*> Editor::Choose(Domain domain, const std::string& name, bool may_create) {
  const std::string& wanted = name.empty() ? control::kDefaultChannel : name;
  std::vector<std::string> names;
  for (const ChannelConfig& channel : session_.channels) {
    if (channel.domain == domain) names.push_back(channel.name);
  }
  // LTTng insists on the name even where there is no other.
  if (name.empty() && names.size() == 1) return Find(domain, names[0]);
  if (name.empty() && !names.empty())
    return Fail("{} has several channels; name one with -c: {}", session_.name,
                fmt::join(names, ", "));
  if (ChannelConfig* channel = Find(domain, wanted)) return channel;
  if (!may_create) return Fail("{} has no channel {}", session_.name, wanted);
  return Add({.name = wanted, .domain = domain});
}

Result<> Editor::operator()(const control::EnableChannel& order) {
  const std::string& name = order.config.name;
  ChannelConfig* channel = Find(order.config.domain, name);
  if (channel != nullptr && channel->enabled)
    return Warn(
        fmt::format("{} has a channel {} already, which stays as it is", session_.name, name));
  if (channel != nullptr) channel->enabled = true;
  if (channel == nullptr) WEFT_TRY(Add(order.config));
  reply_.message = fmt::format("Channel {} enabled for session {}", name, session_.name);
  return {};
}

Result<> Editor::operator()(const control::DisableChannel& order) {
  ChannelConfig* channel = Find(order.domain, order.name);
  if (channel == nullptr)
    return Warn(fmt::format("{} has no channel {}", session_.name, order.name));
  channel->enabled = false;
  reply_.message = fmt::format("Channel {} disabled for session {}", order.name, session_.name);
  return {};
}

Result<> Editor::operator()(const control::EnableEvent& order) {
  WEFT_TRY(CheckRule(order.rule, domains_.Of(order.domain), reply_.warnings));
  WEFT_TRY_VALUE(channel, Choose(order.domain, order.channel, true));
  std::vector<RuleConfig>& rules = channel->rules;
  const auto same = std::ranges::find_if(
      rules, [&order](const RuleConfig& rule) { return rule.IsSameRule(order.rule); });
  if (same != rules.end() && same->enabled)
    return Fail("'{}' is enabled already in channel {} of {}", order.rule.rule.pattern,
                channel->name, session_.name);
  if (same != rules.end()) {
    same->enabled = true;
  } else {
    // A script that tries filter after filter leaves disabled rules behind.
    if (rules.size() >= kMaxRules)
      std::erase_if(rules, [](const auto& rule) { return !rule.enabled; });
    if (rules.size() >= kMaxRules) return Fail("a channel has at most {} rules", kMaxRules);
    rules.push_back(order.rule);
  }
  reply_.message = fmt::format("{} enabled in channel {}", Describe(order.rule), channel->name);
  return {};
}

Result<> Editor::operator()(const control::DisableEvent& order) {
  WEFT_TRY_VALUE(channel, Choose(order.domain, order.channel, false));
  bool found = false;
  for (RuleConfig& rule : channel->rules) {
    if (order.pattern.value_or(rule.rule.pattern) != rule.rule.pattern ||
        order.kind.value_or(rule.kind) != rule.kind) {
      continue;
    }
    rule.enabled = false;
    found = true;
  }
  if (!found && order.pattern) {
    return Fail("channel {} of {} has no rule '{}'; give it as it was enabled (`tracectl status`)",
                channel->name, session_.name, *order.pattern);
  }
  reply_.message =
      fmt::format("{} disabled in channel {}",
                  order.pattern ? "Event " + *order.pattern : "All events", channel->name);
  return {};
}

Result<> Editor::operator()(const control::AddContext& order) {
  WEFT_TRY_VALUE(type, ParseContextType(order.type));
  const std::string name(ContextName(type));
  if (const Result<> possible = domains_.Of(order.domain).CheckContext(type); !possible)
    return Warn(possible.error().message);
  if (has_started_)
    return Warn(
        fmt::format("{} has been started, so it cannot get the context {}", session_.name, name));
  if (!order.channel.empty() ||
      std::ranges::count(session_.channels, order.domain, &ChannelConfig::domain) == 0) {
    WEFT_TRY(Choose(order.domain, order.channel, true));
  }
  bool added = false;
  for (ChannelConfig& channel : session_.channels) {
    if (channel.domain != order.domain ||
        (!order.channel.empty() && channel.name != order.channel) ||
        ContextsOf(channel).Has(type)) {
      continue;
    }
    channel.contexts.push_back(name);
    added = true;
  }
  if (!added) return Warn(fmt::format("{} has the context {} already", session_.name, name));
  reply_.message = fmt::format("Context {} added to {}", name,
                               order.channel.empty() ? "all channels" : "channel " + order.channel);
  return {};
}

Result<> Editor::operator()(const control::Track& order) {
  WEFT_TRY(CheckAttribute(order.domain, order.attribute));
  control::Tracker& tracker = session_.TrackersOf(order.domain)[order.attribute];
  const char* verb = order.remove ? "No longer tracking" : "Tracking";
  if (!order.value) {
    tracker = {!order.remove, {}};
    reply_.message = fmt::format("{} {} {}", verb, order.remove ? "any" : "every", order.attribute);
    return {};
  }
  if (order.remove && tracker.all) {
    return Fail("{} tracks every {}, and cannot leave one out; track those that you want",
                session_.name, order.attribute);
  }
  if (!order.remove && tracker.values.size() >= kMaxTrackedValues)
    return Fail("at most {} values are tracked", kMaxTrackedValues);
  tracker.all = false;
  if (order.remove ? tracker.values.erase(*order.value) == 0
                   : !tracker.values.insert(*order.value).second) {
    reply_.warnings.push_back(fmt::format("the {} {} is {}", order.attribute, *order.value,
                                          order.remove ? "not tracked" : "tracked already"));
    return {};
  }
  reply_.message = fmt::format("{} the {} {}", verb, order.attribute, *order.value);
  return {};
}

Result<> Editor::operator()(const control::ScheduleRotation& order) {
  uint64_t& value = order.by_size ? session_.rotation_size : session_.rotation_period;
  const char* kind = order.by_size ? "size" : "timer";
  if (value != 0 && order.value != 0)
    return Fail("{0} rotates by {1} already; first run `tracectl disable-rotation --{1}`",
                session_.name, kind);
  if (value == 0 && order.value == 0) return Fail("{} does not rotate by {}", session_.name, kind);
  value = order.value;
  reply_.message = value == 0
                       ? fmt::format("Session {} no longer rotates by {}", session_.name, kind)
                       : fmt::format("Session {} rotates every {}", session_.name,
                                     order.by_size ? FormatSize(value) : FormatDuration(value));
  return CheckSchedule(session_);
}

Result<> Editor::operator()(const control::AddSnapshotOutput& order) {
  if (!session_.is_snapshot) return Fail("{} was not created with --snapshot", session_.name);
  if (session_.snapshot_output) {
    return Fail("{} has a snapshot output already; first run `tracectl snapshot del-output {}`",
                session_.name, session_.snapshot_output->id);
  }
  WEFT_TRY(CheckSnapshotOutput(order.output));
  control::SnapshotOutput& output = session_.snapshot_output.emplace(order.output);
  if (output.name.empty()) output.name = fmt::format("snapshot-{}", output.id);
  reply_.message = fmt::format("Snapshot output added for session {}: [{}] {}: {}", session_.name,
                               output.id, output.name, output.destination.Text());
  return {};
}

Result<> Editor::operator()(const control::RemoveSnapshotOutput& order) {
  const std::optional<control::SnapshotOutput>& output = session_.snapshot_output;
  if (!output ||
      (order.id_or_name != output->name && order.id_or_name != std::to_string(output->id)))
    return Fail("{} has no snapshot output {}", session_.name, order.id_or_name);
  session_.snapshot_output.reset();
  reply_.message =
      fmt::format("Snapshot output {} deleted for session {}", order.id_or_name, session_.name);
  return {};
}

}  // namespace weft::sessions
