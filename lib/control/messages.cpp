#include "control/messages.h"

#include <algorithm>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

namespace weft::control {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMaxDepth = 16;
// An object keeps its keys in a list.
constexpr size_t kMaxKeys = 64;
// Each may become a struct of hundreds of bytes. No request of tracectl's has so many.
constexpr size_t kMaxContainers = size_t{1} << 17;

// Calls `visit(key, member)` for each member of a struct. One list serves both directions.
#define WEFT_MEMBERS(Type, ...)                                          \
  template <typename Visit>                                              \
  void Members([[maybe_unused]] Type& v, [[maybe_unused]] Visit visit) { \
    __VA_ARGS__;                                                         \
  }
#define M(member) visit(#member, v.member)

WEFT_MEMBERS(RuleConfig, M(kind), visit("name", v.rule.pattern),
             visit("exclusions", v.rule.exclusions), visit("log_level", v.rule.log_level),
             visit("log_level_only", v.rule.is_exact_level), visit("filter", v.rule.filter),
             M(location), M(enabled))
WEFT_MEMBERS(ChannelConfig, M(name), M(domain), M(enabled), M(overwrite),
             visit("blocking_timeout_ns", v.blocking_timeout), M(sub_buffer_size),
             M(sub_buffer_count), visit("switch_timer_ns", v.switch_timer),
             visit("read_timer_ns", v.read_timer), M(file_size), M(file_count), M(deref),
             M(ignore_seccomp), M(contexts), M(rules))
WEFT_MEMBERS(Tracker, M(all), M(values))
WEFT_MEMBERS(Destination, M(path), M(url), M(control_url), M(data_url), M(relay_options))
WEFT_MEMBERS(SnapshotOutput, M(id), M(name), M(destination), M(max_size))
WEFT_MEMBERS(SessionConfig, M(name), M(active), M(destination), visit("snapshot", v.is_snapshot),
             visit("live_timer_ns", v.live_timer), M(channels), M(user_trackers),
             M(kernel_trackers), M(snapshot_output), visit("rotation_period_ns", v.rotation_period),
             M(rotation_size))
WEFT_MEMBERS(Condition, M(kind), M(domain), M(rule), M(captures), visit("duration_ns", v.duration),
             M(session), M(channel), M(size), M(ratio))
WEFT_MEMBERS(Action, M(kind), M(session), M(rate), visit("once", v.is_once), M(snapshot),
             M(command), M(folder))
WEFT_MEMBERS(TriggerConfig, M(name), M(condition), M(actions))
WEFT_MEMBERS(CreateSession, M(config), M(replace), M(make_current))
WEFT_MEMBERS(EnableChannel, M(config))
WEFT_MEMBERS(DisableChannel, M(domain), M(name))
WEFT_MEMBERS(EnableEvent, M(domain), M(channel), M(rule))
WEFT_MEMBERS(DisableEvent, M(domain), M(channel), M(pattern), M(kind))
WEFT_MEMBERS(AddContext, M(domain), M(channel), M(type))
WEFT_MEMBERS(Track, M(domain), M(attribute), M(value), M(remove))
WEFT_MEMBERS(ScheduleRotation, M(by_size), M(value))
WEFT_MEMBERS(RecordSnapshot, M(output))
WEFT_MEMBERS(AddSnapshotOutput, M(output))
WEFT_MEMBERS(RemoveSnapshotOutput, M(id_or_name))
WEFT_MEMBERS(Regenerate, M(is_metadata))
WEFT_MEMBERS(AddTrigger, M(config))
WEFT_MEMBERS(RemoveTrigger, M(name))
WEFT_MEMBERS(ChannelState, M(events), M(lost), M(bytes), M(processes))
WEFT_MEMBERS(SessionState, M(config), M(channels), M(unstored), M(location), M(trouble), M(notices),
             visit("current", v.is_current))
WEFT_MEMBERS(TriggerState, M(config), M(met), M(missed), M(failures), M(last_failure), M(warnings))
WEFT_MEMBERS(ProbeListing, M(name), M(log_level), M(fields))
WEFT_MEMBERS(ProcessListing, M(pid), M(name), M(probes))
WEFT_MEMBERS(Reply, M(status), M(message), M(warnings), M(session), M(location), M(sessions),
             M(triggers), M(processes))
#undef M
#undef WEFT_MEMBERS

// By the index in Order.
constexpr std::string_view kOrderNames[] = {
    "create",          "destroy",         "start",         "stop",
    "clear",           "set-session",     "list",          "list-processes",
    "enable-channel",  "disable-channel", "enable-event",  "disable-event",
    "add-context",     "track",           "rotate",        "schedule-rotation",
    "record-snapshot", "add-output",      "del-output",    "regenerate",
    "add-trigger",     "remove-trigger",  "list-triggers", "watch"};
static_assert(std::size(kOrderNames) == std::variant_size_v<Order>);

using Names = std::span<const std::string_view>;
constexpr std::string_view kDomainNames[] = {"user", "kernel"};
constexpr std::string_view kRuleNames[] = {"tracepoint", "userspace-probe", "syscall"};
constexpr std::string_view kStatusNames[] = {"done", "error", "unknown", "fatal", "warning"};
Names NamesOf(Domain) { return kDomainNames; }
Names NamesOf(RuleConfig::Kind) { return kRuleNames; }
Names NamesOf(Status) { return kStatusNames; }
Names NamesOf(Condition::Kind) { return Condition::kNames; }
Names NamesOf(Action::Kind) { return Action::kNames; }

size_t IndexOf(Names names, const Json& json) {
  const std::string name = json.get<std::string>();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::invalid_argument("'" + name + "' is unknown");
  return found - names.begin();
}

template <typename T>
concept Plain = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <typename T>
concept Optional = requires(T value) { value.has_value(); };
template <typename T>
concept Map = requires { typename T::mapped_type; };
template <typename T>
concept Pair = requires(T value) { value.second; };

template <typename T>
Json Encode(const T& value) {
  Json json = Json::object();
  if constexpr (Plain<T>) {
    json = value;
  } else if constexpr (std::is_enum_v<T>) {
    json = NamesOf(value)[static_cast<size_t>(value)];
  } else if constexpr (Optional<T>) {
    json = value ? Encode(*value) : Json();
  } else if constexpr (Map<T>) {
    for (const auto& [key, member] : value) json[key] = Encode(member);
  } else if constexpr (std::ranges::range<T>) {
    json = Json::array();
    for (const auto& element : value) json.push_back(Encode(element));
  } else if constexpr (Pair<T>) {
    json = {{"name", value.first}, {"type", value.second}};
  } else if constexpr (!std::is_empty_v<T>) {
    Members(const_cast<T&>(value),
            [&json](const char* key, const auto& member) { json[key] = Encode(member); });
  }
  return json;
}

// A key that is missing keeps its default, and one that is unknown is ignored.
template <typename T>
void Decode(const Json& json, T& value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    // The library would cut any number to fit.
    const bool fits = json.is_number_unsigned()
                          ? std::in_range<T>(json.get<uint64_t>())
                          : json.is_number_integer() && std::in_range<T>(json.get<int64_t>());
    if (!fits) throw std::invalid_argument(json.dump() + " is not a whole number within range");
    json.get_to(value);
  } else if constexpr (Plain<T>) {
    json.get_to(value);
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(IndexOf(NamesOf(value), json));
  } else if constexpr (Optional<T>) {
    if (!json.is_null()) Decode(json, value.emplace());
  } else if constexpr (Map<T>) {
    for (const auto& item : json.items()) Decode(item.value(), value[item.key()]);
  } else if constexpr (std::ranges::range<T>) {
    for (const Json& item : json) {
      typename T::value_type element{};
      Decode(item, element);
      value.insert(value.end(), std::move(element));
    }
  } else if constexpr (Pair<T>) {
    value = {json.at("name"), json.at("type")};
  } else if constexpr (!std::is_empty_v<T>) {
    Members(value, [&json](const char* key, auto& member) {
      if (const auto found = json.find(key); found != json.end()) Decode(*found, member);
    });
  }
}

