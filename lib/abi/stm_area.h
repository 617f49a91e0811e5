// What a slot with kSendsToStm holds in place of its ring's data. All zeros at first.
#pragma once

#include <cstdint>

#include "abi/control.h"
#include "abi/stm_record.h"

namespace weft::abi::stm {

inline constexpr uint32_t kMaxLanes = 1024;

enum class Transport : uint32_t {
  kWrite,  // One system call for each record, through the driver's p_basic protocol.
  kCoreSight,
  kTraceHub,
  kModel,  // CoreSight's stores, into Area::bus.
};

// The consumer writes this before it publishes the slot.
struct Setup {
  uint64_t image;
  uint64_t clock_offset;  // How far the process's CLOCK_MONOTONIC is ahead of the consumer's.
  Transport transport;
  uint32_t is_guaranteed;
  uint32_t page_size;
  uint32_t max_lanes;
  int32_t pid;
  uint32_t capture;  // As in a Mark.
  char policy_node[24];
  char device[192];
};
static_assert(sizeof(Setup) == 256);

struct KnownModule {
  uint64_t schema;
  uint64_t flags_address;
  uint32_t first_id;
  uint32_t reserved;
};

// Only its thread changes it. The consumer reads it at the end, as the lane's last mark.
struct alignas(64) Lane {
  uint32_t tid;   // 0 while it has no tenure.
  uint32_t busy;  // While a record is being written: the writer's stack address, with bit 0 set.
  uint64_t count;
  uint32_t sum;
  uint32_t words;  // In this block.
  uint32_t beat;
  uint32_t frame_base;
  uint32_t tenure;
  uint32_t module_changes;
  uint32_t channel;      // The hardware's number for it.
  uint32_t has_dropped;  // The model has lost a store of it since the last that it took.
  uint32_t reserved[4];
  // A bit for each entry of the module table: used in this block, and named since the last began.
  uint32_t used[kMaxModules / 32];
  uint32_t named[kMaxModules / 32];
};
static_assert(sizeof(Lane) == 320);

enum class Step : uint32_t { kOpen = 1, kAssign, kWrite };

// The model's FIFO. An entry is a store or a time. A writer fills the first free one with one
// compare-and-swap, so none is ever left half-written.
struct Bus {
  static constexpr uint32_t kSize = 1U << 18;
  static constexpr int kAddressShift = 32;  // The value is below it.
  static constexpr int kCpuShift = 50;
  static constexpr uint64_t kIsTime = uint64_t{1} << 54;  // Nanoseconds are below it.
  static constexpr uint64_t kFollowsLoss = uint64_t{1} << 55;
  static constexpr int kLapShift = 56;
  static constexpr uint32_t kLapMask = 255;

  // What the entry at `position` has in its top bits once it is filled.
  static constexpr uint32_t Lap(uint32_t position) { return (position / kSize + 1) & kLapMask; }

  alignas(64) uint32_t head;      // A hint: no entry before it is free.
  uint32_t gave_up;               // `consumed` + 1 at the last timeout.
  alignas(64) uint32_t consumed;  // The consumer's.
  alignas(64) uint64_t entries[kSize];
};

struct Area {
  Setup setup;
  // The consumer's. Writers read no clock: a lane gets a mark when it finds that `beat` has moved.
  alignas(64) uint32_t beat;
  uint32_t module_changes;
  // The runtime's.
  alignas(64) uint32_t lane_count;
  uint32_t ran_out;
  Step failed_step;
  uint32_t error;

  alignas(64) KnownModule modules[kMaxModules];  // By table index; set before their flags are.
  Lane lanes[kMaxLanes];
  uint32_t packings[kPackedIds];
  Bus bus;
};
static_assert(offsetof(Area, modules) == 384 && sizeof(Area) == 3'498'496);

}  // namespace weft::abi::stm
