// The control page: the start of the memfd that a traced process shares with its consumers.
//
//   | Control | ranges, handed out from `cursor`: a module's flags, or a slot's rings and plans |
//
// All zeros means off. The runtime owns the header and the module table; a consumer owns the slot
// that it has claimed, and that slot's bit in each flag. Neither side trusts what the other wrote.
// docs/formats/shared-memory.md has the protocol.
#pragma once

#include <cstdint>

#include "abi/module.h"

namespace weft::abi {

inline constexpr uint64_t kControlMagic = 0x4c525443'54464557;  // "WEFTCTRL"
inline constexpr uint32_t kControlVersion = 1;
inline constexpr char kMemfdName[] = "weft";
inline constexpr uint32_t kMaxModules = 1024;
inline constexpr uint32_t kIdsPerPage = 256;  // A module's first id is a multiple of this.
inline constexpr uint32_t kMaxIds = uint32_t{1} << 31;
inline constexpr uint64_t kMaxFileSize = uint64_t{1} << 44;
// Whoever grows the file leaves this much over, for a runtime that has lost its descriptor.
inline constexpr uint64_t kFileSlack = uint64_t{16} << 20;

// The sockets of the recorders that launched this process, separated by colons.
inline constexpr char kRecorderVariable[] = "WEFT_RECORDER";
// The nearest one's socket also reaches descendants whose environment is cleared: the number in its
// name, with this tag, is their soft RLIMIT_LOCKS, which Linux inherits but does not enforce.
inline constexpr char kRecorderSocketPrefix[] = "/tmp/weft-record-";
inline constexpr int kRecorderNumberDigits = 12;
inline constexpr uint64_t kRecorderLimitTag = uint64_t{0x5745} << 48;

// Sent to a recorder's socket along with the memfd. The recorder hangs up when it is ready.
struct Offer {
  uint64_t magic;
  uint32_t version;
  uint32_t reserved;
};

enum class FullPolicy : uint32_t { kDiscard, kBlock, kOverwrite };
enum class Clock : uint32_t {
  kMonotonic,
  kTimeStampCounter,  // x86's
  kVirtualCounter,    // Arm's
#ifdef __aarch64__
  kCycleCounter = kVirtualCounter,
#else
  kCycleCounter = kTimeStampCounter,
#endif
};
// A process under an emulator cannot read its consumer's counter. It gives CLOCK_MONOTONIC instead,
// with this bit set.
inline constexpr uint64_t kMonotonicTag = uint64_t{1} << 63;

enum SlotOption : uint32_t {
  kAwaitOwner = 1,      // A new module waits for as long as the owner lives.
  kNoCheckedReads = 2,  // Follow no pointer that would take a system call.
  kUnknownFilter = 4,   // The process started under a seccomp filter: never try such a call.
  kDaemon = 8,          // The owner wants every child, and hears of those that cannot offer.
  kWatchesCode = 16,    // The owner unwinds stacks, so it wants a request after any dlopen.
  kSendsToStm = 32,     // Its one ring's memory is a stm::Area (stm_area.h).
};

struct SlotConfig {
  uint64_t offset;  // Of the slot's range in the file; see ring_layout.h.
  uint64_t size;
  uint32_t cpu_rings;
  uint32_t locked_rings;
  uint32_t sub_buffer_shift;
  uint32_t sub_buffer_count;
  uint32_t plans_size;
  FullPolicy policy;
  uint32_t block_timeout_ms;
  Clock clock;
  uint32_t options;
  uint32_t contexts;  // Reserved: a bit for each context that follows a record's payload.
};

struct Slot {
  uint32_t owner;  // A robust futex: 0, its consumer's thread id, or FUTEX_OWNER_DIED.
  uint32_t epoch;  // Names a use of the slot. 0 while `config` is being written or out of use.
  uint32_t last_epoch;
  uint32_t acknowledged;  // The last Control::request that the owner has dealt with. A futex.
  SlotConfig config;
  // The rest is the runtime's.
  uint64_t unplaced_lost;  // Events that reached no ring.
  uint32_t map_error;      // Why the range could not be mapped.
  uint32_t missed_modules;
  uint32_t untraced_children;
  uint32_t cleared_flags;  // Counts flags cleared on behalf of a dead owner.
  uint32_t reserved[8];
};
static_assert(sizeof(Slot) == 128);

enum class ModuleState : uint32_t {
  kUnused,
  kLoaded,
  kUnloaded,
  kTooNew,     // Module::version is unknown to the runtime.
  kBadLayout,  // The flags do not have pages of their own.
  kNoRoom,     // The flags could not be mapped.
};

struct ModuleEntry {
  ModuleState state;  // Written last.
  uint32_t version;
  uint32_t first_id;  // Never used again, even after dlclose.
  uint32_t flag_count;
  uint64_t flags_offset;  // In the file.
  uint64_t flags_address;
  uint64_t descriptors_address;
  uint64_t descriptors_size;
  uint64_t schema_key;  // A consumer's name for the descriptors, passed on to forked children.
  uint32_t plans[kSlotCount];  // Where in each slot's plan area this module's plans start.
  uint64_t reserved;
};
static_assert(sizeof(ModuleEntry) == 96);

enum ProcessTrait : uint32_t {
  kHasRseq = 1,
  kForked = 2,
  kSandboxed = 4,  // It has installed a seccomp filter, so the runtime makes no more system calls.
  kBornFiltered = 8,  // Its program started under a seccomp filter, and set-up survived that.
};

struct Control {
  uint64_t magic;  // Written last.
  uint32_t version;
  int32_t pid;  // As the process sees it.
  uint32_t traits;
  uint32_t request;  // Counts changes to the module table.
  uint32_t module_count;
  uint32_t modules_left_out;  // For want of table entries or ids.
  uint64_t cursor;
  uint64_t file_size;   // It is at least this long.
  uint64_t mapped_end;  // In a sandbox, the runtime can reach no range beyond this.
  uint64_t reserved[9];
  Slot slots[kSlotCount];
  ModuleEntry modules[kMaxModules];
};
static_assert(offsetof(Control, slots) == 128);

constexpr uint64_t RoundUpToPage(uint64_t size) {
  return (size + kPageSize - 1) & -uint64_t{kPageSize};
}
inline constexpr uint64_t kControlSize = RoundUpToPage(sizeof(Control));

// Whether Slot::owner names a live consumer. The kernel clears the id when that dies.
constexpr bool OwnerLives(uint32_t owner) { return (owner & 0x3fffffff) != 0; }

}  // namespace weft::abi
