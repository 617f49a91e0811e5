// Events on their way from a trace to whatever reads them.
#pragma once

#include <cstdint>
#include <span>

#include "base/bytes.h"
#include "schema/trace_sink.h"

namespace weft {

struct Event {
  uint64_t time = 0;
  const uint8_t* body_data = nullptr;
  uint32_t body_size = 0;
  uint32_t class_index = 0;
  uint32_t process = 0;  // ProcessInfo::index
  int32_t tid = 0;
  uint32_t frame = 0;
  uint32_t cpu = kUnknownCpu;

  // The contexts, marks and fields, which EventShape has found whole.
  Bytes body() const { return {body_data, body_size}; }
};

// In a gap that concerns every process.
inline constexpr uint32_t kAnyProcess = UINT32_MAX;

// Receives events and gaps in time order; a gap comes at its begin time. Returning false stops the
// reading.
class EventVisitor {
 public:
  virtual ~EventVisitor() = default;

  // The events and their bodies last until this returns.
  virtual bool OnEvents(std::span<const Event> events) = 0;
  // `lost` is 0 where events are missing because the trace is damaged or was cut off.
  virtual bool OnGap(const Gap& gap) = 0;
};

}  // namespace weft
