// A plan tells the runtime which pointers in a probe's payload to follow. The consumer makes it
// from the probe's types and --deref, so that compiled code holds nothing about what pointers lead
// to.
//
// A module's plans are an offset for each probe, counted from the first offset, and then the plans.
// The record of a planned probe is its words, then a ReadResult and its bytes for each step.
#pragma once

#include <cstdint>

namespace weft::abi {

inline constexpr uint32_t kMaxReadSteps = 48;
// The runtime gathers an event on the thread's stack, so this is also what it can add to that.
inline constexpr uint32_t kMaxReadBytes = 4096;

struct ReadPlan {
  uint16_t step_count;  // ReadSteps follow.
  uint16_t max_bytes;   // Of all results together.
  uint32_t rules;       // How far its ProbeRules (filter_plan.h) are from here, or 0.
};

enum class ReadKind : uint8_t {
  kObject,    // `limit` bytes.
  kText,      // Up to a NUL, or `limit` bytes.
  kCounted,   // As many elements as the size_t at `extent_offset` says, within `limit` bytes.
  kRange,     // Up to the address at `extent_offset`, within `limit` bytes.
  kTextUpTo,  // As kText, but no more than the int at `extent_offset` says, unless that is
              // negative.
};

enum ReadOption : uint8_t {
  kVouched = 1,  // The compiler or the event's author answers for the pointer, unless it is null.
  kGuarded = 2,  // Read only if bit 0 of the byte at `guard_offset` is set.
  kEndsAtLimit = 4,  // Text in an array of `limit` bytes, which need not hold a NUL.
};

// Offsets are into the bytes of the step's source. Steps that need no result of each other stand
// together, so that one system call serves them all.
struct ReadStep {
  ReadKind kind;
  uint8_t options;
  uint16_t source;  // 0 for the words; n for the result of step n - 1.
  uint16_t pointer_offset;
  uint16_t extent_offset;
  uint16_t guard_offset;
  uint16_t limit;
  uint32_t element_size;
};
static_assert(sizeof(ReadStep) == 16);

enum class ReadState : uint32_t { kAbsent, kWhole, kCut, kUnreadable, kNotFollowed };

struct ReadResult {
  uint32_t size;  // That many bytes follow, padded to a multiple of 8.
  ReadState state;
};

constexpr uint32_t PaddedSize(uint32_t size) { return (size + 7) & ~7U; }

// The most that a step adds to a record. Text is read one byte past its limit, to tell a cut.
constexpr uint32_t StepBytes(const ReadStep& step) {
  return sizeof(ReadResult) + PaddedSize(step.limit + 1);
}

}  // namespace weft::abi
