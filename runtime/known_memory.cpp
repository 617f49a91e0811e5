#include "runtime/known_memory.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include "runtime/state.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

using Range = abi::Module::Range;

// Further from the top than this, a frame is taken to be on a fiber's or a signal's stack.
constexpr uintptr_t kMaxStackDepth = uintptr_t{64} << 20;

struct Search {
  uintptr_t address;
  Range* ranges;
};

// Writable segments are left out: programs put guard pages into their own arrays.
int CollectRanges(dl_phdr_info* module, size_t /*size*/, void* argument) {
  const Search& search = *static_cast<Search*>(argument);
  const ElfW(Phdr)* const end = module->dlpi_phdr + module->dlpi_phnum;
  bool holds_address = search.address == 0;
  for (const ElfW(Phdr)* segment = module->dlpi_phdr; segment < end; ++segment) {
    holds_address |= segment->p_type == PT_LOAD &&
                     search.address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz;
  }
  if (!holds_address) return 0;

  Range* range = search.ranges;
  for (const ElfW(Phdr)* segment = module->dlpi_phdr; segment < end; ++segment) {
    if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R) continue;
    const uintptr_t begin = module->dlpi_addr + segment->p_vaddr;
    const bool adjoins =
        range->end != 0 && (begin & -abi::kPageSize) <= abi::RoundUpToPage(range->end);
    if (!adjoins && range->end != 0) range = search.ranges + 1;
    if (!adjoins) range->begin = begin;
    range->end = begin + segment->p_memsz;
  }
  return 1;
}

// For where process_vm_readv is missing, as under qemu-user: how many of `pages` in a row can be
// read. A signal mask is read before it turns out that there is no such way to apply one.
long CountReadable(const iovec* pages, long count) {
  const auto check = [](const void* at) { return Syscall(SYS_rt_sigprocmask, -1, at, nullptr, 8); };
  if (check(reinterpret_cast<void*>(8)) != -EFAULT) return 0;
  long readable = 0;
  while (readable < count && check(pages[readable].iov_base) == -EINVAL) ++readable;
  return readable;
}

// Checks page after page, from the top down to `target`. A guard page or a hole ends it for good,
// and shows that `target` is on some other stack.
void ExtendKnownStack(ThreadState& thread, uintptr_t target) {
  constexpr long kBatch = 16;
  while (thread.stack_low > target && !thread.stack_floor_found) {
    char bytes[kBatch];
    iovec pages[kBatch];
    long count = 0;
    for (uintptr_t page = thread.stack_low; count < kBatch && page > target; ++count) {
      page -= abi::kPageSize;
      pages[count] = {reinterpret_cast<void*>(page), 1};
    }
    const iovec local{bytes, sizeof bytes};
    const uintptr_t low = thread.stack_low;
    long read = Syscall(SYS_process_vm_readv, thread.tid, &local, 1, pages, count, 0);
    if (read == -ENOSYS) read = CountReadable(pages, count);
    if (read > 0) thread.stack_low = low - read * abi::kPageSize;
    thread.stack_floor_found = read != count;
  }
}

// The end of the stack that `frame` is on, as far as it is known.
uintptr_t KnownStackEnd(uintptr_t frame, bool may_check) {
  ThreadState& thread = weft_thread;
  if (thread.stack_top == 0) {
    // libc puts a thread's control block at the top of its stack, except for the first thread's.
    const bool is_main = static_cast<int32_t>(thread.tid) == weft_process.pid;
    // Without a guard page, nothing would tell the end of a stack from the memory below it.
    thread.stack_floor_found = !is_main && abi::LoadRelaxed(weft_image.stacks_may_adjoin);
    const uintptr_t top = is_main ? weft_image.main_stack_top : ThreadPointer();
    thread.stack_low = top & -abi::kPageSize;
    thread.stack_top = abi::RoundUpToPage(top + 1);
  }
  if (frame < thread.stack_top && thread.mode == ThreadMode::kOwn) {
    if (frame < thread.stack_low && thread.stack_top - frame < kMaxStackDepth && may_check) {
      ExtendKnownStack(thread, frame);
    }
    if (frame >= thread.stack_low) return thread.stack_top;
  }
  return abi::RoundUpToPage(frame + 1);
}

}  // namespace

void FindMainProgramMemory() {
  weft_image.main_stack_top = getauxval(AT_EXECFN);
  FindReadOnlyRanges(nullptr, weft_image.main_read_only);
}

void FindReadOnlyRanges(const void* address_in_module, Range (&ranges)[2]) {
  Search search{reinterpret_cast<uintptr_t>(address_in_module), ranges};
  dl_iterate_phdr(CollectRanges, &search);
}

uintptr_t KnownBytesAt(uintptr_t address, const abi::Module& module, uintptr_t frame,
                       bool may_check) {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (address >= here && frame >= here && frame - here < kMaxStackDepth) {
    const uintptr_t end = KnownStackEnd(frame, may_check);
    if (address < end) return end - address;
  }
  for (int i = 0; i < 4; ++i) {
    const Range& range = i < 2 ? module.read_only[i] : weft_image.main_read_only[i - 2];
    if (address >= range.begin && address < range.end) return range.end - address;
  }
  return 0;
}

}  // namespace weft::runtime
