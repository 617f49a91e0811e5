#include "sessions/domain.h"

#include <algorithm>
#include <sstream>

#include "base/file.h"
#include "schema/context.h"

namespace weft::sessions {
namespace {

// An id as the process itself sees it. `map` is "uid_map" or "gid_map".
int64_t InOwnNamespace(pid_t pid, const char* map, int64_t id) {
  const std::string text = ReadFile(fmt::format("/proc/{}/{}", pid, map)).value_or("");
  if (text == ReadFile(fmt::format("/proc/self/{}", map)).value_or("")) return id;
  std::istringstream ranges(text);
  for (int64_t inside = 0, outside = 0, count = 0; ranges >> inside >> outside >> count;) {
    if (id >= outside && id < outside + count) return id - outside + inside;
  }
  return id;
}

int64_t ValueOf(const std::string& attribute, pid_t pid, const recording::ProcessStatus& status) {
  if (attribute == "vpid") return status.own_pid;
  if (attribute == "vuid") return InOwnNamespace(pid, "uid_map", status.user);
  if (attribute == "vgid") return InOwnNamespace(pid, "gid_map", status.group);
  if (attribute == "uid") return status.user;
  return attribute == "gid" ? int64_t{status.group} : pid;
}

}  // namespace

std::string NoMatchFor(const std::string& pattern) {
  return fmt::format("no probe has matched '{}'; tracectl list -u shows them", pattern);
}

bool IsTracked(const control::Trackers& trackers, pid_t pid,
               const recording::ProcessStatus& status) {
  return std::ranges::all_of(trackers, [&](const auto& entry) {
    return entry.second.all || entry.second.Has(ValueOf(entry.first, pid, status));
  });
}

ContextSet ContextsOf(const control::ChannelConfig& channel) {
  ContextSet contexts;
  for (const std::string& name : channel.contexts) {
    if (const Result<ContextType> type = ParseContextType(name)) contexts.Add(*type);
  }
  return contexts;
}

probes::Deref DerefOf(const control::ChannelConfig& channel) {
  if (channel.deref == "default") return probes::Deref::kDefault;
  return channel.deref == "all" ? probes::Deref::kAll : probes::Deref::kNone;
}

uint64_t RingSizeOf(const control::ChannelConfig& channel) {
  if (channel.sub_buffer_size == 0 && channel.sub_buffer_count == 0) return 0;
  // LTTng's defaults.
  return (channel.sub_buffer_size != 0 ? channel.sub_buffer_size : 512 << 10) *
         (channel.sub_buffer_count != 0 ? channel.sub_buffer_count : 4);
}

}  // namespace weft::sessions
