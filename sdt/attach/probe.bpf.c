// The one program behind every attached probe. A site's table says which registers and memory make
// up the event's words, and its read plan which pointers to follow, so a record's payload is what
// the runtime would have written for a compiled-in probe.
//
// Functions that are not static are verified once each, whatever calls them, which keeps loading
// quick. They must check their pointers and bound every index themselves. It is built with and
// without WEFT_CAN_SLEEP, since the verifier holds even dead code to that.

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

// For tools that read this file without the build's flags.
#ifndef __bpf__
#define WEFT_TARGET_x86_64
#define WEFT_CAN_SLEEP 1
#endif

#include "../isa/bpf_registers.h"
#include "program_tables.h"

enum { kObject, kText, kCounted, kRange, kTextUpTo };       // abi::ReadKind
enum { kGuarded = 2, kEndsAtLimit = 4 };                    // abi::ReadOption
enum { kAbsent, kWhole, kCut, kUnreadable, kNotFollowed };  // abi::ReadState
enum { kPage = 4096, kMaxRead = 1032, kRoomyRing = 1 << 20 };
enum { kMaxPayload = kWeftMaxWordBytes + kWeftMaxReadBytes };
enum { kMaxKernelStack = 8 * kWeftKernelFrames, kMaxExtras = sizeof(struct WeftExtras) };

// A thread's own, because the program can sleep or be preempted.
struct Scratch {
  __u64 registers[kWeftRegisters];
  struct {
    __u16 offset;
    __u16 size;
  } sources[64];
  __u32 skipped_site;
  __u32 used;
  struct WeftRecord record;
  __u8 payload[kMaxPayload + kMaxRead + 16];  // Reads can run past what is kept of them.
};

_Static_assert(sizeof(struct Scratch) < 8000, "Some kernels give a task no more than 8 KiB.");
_Static_assert(kMaxExtras + kMaxKernelStack + 8 * kSavedRegisters <= kMaxRead, "They share room.");

struct StackPart {
  struct WeftRecord record;
  __u8 bytes[kPage];
};

#define TABLE(name, entry)             \
  struct {                             \
    __uint(type, BPF_MAP_TYPE_ARRAY);  \
    __uint(map_flags, BPF_F_MMAPABLE); \
    __uint(max_entries, 1);            \
    __type(key, __u32);                \
    __type(value, entry);              \
  } name SEC(".maps")
#define PER_THREAD(name, entry)              \
  struct {                                   \
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE); \
    __uint(map_flags, BPF_F_NO_PREALLOC);    \
    __type(key, int);                        \
    __type(value, entry);                    \
  } name SEC(".maps")

TABLE(sites, struct WeftSite);
TABLE(entries, union WeftEntry);
TABLE(slots, struct WeftSlot);
TABLE(controls, __u64);
PER_THREAD(scratches, struct Scratch);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, kPage);
} ring SEC(".maps");

// From a process id to its slot. Only the programs for system calls use it, and have it enlarged.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u32);
} tracked SEC(".maps");

const volatile struct WeftSettings settings = {};

// Hides what the compiler knows of a value, so that it keeps the checks that the verifier needs.
#define OPAQUE(value) asm volatile("" : "+r"(value))

// Memory that is not resident, such as a string constant at its first use, takes a sleep to read.
static __always_inline long ReadUser(void* to, __u64 size, __u64 from) {
  if (WEFT_CAN_SLEEP) return bpf_copy_from_user(to, size, (const void*)from);
  return bpf_probe_read_user(to, size, (const void*)from);
}

static __always_inline __u64 Now(void) { return bpf_ktime_get_ns() + settings.clock_offset; }

static __always_inline __u64 RegisterOf(const struct Scratch* scratch, __u64 number) {
  OPAQUE(number);
  return scratch->registers[number % kWeftRegisters];
}

static __always_inline __u64 Control(__u32 index) {
  const __u64* value = bpf_map_lookup_elem(&controls, &index);
  return value != 0 ? *value : 0;
}

static __always_inline void Hold(__u32 cause) {
  __u64* count = bpf_map_lookup_elem(&controls, &cause);
  if (count != 0 && bpf_send_signal_thread(kWeftHoldSignal) == 0) __sync_fetch_and_add(count, 1);
}