template <size_t Index = 0>
Order DecodeOrder(size_t index, const Json& json) {
  if constexpr (Index + 1 < std::variant_size_v<Order>) {
    if (index != Index) return DecodeOrder<Index + 1>(index, json);
  }
  std::variant_alternative_t<Index, Order> order;
  Decode(json, order);
  return order;
}

// Before parsing, since a parser's callback makes a list of objects take quadratic time.
void CheckShape(std::string_view line) {
  std::vector<size_t> keys;  // Of each container that is open.
  size_t containers = 0;
  bool in_string = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (in_string || c == '"') {
      if (c == '\\') ++i;
      if (c == '"') in_string = !in_string;
    } else if (c == '{' || c == '[') {
      if (keys.size() == kMaxDepth)
        throw std::invalid_argument(fmt::format("it is nested too deeply: over {}", kMaxDepth));
      if (++containers > kMaxContainers)
        throw std::invalid_argument(
            fmt::format("it has over {} objects and lists", kMaxContainers));
      keys.push_back(0);
    } else if (!keys.empty() && (c == '}' || c == ']')) {
      keys.pop_back();
    } else if (!keys.empty() && c == ':' && ++keys.back() > kMaxKeys) {
      throw std::invalid_argument(fmt::format("an object has over {} keys", kMaxKeys));
    }
  }
}

