// The part of a probe's plan that decides whether an event is taken, and with which contexts.
//
//   | ReadPlan | ReadSteps | ProbeRules | Gates | Accesses | each test's bytecode | FilterTests |
//
// The consumer verifies the bytecode. The runtime reads all this where it lies, and so checks each
// step again as it takes it. docs/formats/filter-bytecode.md describes it.
#pragma once

#include <bit>
#include <cstdint>

namespace weft::abi {

enum FilterEffect : uint8_t {
  kTakeEvent = 1,
  kKeepCall = 2,  // In an entry: the call's other events are to be taken.
};

// A probe's part in remembering the calls whose entries passed a filter.
enum class CallPart : uint8_t {
  kNone,
  kEntry,
  kExit,
  kWithin,  // A coroutine's suspend or resume.
};

// What tells one open call from all others in its process.
enum class CallIdentity : uint8_t {
  kOwnFrame,
  kSharedFrame,  // With its group. Calls of one group may nest there.
  kFirstWord,    // A coroutine's address.
};

// Where a gate leads: one of these, or a later gate, by its offset from the ProbeRules in words.
inline constexpr uint8_t kGateUnsure = 0;  // Run the tests.
inline constexpr uint8_t kGateRejects = 1;
inline constexpr uint8_t kGateAccepts = 2;  // With ProbeRules::gate_effects.
inline constexpr uint8_t kFirstGate = 4;
inline constexpr uint8_t kMaxGates = 63;

struct ProbeRules {
  uint32_t size;  // With all that follows it.
  uint32_t frame_shift;
  uint8_t first_gate;  // kFirstGate, or if there is none, the outcome.
  CallPart call_part;
  CallIdentity call_identity;
  uint8_t place_in_group;  // How many flags before this probe's its group starts.
  uint8_t effects;         // Those that need no test.
  uint8_t follows_entry;   // If not 0, the event is taken when its call was kept.
  uint16_t test_count;
  uint32_t tests;     // Their offset, like all others from the start of this struct.
  uint32_t contexts;  // A bit for each Context of record_contexts.h.
  uint8_t gate_effects;
  uint8_t reserved[7];
};
static_assert(sizeof(ProbeRules) == 8 * kFirstGate);

// In Gate::source, which is otherwise the offset of one of the words.
inline constexpr uint16_t kPointedSource = 0x4000;  // That word is a pointer, and is vouched for.
inline constexpr uint16_t kThreadIdSource = 0x8000;

// Gates are a shortcut that decides most events without running the bytecode. One asks whether
// (source & mask) - low <= span.
struct Gate {
  uint16_t source;
  uint16_t displacement;  // From a pointer to the 8 bytes that are tested.
  uint8_t if_within;
  uint8_t otherwise;
  uint16_t reserved;
  uint64_t mask;
  uint64_t low;
  uint64_t span;
};
static_assert(sizeof(Gate) == 8 * kFirstGate);

struct FilterTest {
  uint32_t accesses;  // An operand's number is the index of its first Access.
  uint32_t bytecode;
  uint32_t bytecode_size;
  uint16_t access_count;
  uint8_t effects;  // If it is true.
  uint8_t reserved;
};
static_assert(sizeof(FilterTest) == 16);

// The way to an operand starts at the words. Each Access moves on by `offset`, and looks at the
// `size` bytes there. Pointers and counts are as wide as the process's own.
enum class AccessKind : uint8_t {
  // These go on to the next Access.
  kFollow,   // The pointer.
  kRequire,  // That bit 0 is set, in the byte that is `argument` further on.
  kElement,  // Element `argument` of a sequence.
  // These give a word.
  kInteger,
  kBits,  // `argument` bits, from bit `first`.
  kHalf,  // These four become doubles.
  kBfloat,
  kX87,
  kQuad,
  kCount,  // Of a sequence.
  kConstant,
  kContext,  // The Context in `argument`.
  // These give text. If a word is wanted, the next Access says which.
  kString,       // At the pointer, up to a NUL or `argument` bytes, or with kHasBound fewer.
  kArrayText,    // Here, up to a NUL or `argument` bytes.
  kCountedText,  // A sequence.
  kShortString,  // libc++'s.
  kThreadName,
  kTextLength,
  kTextCharacter,  // Number `argument`.
};

enum AccessOption : uint8_t {
  kIsSigned = 1,
  kIsVouched = 2,
  kHasBound = 4,  // An int at `second` is a text's length at most, unless it is negative.
  kHasEnd = 8,    // A sequence's `second` is its end, not its count.
  kIsFixed = 16,  // It has no `second`, but `argument` elements.
};

inline constexpr uint32_t kMaxAccessSize = 64;
// How much of a text a filter sees where it cannot be read directly.
inline constexpr uint32_t kMaxCheckedText = 1024;

struct Access {
  AccessKind kind;
  uint8_t options;
  uint8_t size;
  uint8_t first;  // Within those bytes: a sequence's pointer, and its extent.
  uint8_t second;
  uint8_t reserved[3];
  uint32_t offset;
  uint32_t stride;
  uint64_t argument;
};
static_assert(sizeof(Access) == 24);

// A slot's plan area ends with the runtime's table of kept calls, which is zero at first.
constexpr uint32_t KeptCallsSize(uint32_t plans_size) {
  return plans_size >= 1024 ? std::bit_floor(plans_size / 16) : 0;
}
constexpr uint32_t KeptCallsOffset(uint32_t plans_size) {
  return (plans_size - KeptCallsSize(plans_size)) & ~63U;
}

}  // namespace weft::abi
