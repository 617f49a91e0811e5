// The two ways in which the runtime waits. Both are bounded.
#pragma once

#include <linux/futex.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "runtime/clock.h"
#include "runtime/state.h"
#include "runtime/syscalls.h"

namespace weft::runtime {

class Deadline {
 public:
  explicit Deadline(uint32_t milliseconds) : length_(milliseconds * 1'000'000ULL) {}

  // Sleeps while `word` holds `seen`, for `step_ns` at most. False once the time, counted from the
  // first call, is up, or if the kernel refuses.
  bool Wait(const uint32_t& word, uint32_t seen, long step_ns = 20'000'000) {
    if (!MaySyscall()) return false;
    const uint64_t now = MonotonicNow();
    if (start_ == 0) start_ = now;
    if (now == 0 || now - start_ >= length_) return false;
    const timespec step{0, step_ns};
    const long result = Syscall(SYS_futex, &word, FUTEX_WAIT, seen, &step);
    return result == 0 || result == -EAGAIN || result == -EINTR || result == -ETIMEDOUT;
  }

 private:
  uint64_t length_;
  uint64_t start_ = 0;
};

// Held while mappings change, which is never on the way of an ordinary event. Signals wait, so that
// a handler's probe cannot find its own thread in here.
class ScopedSetup {
 public:
  ScopedSetup() {
    const uint64_t all = ~uint64_t{0};
    masked_ =
        MaySyscall() && Syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &old_mask_, sizeof all) == 0;
    Deadline deadline(2000);
    do {
      // Acquire: pairs with the destructor.
      held_ = __atomic_exchange_n(&weft_process.setup_lock, 1, __ATOMIC_ACQUIRE) == 0;
    } while (!held_ && deadline.Wait(weft_process.setup_lock, 1, 50'000));
  }
  ScopedSetup(const ScopedSetup&) = delete;
  ScopedSetup& operator=(const ScopedSetup&) = delete;
  ~ScopedSetup() {
    if (held_) abi::StoreRelease(weft_process.setup_lock, 0);
    if (masked_) Syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old_mask_, nullptr, sizeof old_mask_);
  }

  explicit operator bool() const { return held_; }

 private:
  uint64_t old_mask_ = 0;
  bool masked_ = false;
  bool held_ = false;
};

}  // namespace weft::runtime
