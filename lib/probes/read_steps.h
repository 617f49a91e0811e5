// The reads that showing a probe's values would take, and the choice of those that its plan has
// room for.
#pragma once

#include <vector>

#include "probes/event_format.h"

namespace weft::probes {

inline constexpr uint32_t kMaxElementText = 64;
inline constexpr uint32_t kMaxWrittenBytes = 1024;  // Of a hand-written event's own text or array.

class ReadSteps {
 public:
  // Follows the pointer at `at`. Returns the source that the step's result will be.
  uint32_t Add(abi::ReadKind kind, Location at, bool vouched, uint32_t limit, bool is_text);
  abi::ReadStep& operator[](uint32_t source) { return steps_[source - 1].read; }
  // An object is read only as far as it is used.
  void Use(Location at, uint32_t size);
  // Orders the steps by depth, and keeps those that fit. Texts get shorter before any is left out.
  void Schedule(EventFormat& format);

 private:
  struct Step {
    abi::ReadStep read;
    int level;
    bool is_text;
  };

  std::vector<Step> steps_;
};

}  // namespace weft::probes
