#include "runtime/contexts.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "runtime/byte_copy.h"
#include "runtime/clock.h"
#include "runtime/known_memory.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

using abi::Context;
using abi::ContextBit;

constexpr int kFirstId = static_cast<int>(Context::kUid);
constexpr int kFirstNamespace = static_cast<int>(Context::kCgroupNs);
constexpr uint32_t kAskedOfKernel =
    (2 * ContextBit(Context::kThreadName) - 1) & -ContextBit(Context::kUid);
constexpr char kNamespaces[][32] = {"/proc/thread-self/ns/cgroup", "/proc/thread-self/ns/ipc",
                                    "/proc/thread-self/ns/mnt",    "/proc/thread-self/ns/net",
                                    "/proc/thread-self/ns/pid",    "/proc/thread-self/ns/time",
                                    "/proc/thread-self/ns/user",   "/proc/thread-self/ns/uts"};

struct Identity {
  uint64_t period;
  uint32_t changes;
  uint32_t tid;
  uint32_t asked;  // A bit for each Context, as is the next.
  uint32_t known;
  uint32_t numbers[static_cast<int>(Context::kThreadName) - kFirstId];
  uint8_t name[abi::kThreadNameSize];
};

constinit thread_local Identity identity{};
uint32_t changes;

// Returns the bits of the contexts that one call answers for.
[[gnu::noinline]] uint32_t Ask(Identity& own, int context) {
  uint32_t answered = 1U << context;
  long result = 0;
  if (context == static_cast<int>(Context::kThreadName)) {
    result = Syscall(SYS_prctl, PR_GET_NAME, own.name);
  } else if (context < kFirstNamespace) {
    const int kind = (context - kFirstId) / 3;
    uint32_t* ids = &own.numbers[3 * kind];
    result = kind == 0 ? Syscall(SYS_getresuid, ids, ids + 1, ids + 2)
                       : Syscall(SYS_getresgid, ids, ids + 1, ids + 2);
    answered = 7U << (kFirstId + 3 * kind);
  } else {
    struct statx status;
    result =
        Syscall(SYS_statx, AT_FDCWD, kNamespaces[context - kFirstNamespace], 0, STATX_INO, &status);
    if (result == 0) own.numbers[context - kFirstId] = status.stx_ino;
  }
  own.known = result == 0 ? own.known | answered : own.known & ~answered;
  return answered;
}

// Changes about once a millisecond.
uint64_t CoarseTime(abi::Clock clock) {
  return ReadClock(clock) >> (clock == abi::Clock::kCycleCounter ? MillisecondBits() : 20);
}

// The thread's identity, with all of `wanted` that can be had.
[[gnu::always_inline]] inline const Identity& Learn(const SlotView& view, uint32_t wanted) {
  Identity& own = identity;
  const uint32_t changes_now = abi::LoadRelaxed(changes);
  if (own.changes != changes_now || own.tid != weft_thread.tid) [[unlikely]] {
    own.asked = own.known = 0;
    own.changes = changes_now;
    own.tid = weft_thread.tid;
  }
  // In a sandbox, what was known stays.
  if (!MayAskKernel(view)) return own;
  if (const uint64_t period = CoarseTime(view.config.clock); period != own.period) {
    own.period = period;
    own.asked = 0;
  }
  while ((wanted & ~own.asked) != 0) own.asked |= Ask(own, __builtin_ctz(wanted & ~own.asked));
  return own;
}

uint64_t KnownNumber(const Identity& own, int context) {
  return (own.known >> context & 1) != 0 ? own.numbers[context - kFirstId] : abi::kUnknownContext;
}

uint64_t Cpu(const SlotView& view) {
  uint32_t cpu = CurrentCpu(weft_rseq_offset);
  if (weft_image.has_rseq && cpu <= INT32_MAX && weft_thread.mode == ThreadMode::kOwn) return cpu;
  return MayAskKernel(view) && Syscall(SYS_getcpu, &cpu) == 0 ? cpu : abi::kUnknownContext;
}

}  // namespace

uint64_t ContextNumber(const Hit& hit, const SlotView& view, Context context) {
  switch (context) {
    case Context::kPid:
      return weft_process.pid;
    case Context::kTid:
      return hit.tid;
    case Context::kCpu:
      return Cpu(view);
    case Context::kPthreadId:
      return pthread_self();
    case Context::kIp:
      return ReadSite(hit.saved).ip;
    default:
      if (context >= Context::kThreadName) return abi::kUnknownContext;
      return KnownNumber(Learn(view, ContextBit(context)), static_cast<int>(context));
  }
}

const uint8_t* ThreadName(const SlotView& view) {
  const Identity& own = Learn(view, ContextBit(Context::kThreadName));
  return (own.known & ContextBit(Context::kThreadName)) != 0 ? own.name : nullptr;
}

void WriteContexts(const Hit& hit, const SlotView& view, uint32_t contexts, uint8_t* out) {
  const Identity& own =
      (contexts & kAskedOfKernel) != 0 ? Learn(view, contexts & kAskedOfKernel) : identity;
  for (uint32_t left = contexts & abi::kNumberContexts; left != 0; left &= left - 1, out += 8) {
    const int context = __builtin_ctz(left);
    const uint64_t number = context >= kFirstId
                                ? KnownNumber(own, context)
                                : ContextNumber(hit, view, static_cast<Context>(context));
    __builtin_memcpy(out, &number, sizeof number);
  }
  if ((contexts & ContextBit(Context::kThreadName)) == 0) return;
  CopyBytes(out, own.name, sizeof own.name);
  if ((own.known & ContextBit(Context::kThreadName)) == 0) out[0] = 0;
}

uint32_t IncludeStack(const Hit& hit, const SlotView& view, const uint8_t* record, uint32_t size,
                      abi::StackHead& head) {
  head.registers = ReadSite(hit.saved);
  const uintptr_t distance = head.registers.sp - reinterpret_cast<uintptr_t>(record);
  head.stack_offset = distance - sizeof(abi::RecordPrefix);
  const uintptr_t known =
      KnownBytesAt(head.registers.sp, *hit.module, hit.frame, MayAskKernel(view));
  const uint32_t room = view.capacity < abi::kMaxRecordSize ? view.capacity : abi::kMaxRecordSize;
  if (distance < size || distance >= room) return size;
  const uint32_t whole = distance + (known < abi::kMaxStackCopy ? known : abi::kMaxStackCopy);
  return (whole < room ? whole : room) & ~7U;
}

void ForgetIdentities() { abi::AddRelaxed(changes, 1); }

}  // namespace weft::runtime
