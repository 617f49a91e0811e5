// What the running kernel lets this process do with BPF and uprobes.
#pragma once

#include "base/result.h"

namespace weft::attach {

struct KernelFeatures {
  // Many probes on one link, which then come and go at once. Else each is a perf event.
  bool has_multi_links = false;
  // The program can wait for memory that is not resident.
  bool can_sleep = false;
};

// An error says what is missing for attaching, and how to get it. WEFT_ATTACH=perf in the
// environment gives what a kernel before 6.10 would.
Result<KernelFeatures> ProbeKernel();

// Where a member of the kernel's task is, from the kernel's own types. 0 if that is unknown.
uint64_t ThreadPointerOffset();

}  // namespace weft::attach