static __always_inline void ReadThreadPointer(__u64* to) {
  const __u64 offset = Control(kWeftThreadPointerOffset);
  if (offset != 0) bpf_probe_read_kernel(to, 8, (const char*)bpf_get_current_task() + offset);
}

static __always_inline int Fetch(struct Scratch* scratch, const struct WeftFetch* fetch) {
  __u64 value = RegisterOf(scratch, fetch->base) +
                RegisterOf(scratch, fetch->index) * fetch->scale + fetch->offset;
  __u64 to = fetch->to;
  __u64 size = fetch->size;
  OPAQUE(to);
  OPAQUE(size);
  if (to > kWeftMaxWordBytes || size > kWeftMaxWordBytes) return -1;
  if (fetch->first_byte == kWeftInMemory) return ReadUser(scratch->payload + to, size, value) != 0;
  // Fetches come in rising order, so what this writes beyond its size does no harm.
  *(__u64*)(scratch->payload + to) = value >> 8 * (fetch->first_byte & 7);
  return 0;
}

__noinline int RunFetch(struct Scratch* scratch, __u32 entry, __u32 number) {
  const union WeftEntry* found = bpf_map_lookup_elem(&entries, &entry);
  if (scratch == 0 || found == 0) return 0;
  if (Fetch(scratch, &found->fetch) != 0)
    scratch->record.failed |= 1U << (number < 31 ? number : 31);
  return 0;
}

// Whether the step's source holds `size` bytes at `offset`. If so, the 8 there go to `out`.
static __always_inline int Load(const struct Scratch* scratch, const struct WeftStep* step,
                                __u64 offset, __u64 size, __u64* out) {
  __u64 source = step->source;
  OPAQUE(source);
  source %= 64;
  if (offset + size > scratch->sources[source].size) return 0;
  offset += scratch->sources[source].offset;
  OPAQUE(offset);
  if (offset > kMaxPayload) return 0;
  *out = *(const __u64*)(scratch->payload + offset);
  return 1;
}

// Reads up to a NUL or `size` bytes, and returns the length in the low half and the state above.
__noinline long ReadText(struct Scratch* scratch, __u64 address, __u64 size, int is_bounded) {
  if (scratch == 0) return 0;
  __u64 at = scratch->used + 8;
  __u64 room = size + 1;
  OPAQUE(at);
  OPAQUE(room);
  if (at > kMaxPayload || room > kMaxRead) return (long)kUnreadable << 32;
  __u8* to = scratch->payload + at;
  long got = bpf_probe_read_user_str(to, room, (const void*)address);
  const __u64 in_page = kPage - address % kPage;
  if (got < 0 && WEFT_CAN_SLEEP) {
    ReadUser(to, 1, address);
    got = bpf_probe_read_user_str(to, room, (const void*)address);
    if (got < 0 && in_page < room && ReadUser(to, 1, address + in_page) == 0)
      got = bpf_probe_read_user_str(to, room, (const void*)address);
  }
  if (got > 0) {
    const __u64 length = got - 1;
    if (length < size || is_bounded) return (long)kWhole << 32 | length;
    return (long)kCut << 32 | (length - 1);
  }
  // It runs into memory that cannot be read.
  __u64 part = in_page < size ? in_page : size;
  OPAQUE(part);
  if (part > kMaxRead || ReadUser(to, part, address) != 0) return (long)kUnreadable << 32;
  if (part == size && is_bounded) return (long)kWhole << 32 | part;
  return (long)kCut << 32 | (part == size ? part - 1 : part);
}

__noinline long ReadTarget(struct Scratch* scratch, __u32 entry) {
  const union WeftEntry* found = bpf_map_lookup_elem(&entries, &entry);
  if (scratch == 0 || found == 0) return 0;
  const struct WeftStep* step = &found->step;
  __u64 address = 0;
  __u64 extent = 0;
  __u64 size = step->limit;
  if (!Load(scratch, step, step->pointer_offset, 8, &address) || address == 0) return 0;
  if ((step->options & kGuarded) != 0 &&
      (!Load(scratch, step, step->guard_offset, 1, &extent) || (extent & 1) == 0)) {
    return 0;
  }
  if (step->kind == kWeftNoRead) return (long)kNotFollowed << 32;
  if (step->kind == kText || step->kind == kTextUpTo) {
    const int is_bounded = (step->options & kEndsAtLimit) != 0;
    return ReadText(scratch, address, size + !is_bounded, is_bounded);
  }
  if (step->kind != kObject) {
    if (!Load(scratch, step, step->extent_offset, 8, &extent)) return 0;
    if (step->kind == kRange) extent -= address;
    if ((__s64)extent < 0) extent = 0;
    if (step->kind == kCounted && extent < size) extent *= step->element_size;
    if (extent < size) size = extent;
  }
  __u64 at = scratch->used + 8;
  OPAQUE(at);
  OPAQUE(size);
  if (at > kMaxPayload || size > kMaxRead || ReadUser(scratch->payload + at, size, address) != 0)
    return (long)kUnreadable << 32;
  return (long)kWhole << 32 | size;
}

