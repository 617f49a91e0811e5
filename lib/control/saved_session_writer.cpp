#include <algorithm>
#include <cctype>
#include <sstream>

#include <pugixml.hpp>

#include "control/saved_sessions.h"

namespace weft::control {
namespace {

using Node = pugi::xml_node;

template <typename T>
void Add(Node parent, const std::string& name, const T& value) {
  parent.append_child(name.c_str()).text().set(fmt::format("{}", value).c_str());
}

// What LTTng's schema has no place for is in comments, which it ignores: <!--weft key=value-->.
void AddOwn(Node parent, std::string_view key, std::string_view value) {
  std::string text = fmt::format("weft {}=", key);
  for (const char c : value) {
    const bool plain = c != '%' && c > ' ' && (c != '-' || !text.ends_with('-'));
    text += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  parent.append_child(pugi::node_comment).set_value((text + " ").c_str());
}

void AddRule(Node event, const RuleConfig& config) {
  using Kind = RuleConfig::Kind;
  const EventRule& rule = config.rule;
  Add(event, "name", rule.pattern);
  Add(event, "enabled", config.enabled);
  Add(event, "type",
      config.kind == Kind::kTracepoint ? "TRACEPOINT"
      : config.kind == Kind::kSyscall  ? "SYSCALL"
                                       : "USERSPACE_PROBE");
  if (config.kind == Kind::kTracepoint) {
    Add(event, "loglevel_type", !rule.log_level ? "ALL" : rule.is_exact_level ? "SINGLE" : "RANGE");
    if (rule.log_level) Add(event, "loglevel", int{*rule.log_level});
  }
  if (!rule.filter.empty()) Add(event, "filter", rule.filter);
  if (!rule.exclusions.empty()) {
    const Node exclusions = event.append_child("exclusions");
    for (const std::string& exclusion : rule.exclusions) Add(exclusions, "exclusion", exclusion);
  }
  if (!config.location.empty()) AddOwn(event, "location", config.location);
}

void AddChannel(Node node, const ChannelConfig& channel) {
  Add(node, "name", channel.name);
  Add(node, "enabled", channel.enabled);
  if (channel.overwrite) Add(node, "overwrite_mode", *channel.overwrite ? "OVERWRITE" : "DISCARD");
  if (channel.sub_buffer_size != 0) Add(node, "subbuffer_size", channel.sub_buffer_size);
  if (channel.sub_buffer_count != 0) Add(node, "subbuffer_count", channel.sub_buffer_count);
  Add(node, "switch_timer_interval", channel.switch_timer / 1000);
  Add(node, "read_timer_interval", channel.read_timer / 1000);
  Add(node, "blocking_timeout", channel.blocking_timeout / 1000);
  Add(node, "tracefile_size", channel.file_size);
  Add(node, "tracefile_count", channel.file_count);
  if (channel.deref != "default") AddOwn(node, "deref", channel.deref);
  if (channel.ignore_seccomp) AddOwn(node, "ignore-seccomp", "true");
  Node events = node.append_child("events");
  for (const RuleConfig& rule : channel.rules) AddRule(events.append_child("event"), rule);
  Node contexts = node.append_child("contexts");
  for (std::string type : channel.contexts) {
    std::ranges::transform(type, type.begin(),
                           [](uint8_t c) { return c == '-' ? '_' : std::toupper(c); });
    Add(contexts.append_child("context"), "type", type);
  }
}

void AddDomain(Node domains, const SessionConfig& session, Domain domain) {
  const Trackers& trackers = session.TrackersOf(domain);
  if (trackers.empty() && std::ranges::count(session.channels, domain, &ChannelConfig::domain) == 0)
    return;
  Node node = domains.append_child("domain");
  Add(node, "type", domain == Domain::kUser ? "UST" : "KERNEL");
  Add(node, "buffer_type", domain == Domain::kUser ? "PER_UID" : "GLOBAL");
  Node channels = node.append_child("channels");
  for (const ChannelConfig& channel : session.channels) {
    if (channel.domain == domain) AddChannel(channels.append_child("channel"), channel);
  }
  Node tracker_nodes = node.append_child("process_attr_trackers");
  for (const auto& [attribute, tracker] : trackers) {
    if (tracker.all) continue;
    Node values = tracker_nodes.append_child((attribute + "_process_attr_tracker").c_str())
                      .append_child("process_attr_values");
    for (const int64_t id : tracker.values) Add(values.append_child(attribute.c_str()), "id", id);
  }
}

void AddDestination(Node parent, const Destination& destination) {
  Node output = parent.append_child("consumer_output");
  Add(output, "enabled", true);
  Node node = output.append_child("destination");
  if (destination.control_url.empty()) {
    Add(node, "path", destination.Text());
  } else {
    const Node network = node.append_child("net_output");
    Add(network, "control_uri", destination.control_url);
    Add(network, "data_uri", destination.data_url);
  }
  for (const auto& [key, value] : destination.relay_options) AddOwn(node, key, value);
}

}  // namespace

std::string WriteSavedSession(const SessionConfig& session) {
  pugi::xml_document document;
  Node declaration = document.append_child(pugi::node_declaration);
  declaration.append_attribute("version") = "1.0";
  declaration.append_attribute("encoding") = "UTF-8";
  Node node = document.append_child("sessions").append_child("session");
  AddOwn(node, "version", "1");
  Add(node, "name", session.name);
  const Node domains = node.append_child("domains");
  AddDomain(domains, session, Domain::kKernel);
  AddDomain(domains, session, Domain::kUser);
  Add(node, "started", session.active);

  Node attributes = node.append_child("attributes");
  if (session.is_snapshot) Add(attributes, "snapshot_mode", true);
  if (session.live_timer != 0) Add(attributes, "live_timer_interval", session.live_timer / 1000);
  if (session.rotation_period != 0 || session.rotation_size != 0) {
    Node schedules = attributes.append_child("rotation_schedules");
    if (session.rotation_period != 0)
      Add(schedules.append_child("periodic"), "time_us", session.rotation_period / 1000);
    if (session.rotation_size != 0)
      Add(schedules.append_child("size_threshold"), "bytes", session.rotation_size);
  }

  Node output = node.append_child("output");
  if (!session.is_snapshot) {
    AddDestination(output, session.destination);
  } else if (Node outputs = output.append_child("snapshot_outputs"); session.snapshot_output) {
    const Node snapshot = outputs.append_child("output");
    Add(snapshot, "name", session.snapshot_output->name);
    Add(snapshot, "max_size", session.snapshot_output->max_size);
    AddDestination(snapshot, session.snapshot_output->destination);
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace weft::control
