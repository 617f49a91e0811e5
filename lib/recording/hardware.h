// What a recording needs of trace hardware, which hw-stm provides. The recorder still turns probes
// on and gives them their plans, but their events go to the hardware and never reach it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <span>

#include "abi/control.h"
#include "schema/trace_sink.h"

namespace weft::recording {

struct Module;
struct Options;

// One program image that writes to the hardware.
class HardwareWriter {
 public:
  virtual ~HardwareWriter() = default;

  // Before the module's probes are turned on.
  virtual Result<> AddModule(uint32_t index, const abi::ModuleEntry& entry,
                             const Module& module) = 0;
  // Returns whether there was much to do.
  virtual bool Service(bool flush) = 0;
  // Its probes are off, or it has ended. Returns whether a thread is still within an event.
  virtual bool Finish(bool ended, std::optional<int> wait_status) = 0;
};

class Hardware {
 public:
  struct Process {
    pid_t pid;  // As the recorder sees it.
    const ProcessInfo& info;
    uint64_t monotonic_offset;  // How far its clock is ahead of the recorder's.
    const abi::Slot& slot;
    std::span<uint8_t> area;  // All zeros, where its rings would be.
    std::function<void(const std::string&)> notice;
  };

  virtual ~Hardware() = default;

  virtual Result<std::unique_ptr<HardwareWriter>> Open(const Options& options, Process process) = 0;
  // Where the events go, and how to get them.
  virtual std::string Describe() const = 0;
};

}  // namespace weft::recording
