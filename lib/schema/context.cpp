#include "schema/context.h"

#include <algorithm>

#include <fmt/format.h>

namespace weft {
namespace {

constexpr std::string_view kNames[kContextTypeCount] = {
    "vpid",      "vtid",   "cpu_id", "procname", "pthread_id",     "ip",
    "vuid",      "veuid",  "vsuid",  "vgid",     "vegid",          "vsgid",
    "cgroup_ns", "ipc_ns", "mnt_ns", "net_ns",   "pid_ns",         "time_ns",
    "user_ns",   "uts_ns", "pid",    "tid",      "callstack-user", "callstack-kernel"};

constexpr std::string_view kRealIds[] = {"uid", "euid", "suid", "gid", "egid", "sgid"};
constexpr std::string_view kSchedulerState[] = {
    "prio", "nice", "interruptible", "preemptible", "need_reschedule", "migratable"};

// What to say of a context that LTTng has.
std::string WhyLacking(std::string_view name) {
  if (name.starts_with("perf:")) return "it reads no performance counters";
  if (name.starts_with("$app.")) return "pass the value as a field of a WEFT_TRACE event";
  if (name == "ppid" || name == "vppid") return "`tracectl info` shows each process's parent";
  if (name == "hostname") return "the trace's metadata names the host";
  if (std::ranges::find(kRealIds, name) != std::end(kRealIds))
    return fmt::format("use v{}, the id as the process sees it", name);
  if (std::ranges::find(kSchedulerState, name) != std::end(kSchedulerState))
    return "it does not trace the scheduler";
  return "";
}

}  // namespace

std::string_view ContextName(ContextType type) { return kNames[static_cast<int>(type)]; }

std::string ContextFieldName(ContextType type) {
  std::string name(ContextName(type));
  std::ranges::replace(name, '-', '_');
  return name;
}

Result<ContextType> ParseContextType(std::string_view name) {
  const auto alike = [](char a, char b) { return a == b || (a == '-' && b == '_'); };
  for (const ContextType type : AllContextTypes()) {
    if (std::ranges::equal(ContextName(type), name, alike)) return type;
  }
  if (const std::string why = WhyLacking(name); !why.empty())
    return Fail("Weft has no context '{}': {}", name, why);
  return Fail("there is no context '{}'; there are {}", name, fmt::join(kNames, ", "));
}

std::vector<ContextType> AllContextTypes() {
  std::vector<ContextType> types(kContextTypeCount);
  for (int i = 0; i < kContextTypeCount; ++i) types[i] = static_cast<ContextType>(i);
  return types;
}

}  // namespace weft