__noinline int RunStep(struct Scratch* scratch, __u32 entry, __u64 number) {
  if (scratch == 0) return 0;
  const __u64 result = ReadTarget(scratch, entry);  // As an abi::ReadResult.
  __u64 at = scratch->used;
  ++number;
  OPAQUE(at);
  OPAQUE(number);
  if (at > kMaxPayload) return 0;
  *(__u64*)(scratch->payload + at) = result;
  scratch->sources[number % 64].offset = at + 8;
  scratch->sources[number % 64].size = result;
  scratch->used = at + 8 + (((__u32)result + 7) & ~7U);
  return 0;
}

__noinline int RunFetches(struct Scratch* scratch, __u32 first, __u32 count) {
  for (__u32 i = 0; i < kWeftMaxFetches && i < count; ++i) RunFetch(scratch, first + i, i);
  return 0;
}

__noinline int RunSteps(struct Scratch* scratch, __u32 first, __u32 count) {
  for (__u32 i = 0; i < kWeftMaxSteps && i < count; ++i) RunStep(scratch, first + i, i);
  return 0;
}

// Returns whether the site makes an event, which is then in the scratch but for who and when.
__noinline int Gather(struct Scratch* scratch, __u32 number) {
  const struct WeftSite* site = bpf_map_lookup_elem(&sites, &number);
  if (scratch == 0 || site == 0) return 0;
  if ((site->condition >> ConditionIndex(scratch->registers) & 1) == 0) return 0;
  if (scratch->skipped_site == number) {
    scratch->skipped_site = 0;
    return 0;
  }
  if ((site->options & kWeftLoop) != 0) {
    scratch->skipped_site = site->other;
    return 0;
  }
  if ((site->options & kWeftNeedsThread) != 0)
    ReadThreadPointer(&scratch->registers[kWeftThreadRegister]);
  scratch->record.site = number;
  scratch->record.failed = 0;
  scratch->record.frame = (RegisterOf(scratch, site->frame_register) + site->frame_offset) >> 3;
  RunFetches(scratch, site->first_entry, site->fetch_count);
  if ((site->options & kWeftIndirectTail) != 0) {
    // From here on it is counted from the site, so the consumer needs no load address.
    const __u64 target = *(__u64*)scratch->payload -= scratch->registers[kProgramCounter];
    if (target - site->inside[0].begin < site->inside[0].size ||
        target - site->inside[1].begin < site->inside[1].size) {
      return 0;
    }
  }
  scratch->used = site->words_size;
  scratch->sources[0].size = site->words_size;
  if (site->step_count != 0 && scratch->record.failed == 0)
    RunSteps(scratch, site->first_entry + site->fetch_count, site->step_count);
  return 1;
}

// Sends the rest of a page of the stack, from `done` bytes up. Returns how many, or else 0.
__noinline long SendStackPart(struct Scratch* scratch, __u64 done) {
  if (scratch == 0) return 0;
  const __u64 from = scratch->registers[kStackPointer] + done;
  __u64 size = kPage - from % kPage;
  OPAQUE(size);
  if (size > kPage) return 0;
  struct StackPart* part = bpf_ringbuf_reserve(&ring, sizeof *part, 0);
  if (part == 0) return 0;
  if (ReadUser(part->bytes, size, from) != 0) {
    bpf_ringbuf_discard(part, BPF_RB_NO_WAKEUP);
    return 0;
  }
  part->record = scratch->record;
  part->record.site = 0;
  part->record.frame = done;
  part->record.payload_size = size;
  bpf_ringbuf_submit(part, BPF_RB_NO_WAKEUP);
  return size;
}

