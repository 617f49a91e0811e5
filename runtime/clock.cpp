#include "runtime/clock.h"

#include <link.h>

#include <ctime>

#include "runtime/state.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

int (*g_vdso_clock)(clockid_t, timespec*);

bool SameText(const char* a, const char* b) {
  for (; *a == *b; ++a, ++b) {
    if (*a == '\0') return true;
  }
  return false;
}

// The kernel's own clock_gettime, which unlike libc's is certain to spare vector registers.
void FindVdsoClock() {
  // The vDSO is mapped whole, section headers included, and is linked at address 0.
  const uintptr_t base = weft_image.vdso;
  if (base == 0) return;
  const auto* elf = reinterpret_cast<const ElfW(Ehdr)*>(base);
  const auto* sections = reinterpret_cast<const ElfW(Shdr)*>(base + elf->e_shoff);
  for (const ElfW(Shdr)* section = sections; section < sections + elf->e_shnum; ++section) {
    if (section->sh_type != SHT_DYNSYM || section->sh_addr != section->sh_offset) continue;
    const auto* names = reinterpret_cast<const char*>(base + sections[section->sh_link].sh_offset);
    const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(base + section->sh_offset);
    for (size_t i = 0; i < section->sh_size / sizeof *symbols; ++i) {
      if (SameText(names + symbols[i].st_name, kVdsoClockSymbol)) {
        g_vdso_clock = reinterpret_cast<decltype(g_vdso_clock)>(base + symbols[i].st_value);
      }
    }
  }
}

}  // namespace

uint64_t MonotonicNow() {
  if (g_vdso_clock == nullptr) FindVdsoClock();
  timespec now{};
  if (g_vdso_clock != nullptr) {
    g_vdso_clock(CLOCK_MONOTONIC, &now);
  } else if (MaySyscall()) {
    Syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  }
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

}  // namespace weft::runtime
