// Finds where an encoded event ends, without decoding its values.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "schema/event_class.h"
#include "schema/event_layout.h"

namespace weft {

inline constexpr size_t kMarkSize = 11;

// Refuses a class whose types are malformed, or too deep or large to decode. Everything that walks
// an event's values relies on this.
Result<> CheckEventClass(const EventClass& event);

struct EventHeader {
  uint32_t class_id = 0;
  uint32_t tid = 0;
  uint32_t frame = 0;
  uint64_t time = 0;
};

// The counterpart of WriteEventHeader. Returns the start of the event's body (its marks and
// fields), or null if the header does not fit before `end`.
inline const uint8_t* ReadEventHeader(const uint8_t* in, const uint8_t* end, uint64_t previous_time,
                                      EventHeader& header) {
  if (static_cast<size_t>(end - in) < kShortEventHeaderSize) [[unlikely]] {
    return nullptr;
  }
  header.class_id = LoadUnchecked<uint16_t>(in);
  if (header.class_id != kExtendedEventId) [[likely]] {
    header.time =
        previous_time + (LoadUnchecked<uint32_t>(in + 2) - static_cast<uint32_t>(previous_time));
    in += 6;
  } else {
    if (static_cast<size_t>(end - in) < kLongEventHeaderSize) return nullptr;
    header.class_id = LoadUnchecked<uint32_t>(in + 2);
    header.time = LoadUnchecked<uint64_t>(in + 6);
    in += 14;
  }
  header.tid = LoadUnchecked<uint32_t>(in);
  header.frame = LoadUnchecked<uint32_t>(in + 4);
  return in + 8;
}

// The sizes of one class's events.
class EventShape {
 public:
  // `event` has passed CheckEventClass.
  explicit EventShape(const EventClass& event);

  // The end of the body that starts at `body`, or null if it would pass `end`.
  const uint8_t* Skip(const uint8_t* body, const uint8_t* end) const {
    if (steps_.empty()) [[likely]] {
      return static_cast<size_t>(end - body) >= fixed_size_ ? body + fixed_size_ : nullptr;
    }
    return Run(steps_.data(), body, end);
  }

  // The size of every body, if they are all alike.
  bool is_fixed() const { return steps_.empty(); }
  uint32_t fixed_size() const { return fixed_size_; }

 private:
  enum class Action : uint8_t { kEnd, kText, kCount8, kCount16, kTimes };

  // Passes `bytes`, then acts. A count is the last of those bytes. What it repeats is either
  // `element_size` bytes or the next `body_steps` steps.
  struct Step {
    uint32_t bytes = 0;
    Action action = Action::kEnd;
    uint32_t times = 0;
    uint32_t element_size = 0;
    uint32_t body_steps = 0;
  };

  static void Add(const ValueType& type, std::vector<Step>& steps);
  static void AddRepeated(Action action, uint32_t times, const ValueType& element,
                          std::vector<Step>& steps);
  static const uint8_t* Run(const Step* step, const uint8_t* in, const uint8_t* end);

  uint32_t fixed_size_ = 0;
  std::vector<Step> steps_;
};

}  // namespace weft
