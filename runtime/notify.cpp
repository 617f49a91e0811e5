#include "runtime/notify.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "runtime/contexts.h"
#include "runtime/lifecycle.h"
#include "runtime/shared_file.h"
#include "runtime/slots.h"
#include "runtime/waiting.h"

namespace weft::runtime {
namespace {

void SetMode(ThreadMode mode) {
  weft_thread.mode = mode;
  weft_thread.stamp = 0;
}

// The child runs on this thread's storage, and would take the parent's CPU for its own.
void Suspend() {
  ++weft_thread.suspended;
  weft_thread.stamp = 0;
}

void Resume() {
  if (weft_thread.suspended > 0) --weft_thread.suspended;
}

void EnterSandbox() {
  if (MaySyscall() && EnsureOwnMemory()) {
    if (const ScopedSetup setup; setup) MapAhead();
    __atomic_fetch_or(&weft_process.control->traits, abi::kSandboxed, __ATOMIC_RELAXED);
  }
  abi::StoreRelaxed(weft_image.sandboxed, true);
}

// Strict mode also takes the cycle counter away.
void EnterStrictMode() {
  EnterSandbox();
  SetMode(ThreadMode::kNoClock);
}

// Programs test for seccomp with calls that are certain to fail.
void BeforePrctl(int option, int argument, long filter) {
  if (option == PR_SET_SECCOMP && argument == SECCOMP_MODE_STRICT) EnterStrictMode();
  if (option == PR_SET_SECCOMP && argument == SECCOMP_MODE_FILTER && filter != 0) EnterSandbox();
  if (option == PR_SET_TSC) {
    abi::StoreRelaxed(weft_image.clock_may_fault, true);
    SetMode(argument == PR_TSC_SIGSEGV ? ThreadMode::kNoClock : ThreadMode::kOwn);
  }
}

// A library without probes announces nothing, and may be gone before its frames are unwound.
void ShowNewCode() {
  bool is_wanted = false;
  ForEachLiveSlot(weft_process.control, [&](int, const abi::Slot& slot) {
    is_wanted |= (abi::LoadRelaxed(slot.config.options) & abi::kWatchesCode) != 0;
  });
  if (!is_wanted || !MaySyscall()) return;
  if (const ScopedSetup setup; setup) abi::AddRelaxed(weft_process.control->request, 1);
  AwaitConsumers();
}

bool ActsAsVfork(long flags) { return (flags & CLONE_VM) != 0 && (flags & CLONE_VFORK) != 0; }

}  // namespace

void Notify(abi::Notification what, long first, long second, long third, long fourth) {
  switch (what) {
    case abi::Notification::kBeforeVfork:
      Suspend();
      break;
    case abi::Notification::kAfterVfork:
      if (first != 0) Resume();
      break;
    case abi::Notification::kBeforeClone:
      if ((first & (CLONE_VM | CLONE_VFORK)) == CLONE_VM) weft_image.heap_begin = 0;
      if (ActsAsVfork(first)) {
        Suspend();
      } else if ((first & (CLONE_VM | CLONE_SETTLS)) == CLONE_VM) {
        SetMode(ThreadMode::kShared);
      }
      break;
    case abi::Notification::kAfterClone:
      if (ActsAsVfork(first)) Resume();
      break;
    case abi::Notification::kBeforePrctl:
      BeforePrctl(static_cast<int>(first), static_cast<int>(second), third);
      break;
    case abi::Notification::kBeforeSyscall: {
      const int operation = static_cast<int>(second);
      if (first == SYS_prctl) BeforePrctl(operation, static_cast<int>(third), fourth);
      if (first == SYS_seccomp && operation == SECCOMP_SET_MODE_STRICT &&
          static_cast<int>(third) == 0)
        EnterStrictMode();
      if (first == SYS_seccomp && operation == SECCOMP_SET_MODE_FILTER && fourth != 0)
        EnterSandbox();
      break;
    }
    case abi::Notification::kCustomStack:
      abi::StoreRelaxed(weft_image.stacks_may_adjoin, true);
      break;
    case abi::Notification::kIdentityChanged:
      ForgetIdentities();
      break;
    case abi::Notification::kAfterDlopen:
      ShowNewCode();
      break;
    case abi::Notification::kBeforeFilter:
      EnterSandbox();
      break;
  }
}

}  // namespace weft::runtime
