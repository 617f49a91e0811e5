#include <algorithm>
#include <cctype>
#include <charconv>

#include <pugixml.hpp>

#include "base/units.h"
#include "control/attribute_values.h"
#include "control/limits.h"
#include "control/log_levels.h"
#include "control/saved_sessions.h"

namespace weft::control {
namespace {

using Node = pugi::xml_node;

// Each takes many times its size in memory.
constexpr ptrdiff_t kMaxTags = 1 << 20;
constexpr size_t kMaxMistakeSize = 600;

std::string Lower(std::string text) {
  std::ranges::transform(text, text.begin(), [](uint8_t c) { return std::tolower(c); });
  return text;
}

std::string Text(Node node) { return node.text().get(); }

// The <!--weft key=value--> comments in `parent`.
std::map<std::string, std::string> OwnValues(Node parent) {
  std::map<std::string, std::string> values;
  for (const Node child : parent.children()) {
    const std::string_view text = child.value();
    const size_t equals = text.find('=');
    if (child.type() != pugi::node_comment || !text.starts_with("weft ") || equals == text.npos)
      continue;
    std::string& value = values[std::string(text.substr(5, equals - 5))];
    for (size_t i = equals + 1; i < text.size(); ++i) {
      uint8_t byte = text[i];
      if (byte <= ' ') continue;
      if (byte == '%' && i + 2 < text.size()) {
        std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16);
        i += 2;
      }
      value += static_cast<char>(byte);
    }
  }
  return values;
}

// Keeps the first mistake, and goes on with a default.
class Parser {
 public:
  Parser(std::string_view text, std::string_view file) : text_(text), file_(file) {}

  Result<std::vector<SessionConfig>> Run() {
    if (std::ranges::count(text_, '<') > kMaxTags)
      return Fail("{} is over the limit of {} tags", file_, kMaxTags);
    pugi::xml_document document;
    const pugi::xml_parse_result parsed =
        document.load_buffer(text_.data(), text_.size(),
                             pugi::parse_default | pugi::parse_comments | pugi::parse_trim_pcdata);
    if (!parsed) Mistake(parsed.offset, fmt::format("it is not XML: {}", parsed.description()));
    std::vector<SessionConfig> sessions;
    for (const Node node : Children(document.child("sessions"), "session", kMaxSessions))
      sessions.push_back(Session(node));
    if (sessions.empty()) Mistake(0, "it holds no <sessions> with a <session>");
    if (error_) return tl::unexpected(*error_);
    return sessions;
  }

 private:
  void Mistake(ptrdiff_t offset, std::string what) {
    if (error_) return;
    // It may quote a value of any length.
    if (what.size() > kMaxMistakeSize)
      what.replace(kMaxMistakeSize / 2, what.size() - kMaxMistakeSize, "...");
    const std::string_view before = text_.substr(0, std::max<ptrdiff_t>(offset, 0));
    error_ = Error{fmt::format("{}:{}: {}", file_, std::ranges::count(before, '\n') + 1, what)};
  }

  // None after a mistake.
  std::vector<Node> Children(Node parent, const char* name, size_t limit) {
    std::vector<Node> children;
    for (const Node child : parent.children(name)) {
      if (children.size() == limit)
        Mistake(child.offset_debug(),
                fmt::format("<{}> holds at most {} of <{}>", parent.name(), limit, name));
      if (error_) return {};
      children.push_back(child);
    }
    return children;
  }

  template <typename T>
  T Take(Node node, const Result<T>& value) {
    if (!value)
      Mistake(node.offset_debug(), fmt::format("<{}>: {}", node.name(), value.error().message));
    return value.value_or(T{});
  }

  // The index of the node's word, or 0 if there is no such node.
  size_t Choice(Node node, std::initializer_list<std::string_view> words) {
    const auto* found = std::ranges::find(words, Lower(Text(node)));
    if (node && found == words.end())
      return Take<size_t>(node, Fail("Weft has no '{}'", Text(node)));
    return node ? found - words.begin() : 0;
  }

  bool Flag(Node node, bool otherwise) {
    return node ? Choice(node, {"false", "true", "0", "1"}) % 2 == 1 : otherwise;
  }
  uint64_t Size(Node node) { return node ? Take(node, ParseSize(Text(node))) : 0; }
  uint64_t Period(Node node) { return node ? Take(node, ParsePeriod(Text(node))) : 0; }

  static std::string Location(Node event) {
    if (const auto own = OwnValues(event); own.contains("location")) return own.at("location");
    const Node attributes = event.child("attributes");
    if (const Node sdt = attributes.child("userspace_probe_tracepoint_attributes")) {
      return fmt::format("sdt:{}:{}:{}", Text(sdt.child("binary_path")),
                         Text(sdt.child("provider_name")), Text(sdt.child("probe_name")));
    }
    const Node elf = attributes.child("userspace_probe_function_attributes");
    return elf ? fmt::format("elf:{}:{}", Text(elf.child("binary_path")),
                             Text(elf.child("function_name")))
               : "";
  }

