#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace weft::attach {

// Names the frames of kernel stacks, from /proc/kallsyms.
class KernelSymbols {
 public:
  KernelSymbols();

  // Writes return addresses as a context, and returns its end.
  uint8_t* WriteStack(Bytes addresses, uint8_t* out) const;

 private:
  std::string text_;
  std::vector<std::pair<uint64_t, std::string_view>> functions_;  // Each perhaps with "\t[module]".
};

}  // namespace weft::attach
