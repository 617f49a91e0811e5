#pragma once

#include <string_view>

#include "control/session_config.h"

namespace weft::control {

struct Condition {
  enum class Kind : uint8_t {
    kEventMatches,
    kSlowCall,
    kCrash,
    kUsageAtLeast,
    kUsageAtMost,
    kConsumedSize,
    kRotationStarts,
    kRotationFinishes,
  };
  // As typed after --condition, by kind.
  static constexpr std::string_view kNames[] = {
      "event-rule-matches",      "call-longer-than",         "process-crashed",
      "channel-buffer-usage-ge", "channel-buffer-usage-le",  "session-consumed-size-ge",
      "session-rotation-starts", "session-rotation-finishes"};

  Kind kind = Kind::kEventMatches;
  Domain domain = Domain::kUser;
  RuleConfig rule;  // For a crash, its pattern is matched with the process's name.
  std::vector<std::string> captures;
  uint64_t duration = 0;
  std::string session;
  std::string channel;
  uint64_t size = 0;
  std::optional<double> ratio;

  std::string_view name() const { return kNames[static_cast<size_t>(kind)]; }
  bool needs_events() const { return kind == Kind::kEventMatches || kind == Kind::kSlowCall; }
};

struct Action {
  enum class Kind : uint8_t { kNotify, kStart, kStop, kRotate, kSnapshot, kCommand };
  static constexpr std::string_view kNames[] = {"notify",           "start-session",
                                                "stop-session",     "rotate-session",
                                                "snapshot-session", "run-command"};

  Kind kind = Kind::kNotify;
  std::string session;
  uint64_t rate = 1;        // Every so many times that the condition is met,
  bool is_once = false;     // or just once, after so many.
  SnapshotOutput snapshot;  // What differs from the session's.
  std::string command;      // For /bin/sh.
  std::string folder;       // Where it runs.

  std::string_view name() const { return kNames[static_cast<size_t>(kind)]; }
};

struct TriggerConfig {
  std::string name;
  Condition condition;
  std::vector<Action> actions;
};

}  // namespace weft::control
