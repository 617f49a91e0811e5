// How a source of events has call stacks unwound, without depending on what reads ELF and DWARF.
#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace weft {

// A thread as a probe found it.
struct StackSample {
  uint64_t ip = 0;
  uint64_t sp = 0;
  uint64_t fp = 0;    // rbp, ebp or x29.
  uint64_t link = 0;  // x30.
  // Whether `ip` follows a call, and is not the instruction that was about to run.
  bool ip_is_return_address = false;
  Bytes stack;  // From `sp` upwards.
};

// The call stacks of one program image.
class StackSource {
 public:
  virtual ~StackSource() = default;

  // Looks at what the process has mapped, and opens those files, so that its samples can be
  // unwound after it has gone. It also does so by itself when it meets an unknown address.
  virtual void Refresh() = 0;
  // Writes the stack as a context (context_layout.h), in at most kMaxStackSize bytes. Returns the
  // end.
  virtual uint8_t* Write(const StackSample& sample, uint8_t* out) = 0;
};

}  // namespace weft
