// Where compiled code and the runtime meet: sections, symbols and the module header.
// docs/formats/objects.md describes them. Objects that were built against this stay supported.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::abi {

inline constexpr uint32_t kModuleVersion = 1;
// The smallest and the largest page of any supported CPU.
inline constexpr size_t kPageSize = 4096;
inline constexpr size_t kMaxPageSize = 65536;

inline constexpr char kFlagsSection[] = "weft_flags";
inline constexpr char kFlagsEndSection[] = "weft_flags_end";
inline constexpr char kDescriptorsSection[] = "weft_descriptors";
inline constexpr char kRegisterSymbol[] = "__weft_register_module";
inline constexpr char kUnregisterSymbol[] = "__weft_unregister_module";
inline constexpr char kNotifySymbol[] = "__weft_notify";

inline constexpr int kSlotCount = 8;

// One for each probe, in kFlagsSection. Bit n of each byte belongs to recording slot n.
struct Flag {
  uint8_t enabled;
  uint8_t planned;  // The slot has a plan for this probe (read_plan.h). Set before `enabled`.
};

// How a site hands over its payload of 64-bit words. Values up to kMaxRegisterWords mean that many
// words, in the registers of the first arguments. x86-32 has only kBlockEntry.
inline constexpr uint32_t kMaxRegisterWords = 6;
inline constexpr uint32_t kResultEntry = 7;  // One word, in the register of a function's result.
inline constexpr uint32_t kBlockEntry = 8;   // The words' address, and their size in bytes.
inline constexpr uint32_t kMaxPayloadWords = 128;

// One for each executable or shared library, in its writable data.
struct Module {
  uint32_t version;
  uint32_t reserved;
  Flag* flags_begin;  // Starts a page.
  Flag* flags_end;
  const void* flags_limit;  // The page boundary after flags_end, if the linker kept the order.
  const void* descriptors_begin;
  const void* descriptors_end;
  // The runtime's, and zero until then.
  const void* entries[16];
  uint32_t id_bias;  // Twice a probe's id, less the address of its flag.
  uint32_t table_index;
  struct Range {
    uintptr_t begin;
    uintptr_t end;
  } read_only[2];
  uintptr_t spare[5];
};

// The same for a target whose pointers have `pointer_size` bytes. All from the entries on is zeros.
inline constexpr size_t kModuleSize = 256;
constexpr size_t EntryOffset(size_t pointer_size, uint32_t entry) {
  return 8 + (5 + entry) * pointer_size;
}
static_assert(sizeof(Module) <= kModuleSize &&
              offsetof(Module, entries) == EntryOffset(sizeof(void*), 0));

// What compiled code tells kNotifySymbol(what, and four values) around certain calls.
enum class Notification : uint32_t {
  kBeforeVfork = 1,
  kAfterVfork = 2,       // first: the result
  kBeforeClone = 3,      // first: the flags
  kAfterClone = 4,       // first: the flags
  kBeforePrctl = 5,      // its arguments
  kBeforeSyscall = 6,    // its arguments
  kBeforeFilter = 7,     // seccomp_load
  kCustomStack = 8,      // Some thread may get a stack with no guard page below it.
  kIdentityChanged = 9,  // A thread's name, its user or group, or its namespaces may have.
  kAfterDlopen = 10,
};

}  // namespace weft::abi