static __always_inline struct Scratch* ScratchOfThread(void) {
  return bpf_task_storage_get(&scratches, bpf_get_current_task_btf(), 0,
                              BPF_LOCAL_STORAGE_GET_F_CREATE);
}

// The thread's ids in the slot's namespace, or 0 if it is not in that one.
static __always_inline __u64 IdsOfThread(const struct WeftSlot* slot) {
  if (slot->namespace_inode == 0) return bpf_get_current_pid_tgid();
  struct bpf_pidns_info ids;
  if (bpf_get_ns_current_pid_tgid(slot->namespace_device, slot->namespace_inode, &ids, sizeof ids))
    return 0;
  return (__u64)ids.tgid << 32 | ids.pid;
}

static __always_inline long Submit(void* context, struct Scratch* scratch) {
  struct WeftRecord* record = &scratch->record;
  __u64 size = scratch->used;
  OPAQUE(size);
  if (size > kMaxPayload) return -1;
  record->payload_size = size;
  record->time = Now();
  record->cpu = bpf_get_smp_processor_id();
  bpf_get_current_comm(record->name, sizeof record->name);
  if (settings.wants_extras) {
    struct WeftExtras* extras = (struct WeftExtras*)(scratch->payload + size);
    *extras = (struct WeftExtras){bpf_get_current_pid_tgid(), bpf_get_current_uid_gid(),
                                  scratch->registers[kProgramCounter]};
    ReadThreadPointer(&extras->thread_pointer);
    size += sizeof *extras;
  }
  if (settings.wants_kernel_stack) {
    __u64 got = bpf_get_stack(context, scratch->payload + size, kMaxKernelStack, 0);
    OPAQUE(got);
    if (got > kMaxKernelStack) got = 0;
    record->kernel_stack_size = got;
    size += got;
  }
  if (settings.wants_user_stack) {
    for (int i = 0; i < kSavedRegisters; ++i)
      ((__u64*)(scratch->payload + size))[i] = scratch->registers[i];
    size += 8 * kSavedRegisters;
    __u64 done = 0;
    for (int page = 0; page < kWeftUserStackBytes / kPage; ++page) {
      const long sent = SendStackPart(scratch, done);
      if (sent == 0) break;
      done += sent;
    }
    record->user_stack_size = done;
  }

  // Waking the consumer would cost an interrupt, and it looks often enough.
  return bpf_ringbuf_output(&ring, record, sizeof *record + size, BPF_RB_NO_WAKEUP);
}

// Some kernels let a child from vfork() through its parent's link.
static __always_inline int IsWanted(const struct WeftSlot* slot, __u32 slot_number, __u64 ids) {
  return ids != 0 && (ids >> 32 == slot->pid) == (slot_number != 0);
}

static __always_inline void HoldIfFull(const struct WeftSlot* slot) {
  if (settings.hold_bytes != 0 && slot->is_gated &&
      bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.hold_bytes) {
    Hold(kWeftFullHolds);
  }
}

static __always_inline void RunSites(void* context, struct Scratch* scratch, __u32 slot_number,
                                     __u32 number) {
  struct WeftSlot* slot = bpf_map_lookup_elem(&slots, &slot_number);
  if (slot == 0) return;
  const __u64 ids = IdsOfThread(slot);
  if (!IsWanted(slot, slot_number, ids)) return;
  for (int i = 0; i < kWeftMaxSitesAtOnce && number != 0; ++i) {
    const __u32 key = number;
    const struct WeftSite* site = bpf_map_lookup_elem(&sites, &key);
    if (site == 0) return;
    int is_lost = scratch == 0 && (site->options & (kWeftLoop | kWeftHold)) == 0;
    if ((site->options & kWeftHold) != 0) {
      if (slot->is_gated) Hold(kWeftLibraryHolds);
    } else if (scratch != 0 && Gather(scratch, number)) {
      scratch->record.slot = slot_number;
      scratch->record.pid = ids >> 32;
      scratch->record.tid = ids;
      is_lost = Submit(context, scratch) != 0;
    }
    if (is_lost) __sync_fetch_and_add(&slot->lost, 1);
    number = site->next;
  }
  HoldIfFull(slot);
}

static __always_inline __u64 Saved(const __u64* registers, __u64 number) {
  OPAQUE(number);
  return number < kSavedRegisters ? registers[number] : 0;
}

