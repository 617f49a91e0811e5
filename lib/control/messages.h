// What tracectl asks of the daemon, and what it hears. docs/formats/control.md has the wire form.
#pragma once

#include <variant>

#include "base/result.h"
#include "control/limits.h"
#include "control/session_config.h"
#include "control/trigger_config.h"

namespace weft::control {

inline constexpr int kProtocolVersion = 1;

struct CreateSession {
  SessionConfig config;
  bool replace = false;
  bool make_current = true;
};
struct DestroySession {};
struct StartSession {};
struct StopSession {};
struct ClearSession {};
struct SelectSession {};
struct ListSessions {};
struct ListProcesses {};
struct EnableChannel {
  ChannelConfig config;
};
struct DisableChannel {
  Domain domain = Domain::kUser;
  std::string name;
};
struct EnableEvent {
  Domain domain = Domain::kUser;
  std::string channel;
  RuleConfig rule;
};
struct DisableEvent {
  Domain domain = Domain::kUser;
  std::string channel;
  std::optional<std::string> pattern;  // Or every rule.
  std::optional<RuleConfig::Kind> kind;
};
struct AddContext {
  Domain domain = Domain::kUser;
  std::string channel;  // Or all.
  std::string type;
};
struct Track {
  Domain domain = Domain::kUser;
  std::string attribute;
  std::optional<int64_t> value;  // Or all.
  bool remove = false;
};
struct Rotate {};
struct ScheduleRotation {
  bool by_size = false;
  uint64_t value = 0;  // 0 ends the schedule.
};
struct RecordSnapshot {
  SnapshotOutput output;  // What differs from the session's.
};
struct AddSnapshotOutput {
  SnapshotOutput output;
};
struct RemoveSnapshotOutput {
  std::string id_or_name;
};
struct Regenerate {
  bool is_metadata = false;
};
struct AddTrigger {
  TriggerConfig config;
};
struct RemoveTrigger {
  std::string name;
};
struct ListTriggers {};
// After its reply come notifications, one JSON object a line.
struct Watch {};

using Order =
    std::variant<CreateSession, DestroySession, StartSession, StopSession, ClearSession,
                 SelectSession, ListSessions, ListProcesses, EnableChannel, DisableChannel,
                 EnableEvent, DisableEvent, AddContext, Track, Rotate, ScheduleRotation,
                 RecordSnapshot, AddSnapshotOutput, RemoveSnapshotOutput, Regenerate, AddTrigger,
                 RemoveTrigger, ListTriggers, Watch>;

struct Request {
  Order order;
  std::string session;  // Empty for the current one.
  bool wait = true;     // For the output to have stored everything.
};

struct ChannelState {
  uint64_t events = 0;
  uint64_t lost = 0;
  uint64_t bytes = 0;
  uint64_t processes = 0;
};

struct SessionState {
  SessionConfig config;
  std::vector<ChannelState> channels;  // As in `config`.
  uint64_t unstored = 0;               // Of their events, those that the output has lost.
  std::string location;
  std::string trouble;
  std::vector<std::string> notices;
  bool is_current = false;
};

struct TriggerState {
  TriggerConfig config;
  uint64_t met = 0;     // Times that its condition was.
  uint64_t missed = 0;  // Events that were lost before they could be looked at.
  uint64_t failures = 0;
  std::string last_failure;
  std::vector<std::string> warnings;  // Of why it may never be met.
};

struct ProbeListing {
  std::string name;
  uint8_t log_level = 0;
  std::vector<std::pair<std::string, std::string>> fields;  // Name and type.
};

struct ProcessListing {
  int32_t pid = 0;
  std::string name;
  std::vector<ProbeListing> probes;
};

// LTTng's exit statuses.
enum class Status : uint8_t { kDone = 0, kError = 1, kFatal = 3, kWarning = 4 };

struct Reply {
  Status status = Status::kDone;
  std::string message;  // What was done, or why not.
  std::vector<std::string> warnings;
  std::string session;
  std::string location;  // Of what was written.
  std::vector<SessionState> sessions;
  std::vector<TriggerState> triggers;
  std::vector<ProcessListing> processes;
};

// Each is one line, without its end.
Result<std::string> EncodeRequest(const Request& request);
Result<Request> DecodeRequest(std::string_view line);
std::string EncodeReply(const Reply& reply);
Result<Reply> DecodeReply(std::string_view line);

// What --json prints.
std::string ToJson(const SessionState& session);
std::string ToJson(const TriggerState& trigger);
std::string ToJson(const ProcessListing& process);
std::string ToJson(const SnapshotOutput& output);
std::string OutcomeToJson(std::string_view command, const Reply& reply);

}  // namespace weft::control
