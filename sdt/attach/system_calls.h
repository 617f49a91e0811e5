// The kernel's system calls, as events with LTTng's names.
#pragma once

#include <string>

#include "functions/target.h"

namespace weft::attach {

struct SystemCall {
  std::string_view name;
  uint32_t number;
};
std::span<const SystemCall> AllSystemCalls();

// syscall_entry_NAME, with the parameters that the kernel's own tracing describes, or
// syscall_exit_NAME with `ret`.
functions::Target DescribeSystemCall(std::string_view name, bool is_exit,
                                     probes::ProbeTable& table);

}  // namespace weft::attach