// Most sites need no scratch. With the kernel's defences against speculation, each call that this
// saves is a fair part of a hit's cost. Returns whether the site is such a one.
static __always_inline int RunSimpleSite(const __u64* registers, __u32 slot_number, __u32 number) {
  if (settings.wants_extras || settings.wants_user_stack || settings.wants_kernel_stack) return 0;
  const struct WeftSite* site = bpf_map_lookup_elem(&sites, &number);
  struct WeftSlot* slot = bpf_map_lookup_elem(&slots, &slot_number);
  if (site == 0 || slot == 0 || site->options != kWeftSimple || site->next != 0) return 0;
  const __u64 ids = IdsOfThread(slot);
  if (!IsWanted(slot, slot_number, ids)) return 1;
  struct WeftRecord* record =
      bpf_ringbuf_reserve(&ring, sizeof *record + 8 * kWeftMaxSimpleWords, 0);
  if (record == 0) {
    __sync_fetch_and_add(&slot->lost, 1);
    return 1;
  }
  *record = (struct WeftRecord){
      .time = Now(),
      .site = number,
      .slot = slot_number,
      .pid = ids >> 32,
      .tid = ids,
      .frame = (Saved(registers, site->frame_register) + site->frame_offset) >> 3,
      .cpu = bpf_get_smp_processor_id(),
      .payload_size = site->words_size};
  bpf_get_current_comm(record->name, sizeof record->name);
#pragma unroll
  for (__u32 i = 0; i < kWeftMaxSimpleWords; ++i) {
    const __u32 key = site->first_entry + i;
    const union WeftEntry* entry = i < site->fetch_count ? bpf_map_lookup_elem(&entries, &key) : 0;
    if (entry == 0) break;
    ((__u64*)(record + 1))[i] = Saved(registers, entry->fetch.base) + entry->fetch.offset;
  }
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  if (settings.hold_bytes < kRoomyRing || (slot->is_gated && ++slot->hits % 8 == 0))
    HoldIfFull(slot);
  return 1;
}

SEC("uprobe") int OnProbe(void* context) {
  const __u64 cookie = bpf_get_attach_cookie(context);
  __u64 registers[kSavedRegisters];
#pragma unroll
  for (int i = 0; i < kSavedRegisters; ++i) registers[i] = ((volatile __u64*)context)[i];
  if (RunSimpleSite(registers, cookie >> 32, cookie)) return 0;
  struct Scratch* scratch = ScratchOfThread();
  if (scratch != 0) {
#pragma unroll
    for (int i = 0; i < kSavedRegisters; ++i) scratch->registers[i] = registers[i];
  }
  RunSites(context, scratch, cookie >> 32, cookie);
  return 0;
}

static __always_inline int OnSystemCall(struct bpf_raw_tracepoint_args* context, int is_exit) {
  const __u64* saved = (const __u64*)context->args[0];
  __u64 number = context->args[1];
  if (is_exit) bpf_probe_read_kernel(&number, 8, saved + kSystemCallNumber);
  if (number >= kWeftMaxSystemCalls) return 0;
  const __u32 site = Control(kWeftFirstSystemCall + 2 * number + is_exit);
  __u32 key = 0;
  const struct WeftSlot* everyone = bpf_map_lookup_elem(&slots, &key);
  if (site == 0 || everyone == 0) return 0;
  key = IdsOfThread(everyone) >> 32;
  const __u32* slot = bpf_map_lookup_elem(&tracked, &key);
  if (key == 0 || (slot == 0 && !Control(kWeftTracksAll))) return 0;

  struct Scratch* scratch = ScratchOfThread();
  if (scratch != 0) {
    bpf_probe_read_kernel(scratch->registers, 8 * kSavedRegisters, saved);
    if (!IsNative(scratch->registers)) return 0;
  }
  RunSites(context, scratch, slot != 0 ? *slot : 0, site);
  return 0;
}

SEC("raw_tracepoint") int OnEnter(struct bpf_raw_tracepoint_args* context) {
  return OnSystemCall(context, 0);
}

SEC("raw_tracepoint") int OnExit(struct bpf_raw_tracepoint_args* context) {
  return OnSystemCall(context, 1);
}

// The kernel lends the helpers that read a process's memory only to a program that says this.
char kLicense[] SEC("license") = "GPL";
