#include "runtime/lifecycle.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "runtime/byte_copy.h"
#include "runtime/checked_reader.h"
#include "runtime/daemons.h"
#include "runtime/environment.h"
#include "runtime/known_memory.h"
#include "runtime/modules.h"
#include "runtime/offer.h"
#include "runtime/shared_file.h"
#include "runtime/slots.h"
#include "runtime/vdso.h"
#include "runtime/waiting.h"
#include "writer/writer.h"

// Weak, so that libc is the only library named, and an older one serves.
#pragma weak __rseq_offset
#pragma weak __rseq_size

// pthread_atfork without the C start files, whose __dso_handle it needs.
extern "C" int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(), void* dso);

namespace weft::runtime {

// A constructor of their own would run after a static program's modules have registered.
constinit ProcessState weft_process{};
constinit ImageState weft_image{};
constinit thread_local ThreadState weft_thread{};
intptr_t weft_rseq_offset;

namespace {

// Makes a file for this process and moves the modules into it. Needs a ScopedSetup.
bool MoveToNewFile(uint32_t traits) {
  const long pid = Syscall(SYS_getpid);
  abi::Control* control = Failed(pid) ? nullptr : CreateSharedFile(UsedControlSize());
  if (control == nullptr) return false;
  const abi::Control* previous = weft_image.control;
  weft_image.control = control;
  weft_process.pid = control->pid = static_cast<int32_t>(pid);
  weft_process.stamp = ++weft_image.last_stamp;
  for (int i = 0; i < abi::kSlotCount; ++i) {
    abi::StoreRelaxed(weft_process.fast_views[1U << i], nullptr);
    abi::StoreRelaxed(weft_process.views[i], nullptr);
  }
  control->version = abi::kControlVersion;
  control->traits = traits | (weft_image.has_rseq ? uint32_t{abi::kHasRseq} : 0);
  ReshareModules(previous);
  // Release, both: they pair with the consumer's check and with weft_record.
  abi::StoreRelease(control->magic, abi::kControlMagic);
  abi::StoreRelease(weft_process.control, control);
  return true;
}

// Returns the slot options of the kinds of consumer that it could not reach.
uint32_t Offer() {
  const uint32_t missed = OfferToRecorders() ? 0 : uint32_t{abi::kAwaitOwner};
  return OfferToDaemons() ? missed : missed | abi::kDaemon;
}

// A daemon, or a recorder that launched the parent, wants the child too, and must hear if it
// cannot have it.
void ReportUntracedChild(abi::Control* parent, uint32_t kinds = abi::kAwaitOwner | abi::kDaemon) {
  ForEachLiveSlot(parent, [kinds](int, abi::Slot& slot) {
    if ((slot.config.options & kinds) != 0) abi::AddRelaxed(slot.untraced_children, 1);
  });
}

// Turns the parent's control page into blank memory. An interrupted probe may still look at it.
void ForgetControl(abi::Control* parent) {
  Syscall(SYS_mmap, parent, abi::kControlSize, PROT_READ | PROT_WRITE,
          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void AfterForkInChild() {
  if (!weft_image.wipes_on_fork) ClearBytes(&weft_process, sizeof weft_process);
  EnsureOwnMemory();
}

void FindRseq() {
  weft_image.has_rseq = &__rseq_size != nullptr && __rseq_size != 0;
  weft_rseq_offset =
      weft_image.has_rseq
          ? __rseq_offset
          : static_cast<intptr_t>(reinterpret_cast<uintptr_t>(weft_thread.no_rseq_area) -
                                  ThreadPointer());
}

// Whether a signal clears rseq_cs even as a system call returns, which TryCopyAfterCheck needs.
// Linux 6.19 stopped that, and after 7.0 it holds again, but only for an area of the first size.
bool SignalsClearSequence() {
  const uint32_t release = KernelVersion() >> 8;
  return weft_image.has_rseq && __rseq_size <= 32 && release != 0 &&
         (release < (6 << 8 | 19) || release > 7 << 8);
}

// Constructors run one at a time, under the dynamic loader's lock.
void Start() {
  weft_image.started = true;
  const char* disable = FindVariable("WEFT_DISABLE");
  weft_image.disabled = disable != nullptr && disable[0] != '\0' && disable[0] != '0';
  if (weft_image.disabled || !MaySyscall()) return;

  const int saved_errno = errno;  // getauxval sets it.
  FindRseq();
  weft_image.vdso = getauxval(AT_SYSINFO_EHDR);
  if (SignalsClearSequence()) FindHeap();
  FindRecorders();
  const bool filtered = Syscall(SYS_prctl, PR_GET_SECCOMP) > 0;
  FindDaemons(filtered);
  FindMainProgramMemory();
  // qemu-user agrees to any advice, and takes none.
  weft_image.wipes_on_fork =
      Syscall(SYS_madvise, &weft_process, sizeof weft_process, MADV_WIPEONFORK) == 0 &&
      Syscall(SYS_madvise, &weft_process, sizeof weft_process, -1) != 0;
  if (__register_atfork(nullptr, nullptr, AfterForkInChild, nullptr) == 0) {
    const ScopedSetup setup;
    if (setup) MoveToNewFile(filtered ? uint32_t{abi::kBornFiltered} : 0);
  }
  if (weft_process.control == nullptr) Offer();  // Of nothing, so that consumers can say so.
  errno = saved_errno;
}

}  // namespace

bool EnsureOwnMemory() {
  if (!weft_image.wipes_on_fork && weft_process.control != nullptr && MaySyscall() &&
      Syscall(SYS_getpid) != weft_process.pid) {
    ClearBytes(&weft_process, sizeof weft_process);
  }
  if (abi::LoadAcquire(weft_process.control) != nullptr) return true;
  abi::Control* parent = weft_image.control;
  if (parent == nullptr || weft_process.gave_up) return false;
  if (!MaySyscall()) {
    weft_process.gave_up = true;
    ReportUntracedChild(parent);
    return false;
  }
  {
    const ScopedSetup setup;
    if (!setup || weft_process.control != nullptr) return weft_process.control != nullptr;
    LeaveParentsFile();
    stm::LeaveParentsChannels();
    if (!MoveToNewFile(abi::kForked | (parent->traits & abi::kBornFiltered))) {
      weft_process.gave_up = true;
      UnshareModules();
    }
  }
  weft_process.gave_up ? ReportUntracedChild(parent) : ReportUntracedChild(parent, Offer());
  ForgetControl(parent);
  return !weft_process.gave_up;
}

void RegisterModule(abi::Module* module) {
  const bool first = !weft_image.started;
  if (first) Start();
  if (weft_image.disabled || !EnsureOwnMemory()) return;
  if (module->version <= abi::kModuleVersion) FindReadOnlyRanges(module, module->read_only);
  {
    const ScopedSetup setup;
    const bool possible = setup && MaySyscall();
    if (!possible) abi::AddRelaxed(weft_process.control->modules_left_out, 1);
    if (!possible || !AddModule(*module)) return;
  }
  if (first) Offer();
  AwaitConsumers();
}

void UnregisterModule(abi::Module* module) {
  if (weft_image.control == nullptr) return;
  const ScopedSetup setup;
  if (setup) stm::EndBlocks();
  RemoveModule(*module);
}

int Reopen() {
  if (weft_image.disabled) return 0;
  if (!MaySyscall()) return EPERM;
  if (!EnsureOwnMemory()) return ENOMEM;
  {
    const ScopedSetup setup;
    if (!setup) return EAGAIN;
    if (SharedFileDescriptor() >= 0) return 0;
    if (IsRecorded()) return EBUSY;
    if (!MoveToNewFile(0)) return ENOMEM;
  }
  Offer();
  return 0;
}

}  // namespace weft::runtime
