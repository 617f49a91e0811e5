// A session as the user has set it up: what `save` writes and `list` shows. Times are nanoseconds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "schema/event_rule.h"

namespace weft::control {

// Compiled-in probes (-u), or those that the kernel attaches (-k).
enum class Domain : uint8_t { kUser, kKernel };

inline constexpr char kDefaultChannel[] = "channel0";

struct RuleConfig {
  enum class Kind : uint8_t { kTracepoint, kUserspaceProbe, kSyscall };

  Kind kind = Kind::kTracepoint;
  EventRule rule;  // Its pattern is a user-space probe's name, or a glob of system calls.
  // A user-space probe's, as for `record --probe`. For system calls: "entry", "exit", or empty.
  std::string location;
  bool enabled = true;

  bool IsSameRule(const RuleConfig& other) const {
    return kind == other.kind && rule == other.rule && location == other.location;
  }
};

struct ChannelConfig {
  std::string name;
  Domain domain = Domain::kUser;
  bool enabled = true;
  std::optional<bool> overwrite;  // By default, only in a snapshot session.
  uint64_t blocking_timeout = 0;
  // For each process and CPU. If both are 0, a process's CPUs share a default budget.
  uint64_t sub_buffer_size = 0;
  uint64_t sub_buffer_count = 0;
  uint64_t switch_timer = 0;
  uint64_t read_timer = 0;
  uint64_t file_size = 0;
  uint64_t file_count = 0;
  std::string deref = "default";
  bool ignore_seccomp = false;
  std::vector<std::string> contexts;
  std::vector<RuleConfig> rules;
};

// The values of one process attribute that are traced.
struct Tracker {
  bool all = true;
  std::set<int64_t> values;

  bool Has(int64_t value) const { return all || values.contains(value); }
};

// By attribute: "vpid", "vuid", "vgid", and in the kernel's domain "pid", "uid" and "gid" too.
using Trackers = std::map<std::string, Tracker>;

// A folder, a relay, or with neither a path nor a URL, nowhere.
struct Destination {
  std::string path;  // Absolute.
  std::string url;
  std::string control_url;
  std::string data_url;
  std::map<std::string, std::string> relay_options;

  bool is_relay() const { return !url.empty() || !control_url.empty(); }
  bool is_nowhere() const { return path.empty() && !is_relay(); }
  const std::string& Text() const { return !url.empty() ? url : is_relay() ? control_url : path; }
};

struct SnapshotOutput {
  uint64_t id = 0;
  std::string name;
  Destination destination;
  uint64_t max_size = 0;
};

struct SessionConfig {
  std::string name;
  Destination destination;
  bool is_snapshot = false;
  uint64_t live_timer = 0;
  bool active = false;
  std::vector<ChannelConfig> channels;
  Trackers user_trackers;
  Trackers kernel_trackers;
  std::optional<SnapshotOutput> snapshot_output;
  uint64_t rotation_period = 0;
  uint64_t rotation_size = 0;

  Trackers& TrackersOf(Domain domain) {
    return domain == Domain::kUser ? user_trackers : kernel_trackers;
  }
  const Trackers& TrackersOf(Domain domain) const {
    return domain == Domain::kUser ? user_trackers : kernel_trackers;
  }
};

}  // namespace weft::control
