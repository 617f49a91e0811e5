// What the BPF program and its loader agree on. This is C, and C++.
#pragma once

#include <linux/types.h>

enum {
  kWeftMaxWordBytes = 1024,
  kWeftMaxFetches = 192,
  kWeftMaxSteps = 48,
  kWeftMaxReadBytes = 4096,
  kWeftMaxSimpleWords = 6,
  kWeftMaxSitesAtOnce = 3,  // At one address.
  kWeftMaxSystemCalls = 1024,
  kWeftUserStackBytes = 24576,
  kWeftKernelFrames = 64,
  kWeftRegisters = 64,
  kWeftZeroRegister = 34,
  kWeftThreadRegister = 35,
};

enum WeftSiteOption {
  kWeftLoop = 1,          // No event: the thread is about to pass `other`, but not in a new call.
  kWeftIndirectTail = 2,  // An event only if word 0 is outside the ranges `inside`.
  kWeftHold = 4,          // No event: a library has been loaded, so the thread waits at the gate.
  kWeftNeedsThread = 8,   // A fetch uses the thread pointer.
  kWeftSimple = 16,       // Always an event, of a few whole registers: fetch n is word n.
};

// A probe's cookie is a slot in its upper half and a site in its lower. Site 0 is none.
struct WeftSite {
  __u32 condition;  // isa::Condition
  __u32 next;       // A further site at this address.
  __u32 other;
  __u32 first_entry;  // Its fetches, and then its steps.
  __u16 fetch_count;
  __u16 step_count;
  __u16 words_size;
  __u8 frame_register;
  __u8 options;
  __s32 frame_offset;
  __u32 reserved;
  struct {
    __s32 begin;  // From the program counter.
    __u32 size;
  } inside[2];
};

// Puts `size` bytes of an isa::Operand into the event's words.
struct WeftFetch {
  __s64 offset;
  __u16 to;
  __u16 size;
  __u8 base;
  __u8 index;
  __u8 scale;
  __u8 first_byte;  // kWeftInMemory for an operand in memory.
};
enum { kWeftInMemory = 255, kWeftNoRead = 255 };

// As abi::ReadStep. One of the kind kWeftNoRead is not followed.
struct WeftStep {
  __u8 kind;
  __u8 options;
  __u16 source;
  __u16 pointer_offset;
  __u16 extent_offset;
  __u16 guard_offset;
  __u16 limit;
  __u32 element_size;
};

union WeftEntry {
  struct WeftFetch fetch;
  struct WeftStep step;
};

// One traced process. Slot 0 stands for all that have none of their own.
struct WeftSlot {
  __u64 namespace_device;  // Of the pid namespace in which its ids are given. 0 for the host's.
  __u64 namespace_inode;
  __u64 lost;
  __u32 pid;  // In that namespace. Slot 0 has the consumer's, whose hits make no events.
  __u16 is_gated;
  __u16 hits;  // Roughly.
};

// The payload follows: the words, and a result for each step, as in abi/read_plan.h. Then come, if
// they are wanted, WeftExtras, the kernel's frames, and the registers.
//
// The user's stack comes before, in records of site 0 whose `frame` is their offset into it.
struct WeftRecord {
  __u64 time;
  __u32 site;
  __u32 slot;
  __u32 pid;
  __u32 tid;
  __u32 frame;
  __u32 failed;  // A bit for each fetch that failed. The last stands for all later ones too.
  __u16 cpu;
  __u16 payload_size;
  __u16 kernel_stack_size;
  __u16 user_stack_size;
  char name[16];
};

struct WeftExtras {
  __u64 ids;     // As the host has them: the process's above the thread's.
  __u64 owners;  // The group above the user.
  __u64 ip;
  __u64 thread_pointer;
};

// Fixed before the program is loaded, so that the kernel drops the code that is not needed.
struct WeftSettings {
  __u64 hold_bytes;  // A gated thread waits once the ring holds so much. Or 0.

  __u64 clock_offset;  // Of the consumer's time namespace, of which the kernel's helper knows
                       // nothing.
  __u32 wants_user_stack;
  __u32 wants_kernel_stack;
  __u32 wants_extras;
  __u32 reserved;
};

// Indexes into the map `controls`.
enum WeftControl {
  kWeftTracksAll,            // Whether system calls are taken from processes that have no slot.
  kWeftThreadPointerOffset,  // In the kernel's task.
  kWeftLibraryHolds,         // How often kWeftHoldSignal has been sent for each cause.
  kWeftFullHolds,
  kWeftFirstSystemCall,  // The sites of entry and exit, for each number.
};

// SIGURG, which the gate takes away again. Should the gate have died, it is ignored by default.
enum { kWeftHoldSignal = 23 };
