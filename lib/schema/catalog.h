// What is known of a trace without reading its events.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/event_class.h"
#include "schema/trace_sink.h"

namespace weft {

struct Catalog {
  std::vector<EventClass> classes;     // By Event::class_index. Each has passed CheckEventClass.
  std::vector<ProcessInfo> processes;  // By Event::process.
  std::map<std::pair<uint32_t, int32_t>, std::string> thread_names;  // By process and tid.
  std::vector<std::string> notices;
  uint64_t start_time = 0;  // No event is earlier.
  uint64_t end_time = 0;
  int64_t epoch_offset = 0;  // Added to a time, gives nanoseconds since the Unix epoch.

  // Empty if it has none.
  std::string_view ThreadName(uint32_t process, int32_t tid) const {
    const auto found = thread_names.find({process, tid});
    return found != thread_names.end() ? std::string_view(found->second) : std::string_view();
  }
};

}  // namespace weft
