#include "attach/kernel_symbols.h"

#include <algorithm>
#include <charconv>

#include "attach/program_tables.h"
#include "base/file.h"
#include "schema/context_layout.h"

namespace weft::attach {

KernelSymbols::KernelSymbols() : text_(ReadFile("/proc/kallsyms").value_or("")) {
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    uint64_t address = 0;
    const size_t digits =
        std::from_chars(line.data(), line.data() + line.size(), address, 16).ptr - line.data();
    if (address != 0 && line.size() > digits + 3 &&
        std::string_view("tTwW").find(line[digits + 1]) != std::string_view::npos)
      functions_.emplace_back(address, line.substr(digits + 3));
  }
  std::ranges::sort(functions_);
}

uint8_t* KernelSymbols::WriteStack(Bytes addresses, uint8_t* out) const {
  StackWriter writer(out);
  for (size_t at = 0; at + 8 <= addresses.size(); at += 8) {
    StackFrame frame{.address = LoadUnchecked<uint64_t>(&addresses[at]), .module = "[kernel]"};
    const auto after = std::ranges::lower_bound(functions_, frame.address, {},
                                                &std::pair<uint64_t, std::string_view>::first);
    if (after != functions_.begin()) {
      const std::string_view line = std::prev(after)->second;
      frame.function = line.substr(0, line.find('\t'));
      if (frame.function != line) frame.module = line.substr(frame.function.size() + 1);
    }
    // The first frames are those of the tracing itself.
    if (!frame.function.starts_with("bpf_") && !frame.function.starts_with("__bpf_trace"))
      writer.Add(frame);
  }
  return writer.Finish(addresses.size() < 8 * kWeftKernelFrames);
}

}  // namespace weft::attach
