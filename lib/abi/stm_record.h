// A record on a channel of trace hardware: 32-bit words, of which the first has a timestamp.
// docs/formats/stm-records.md describes it.
//
// A *lane* is a channel as one process knows it. It belongs to one thread for a *tenure*. *Marks*
// divide its events into *blocks*, and say whose those are and how many there have been.
#pragma once

#include <cstdint>

#include "abi/record.h"

namespace weft::abi::stm {

inline constexpr uint32_t kRecordVersion = 1;

// The header's low byte. Below kFramed it is the number of words that follow, as in a ring.
inline constexpr uint32_t kFramed = 64;  // Plus that number, the first of which is the frame.
inline constexpr uint32_t kNear = 128;   // The header itself has the frame, near its lane's base.
inline constexpr uint32_t kLong = 255;   // The high half of a ring's header follows, and the frame.
inline constexpr uint32_t kSequenceShift = 8;
inline constexpr uint32_t kSequenceMask = 15;
inline constexpr uint32_t kShortIds = 1U << 20;

// kNear: bits 0-2 are the number of words, 12-24 the id, and 3-6 and 25-31 how far the frame is
// below the base, in steps of two.
inline constexpr uint32_t kNearIds = 1U << 13;
inline constexpr uint32_t kNearWords = 7;
inline constexpr uint32_t kNearSteps = 1U << 11;

constexpr uint32_t ShortHeader(uint32_t id, uint32_t low_byte) { return id << 12 | low_byte; }
constexpr uint32_t NearHeader(uint32_t id, uint32_t words, uint32_t steps) {
  return steps >> 4 << 25 | id << 12 | kNear | (steps & 15) << 3 | words;
}
constexpr uint32_t NearSteps(uint32_t header) { return header >> 25 << 4 | (header >> 3 & 15); }

// How a probe's words are shortened: three bits for each of the first ten say how many of its high
// bytes are left out. Later ids are not packed.
inline constexpr uint32_t kPackedIds = 1U << 18;
inline constexpr uint32_t kPackedWords = 10;
inline constexpr uint32_t kNeedsNoFrame = 1U << 31;
constexpr uint32_t KeptBytes(uint32_t packing, uint32_t word) {
  return word < kPackedWords ? 8 - (packing >> 3 * word & 7) : 8;
}
// A ReadResult becomes 16 bits: its size, and above that its state.
inline constexpr uint32_t kReadStateShift = 13;

// A block ends once it has this many words.
inline constexpr uint32_t kBlockWords = 512;
// write() takes a record in pieces of this many words. The driver cuts what exceeds a page.
inline constexpr uint32_t kWordsPerWrite = 1020;

inline constexpr uint32_t kFirstSum = 0x57656674;
constexpr uint32_t AddToSum(uint32_t sum, uint32_t word) {
  const uint32_t product = (sum ^ word) * 0x9e3779b1;
  return product << 13 | product >> 19;
}

// No probe has an id below 256. A reader skips those that it does not know.
enum class ControlId : uint32_t {
  kTick = 1,  // No words. Its timestamp and the next mark's `time` are a pair.
  kMark = 2,
  kModule = 3,
};
inline constexpr uint32_t kControlIds = 256;

enum MarkFlag : uint8_t {
  kOpens = 1,     // What came before on this channel is somebody else's.
  kCloses = 2,    // So is what follows.
  kUnsummed = 4,  // The block's last event was abandoned, so `sum` may not be right.
  kGuaranteed = 8,
  kModelled = 16,
};

// Both end with the sum of their other words, so that members can be added ahead of that.
struct Mark {
  uint8_t version;
  uint8_t flags;
  uint16_t lane;
  uint32_t tenure;  // Counts from 1, in each lane.
  uint64_t image;   // Names one recording of one program image.
  uint64_t count;   // Of the events that were begun in this lane, in all its tenures.
  uint64_t time;    // CLOCK_MONOTONIC, just before the tick.
  uint32_t spread;  // How much later it was just after the tick.
  int32_t pid;
  uint32_t tid;
  uint32_t frame_base;
  uint32_t sum;       // Of the words of the block's events.
  uint32_t unplaced;  // The image's events that have reached no channel.
  uint32_t capture;   // A bit for each Context, and from kDerefShift, which pointers are followed.
  uint32_t check;
};
static_assert(sizeof(Mark) == 64);
inline constexpr uint32_t kDerefShift = 28;

struct ModuleRecord {
  uint64_t image;
  uint64_t schema;  // A hash of its descriptors.
  uint64_t flags_address;
  uint32_t first_id;
  uint32_t check;
};
static_assert(sizeof(ModuleRecord) == 32);

}  // namespace weft::abi::stm
