// The channels that a process has from the driver, for one recording slot.
#pragma once

#include "abi/stm_area.h"
#include "runtime/state.h"
#include "writer/stimulus.h"

#pragma GCC visibility push(hidden)
namespace weft::stm {

inline abi::stm::Area& AreaOf(const runtime::SlotView& view) {
  return *reinterpret_cast<abi::stm::Area*>(view.data);
}

// Unlike an epoch, it differs from one shared file to the next. Never 0.
inline uint32_t RecordingOf(const runtime::SlotView& view) {
  return static_cast<uint32_t>(AreaOf(view).setup.image) | 1;
}

// Private, so that nothing in shared memory can lead a store astray. All zeros means none.
struct Ports {
  using Sender = bool (*)(const runtime::SlotView& view, Ports& ports, uint32_t lane,
                          const Word* words, uint32_t count);
  struct Port {
    Sender send;      // Null once the program has closed its descriptor.
    uintptr_t place;  // The channel's address, or a descriptor.
  };

  uint32_t recording;
  uint32_t count;
  uint32_t next_to_check;  // For a thread that has ended.
  int spare_fd;            // It was refused channels. Closing it could turn the STM off.
  uint64_t device;
  uint64_t inode;
  // Their addresses are kept from one recording to the next, since a writer may be paused in one.
  uint32_t page_count;
  uint32_t page_size;
  uintptr_t pages[abi::stm::kMaxLanes / 16];
  Port ports[abi::stm::kMaxLanes];
};

extern Ports* g_ports[abi::kSlotCount];

// These need a ScopedSetup.

// Those of the view's recording, for which an earlier one's are given back. Null on failure.
Ports* PortsFor(const runtime::SlotView& view, int slot);
// Asks the driver for more. On failure, the area says why.
bool AddPorts(const runtime::SlotView& view, Ports& ports);
void ReleasePorts(Ports& ports);

}  // namespace weft::stm
#pragma GCC visibility pop