  RuleConfig Rule(Node node) {
    RuleConfig config;
    EventRule& rule = config.rule;
    rule.pattern = Text(node.child("name"));
    config.enabled = Flag(node.child("enabled"), true);
    config.kind = static_cast<RuleConfig::Kind>(
        Choice(node.child("type"), {"tracepoint", "userspace_probe", "syscall", "all"}) % 3);
    if (const size_t how = Choice(node.child("loglevel_type"), {"all", "range", "single"})) {
      rule.log_level = Take(node, ParseLogLevel(Text(node.child("loglevel"))));
      rule.is_exact_level = how == 2;
    }
    rule.filter = Text(node.child("filter"));
    for (const Node exclusion : Children(node.child("exclusions"), "exclusion", kMaxRules))
      rule.exclusions.push_back(Text(exclusion));
    config.location = Location(node);
    return config;
  }

  ChannelConfig Channel(Node node, Domain domain) {
    ChannelConfig channel{.name = Text(node.child("name")),
                          .domain = domain,
                          .enabled = Flag(node.child("enabled"), true),
                          .sub_buffer_size = Size(node.child("subbuffer_size")),
                          .sub_buffer_count = Size(node.child("subbuffer_count")),
                          .switch_timer = Period(node.child("switch_timer_interval")),
                          .read_timer = Period(node.child("read_timer_interval")),
                          .file_size = Size(node.child("tracefile_size")),
                          .file_count = Size(node.child("tracefile_count"))};
    if (const Node mode = node.child("overwrite_mode"))
      channel.overwrite = Choice(mode, {"discard", "overwrite"}) == 1;
    if (const Node timeout = node.child("blocking_timeout"))
      channel.blocking_timeout = Take(timeout, ParseBlockingTimeout(Text(timeout)));
    const auto own = OwnValues(node);
    if (own.contains("deref")) channel.deref = own.at("deref");
    channel.ignore_seccomp = own.contains("ignore-seccomp");
    for (const Node event : Children(node.child("events"), "event", kMaxRules))
      channel.rules.push_back(Rule(event));
    for (const Node context : node.child("contexts").children("context")) {
      if (!context.child("type"))
        Mistake(context.offset_debug(), "Weft has no perf counter or $app context; remove it");
      std::string type = Lower(Text(context.child("type")));
      if (type.starts_with("callstack_")) type[type.find('_')] = '-';
      channel.contexts.push_back(type);
    }
    return channel;
  }

  void AddDomain(Node node, SessionConfig& session) {
    // LTTng writes those of its Java and Python agents even when they are empty.
    const std::string type = Lower(Text(node.child("type")));
    if (type != "ust" && type != "kernel" && !node.child("channels").child("channel")) return;
    const auto domain = static_cast<Domain>(Choice(node.child("type"), {"ust", "kernel"}));
    for (const Node channel : Children(node.child("channels"), "channel", kMaxChannels))
      session.channels.push_back(Channel(channel, domain));
    for (const Node tracker_node : node.child("process_attr_trackers").children()) {
      const std::string name = tracker_node.name();
      if (!name.ends_with("_process_attr_tracker")) continue;
      const std::string attribute = name.substr(0, name.find('_'));
      Tracker& tracker = session.TrackersOf(domain)[attribute];
      tracker.all = false;
      for (const Node value : Children(tracker_node.child("process_attr_values"), attribute.c_str(),
                                       kMaxTrackedValues))
        tracker.values.insert(Take(value, ParseAttribute(attribute, Text(value.first_child()))));
    }
  }

  static Destination DestinationIn(Node parent) {
    const Node node = parent.child("consumer_output").child("destination");
    Destination destination{.control_url = Text(node.child("net_output").child("control_uri")),
                            .data_url = Text(node.child("net_output").child("data_uri")),
                            .relay_options = OwnValues(node)};
    const std::string path = Text(node.child("path"));
    (path.starts_with("net://") || path.starts_with("net6://") ? destination.url
                                                               : destination.path) = path;
    return destination;
  }

  SessionConfig Session(Node node) {
    if (const auto own = OwnValues(node); own.contains("version") && own.at("version") != "1")
      Mistake(node.offset_debug(), "a newer Weft has saved this session; update this one");
    const Node attributes = node.child("attributes");
    const Node schedules = attributes.child("rotation_schedules");
    SessionConfig session{.name = Text(node.child("name")),
                          .destination = DestinationIn(node.child("output")),
                          .is_snapshot = Flag(attributes.child("snapshot_mode"), false),
                          .live_timer = Period(attributes.child("live_timer_interval")),
                          .active = Flag(node.child("started"), false),
                          .rotation_period = Period(schedules.child("periodic").child("time_us")),
                          .rotation_size = Size(schedules.child("size_threshold").child("bytes"))};
    if (session.name.empty()) Mistake(node.offset_debug(), "the session has no <name>");
    for (const Node domain : node.child("domains").children("domain")) AddDomain(domain, session);
    if (const Node output = node.child("output").child("snapshot_outputs").child("output")) {
      session.snapshot_output = {1, Text(output.child("name")), DestinationIn(output),
                                 Size(output.child("max_size"))};
    }
    return session;
  }

  std::string_view text_;
  std::string_view file_;
  std::optional<Error> error_;
};

}  // namespace

Result<std::vector<SessionConfig>> ParseSavedSessions(std::string_view text,
                                                      std::string_view file) {
  return Parser(text, file).Run();
}

}  // namespace weft::control
