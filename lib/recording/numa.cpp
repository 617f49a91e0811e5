#include "recording/numa.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bitset>
#include <filesystem>
#include <vector>

namespace weft::recording {
namespace {

constexpr int kMaxNodes = 1024;

// -1 for a CPU that is absent, or where the kernel knows no nodes.
int NodeOf(uint32_t cpu) {
  static std::vector<int> nodes;
  while (nodes.size() <= cpu) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu{}", nodes.size());
    int& node = nodes.emplace_back(-1);
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.starts_with("node")) node = std::atoi(name.c_str() + 4);
    }
  }
  return nodes[cpu];
}

}  // namespace

void PlaceRingsOnNodes(const Mapping& rings, uint32_t cpu_count, uint64_t stride) {
  for (uint32_t first = 0, end = 0; first < cpu_count; first = end) {
    const int node = NodeOf(first);
    while (end < cpu_count && NodeOf(end) == node) ++end;
    if (node < 0 || node >= kMaxNodes) continue;
    const auto mask = std::bitset<kMaxNodes>().set(node);
    // Only preferred, so that a full node fails no page fault. If it is refused, the first touch
    // decides, which is mostly the same.
    syscall(SYS_mbind, rings.data() + first * stride, (end - first) * stride, MPOL_PREFERRED, &mask,
            kMaxNodes + 1, 0);
  }
}

}  // namespace weft::recording