// ASCII, so that a terminal obeys nothing in it.
std::string Dump(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

// The configuration's keys beside those of the state.
template <typename State>
Json Flatten(const State& state) {
  Json json = Encode(state.config);
  const Json rest = Encode(state);
  for (const auto& item : rest.items()) {
    if (item.key() != "config" && !json.contains(item.key())) json[item.key()] = item.value();
  }
  return json;
}

}  // namespace

Result<std::string> EncodeRequest(const Request& request) {
  Json json = {{"version", kProtocolVersion},
               {"command", kOrderNames[request.order.index()]},
               {"session", request.session},
               {"wait", request.wait}};
  json["arguments"] = std::visit([](const auto& order) { return Encode(order); }, request.order);
  try {
    std::string line = json.dump();
    if (line.size() < kMaxRequestSize) return line;
    return Fail("the request is over the limit of {} bytes", kMaxRequestSize);
  } catch (const Json::exception&) {
    return Fail("names, paths and filters in a session must be UTF-8");
  }
}

Result<Request> DecodeRequest(std::string_view line) {
  try {
    CheckShape(line);
    const Json json = Json::parse(line);
    int version = 0;
    Decode(json.at("version"), version);
    if (version > kProtocolVersion) {
      return Fail("the daemon speaks version {} of the protocol, not {}; restart weft-consumerd",
                  kProtocolVersion, version);
    }
    return Request{DecodeOrder(IndexOf(kOrderNames, json.at("command")),
                               json.value("arguments", Json::object())),
                   json.value("session", ""), json.value("wait", true)};
  } catch (const std::exception& error) {
    return Fail("the daemon does not understand the request: {:.200}", error.what());
  }
}

std::string EncodeReply(const Reply& reply) { return Dump(Encode(reply)); }

Result<Reply> DecodeReply(std::string_view line) {
  try {
    Reply reply;
    Decode(Json::parse(line), reply);
    return reply;
  } catch (const std::exception& error) {
    return Fail("the daemon's answer makes no sense: {:.200}", error.what());
  }
}

std::string ToJson(const SessionState& session) {
  Json json = Flatten(session);
  for (size_t i = 0; i < std::min(session.channels.size(), json["channels"].size()); ++i)
    json["channels"][i].update(Encode(session.channels[i]));
  return Dump(json);
}

std::string ToJson(const TriggerState& trigger) { return Dump(Flatten(trigger)); }
std::string ToJson(const ProcessListing& process) { return Dump(Encode(process)); }
std::string ToJson(const SnapshotOutput& output) { return Dump(Encode(output)); }

std::string OutcomeToJson(std::string_view command, const Reply& reply) {
  Json json = {{"command", command},
               {"success", reply.status == Status::kDone},
               {"message", reply.message},
               {"warnings", reply.warnings}};
  if (!reply.session.empty()) json["session"] = reply.session;
  if (!reply.location.empty()) json["location"] = reply.location;
  return Dump(json);
}

}  // namespace weft::control
