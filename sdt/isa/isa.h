// All that attaching needs to know of the CPU. Each architecture defines it in three files, for
// instructions, the calling convention and SDT probes. bpf_registers.h has the few lines that the
// BPF program needs.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace weft::isa {

// Below kZero, the index of a 64-bit word among the registers that the kernel saves.
using Register = uint8_t;
inline constexpr Register kZero = 34;
inline constexpr Register kThreadPointer = 35;
inline constexpr Register kFlags = 36;        // Only in sets of registers.
inline constexpr Register kFirstVector = 40;  // BPF cannot read these.
inline constexpr Register kRegisterCount = 56;

using RegisterSet = uint64_t;
constexpr RegisterSet Only(Register one) { return RegisterSet{1} << one; }
constexpr bool IsVector(Register one) { return one >= kFirstVector; }

// base + index * scale + offset: a value, or with `in_memory` the address of one.
struct Operand {
  bool in_memory = false;
  Register base = kZero;
  Register index = kZero;
  uint8_t scale = 1;
  uint8_t first_byte = 0;  // Of a value: the bytes below it are left out.
  int64_t offset = 0;

  bool operator==(const Operand&) const = default;
};

struct Machine {
  uint16_t elf_machine;
  const char* name;
  Register stack_pointer;
  Register program_counter;
  Register frame_pointer;
  Register link_register;    // kZero if there is none.
  Register saved_registers;  // How many words the kernel saves.
  int64_t entry_cfa;         // The CFA less the stack pointer, on entry and on return.
  int64_t red_zone;          // Bytes below the stack pointer that signal handlers leave alone.
  bool is_char_signed;
  bool has_x87;           // Whether long double is that, and not binary128.
  RegisterSet arguments;  // What can hold one, or the address of a result.
  std::span<const Register> system_call_arguments;
  Register system_call_result;
  // The members of the kernel's task_struct that lead to the thread pointer.
  std::span<const char* const> thread_pointer_path;
};
extern const Machine kMachine;

std::optional<Register> FromDwarf(unsigned number);

// ---- Instructions

enum class Flow : uint8_t { kNext, kCall, kJump, kBranch, kReturn, kStop };

// What a uprobe on an instruction costs.
enum class Cost : uint8_t {
  kEmulated,  // One trap.
  kStepped,   // Two, and the second is by far the dearer in a virtual machine.
  kRefused,   // Some kernel refuses it, or runs it wrongly.
};

// A truth table of the flags, indexed as in bpf_registers.h.
using Condition = uint32_t;
inline constexpr Condition kAlways = UINT32_MAX;

struct Instruction {
  uint64_t address = 0;
  uint8_t size = 0;
  Flow flow = Flow::kNext;
  Cost cost = Cost::kStepped;
  // Whether it cannot trap, and does nothing but what the members below say.
  bool is_plain = false;
  bool is_switch = false;              // An indirect jump that is known to stay in its function.
  std::optional<uint64_t> target;      // Of a direct call, jump or branch.
  Operand through;                     // Of an indirect one. The program counter is `address`.
  std::optional<Condition> condition;  // Of a branch, if the flags decide it.
  std::optional<uint64_t> reference;   // An address that it computes.

  RegisterSet reads = 0;
  RegisterSet writes = 0;
  RegisterSet replaces = 0;    // Those of `writes` whose old value is gone for certain.
  bool only_computes = false;  // It would be dead code if nothing read what it writes.

  Operand memory;
  uint16_t memory_size = 0;  // 0 if it touches none.
  bool stores = false;

  // It copies so many low bytes. A side that is kZero is `memory`.
  struct Copy {
    Register to = kZero;
    Register from = kZero;
    uint8_t size = 0;
  } copy;
  // It sets `to` to `from` plus a constant.
  struct Sum {
    Register to = kZero;
    Register from = kZero;
    int64_t constant = 0;
  } sum;

  uint64_t end() const { return address + size; }
};

std::optional<Instruction> Decode(Bytes code, uint64_t address);

// If `code` is a stub of the procedure linkage table, the address of its slot.
std::optional<uint64_t> SlotOfStub(Bytes code, uint64_t address);
// The addresses that a function computes, as an ifunc's resolver does those of its candidates.
std::vector<uint64_t> ComputedAddresses(Bytes code, uint64_t address);
// Calls `found` with the target and the return address of each direct call in `code`, and of some
// bytes that only look like one.
void FindCalls(Bytes code, uint64_t address, const std::function<void(uint64_t, uint64_t)>& found);
// How far past the SDT site at `code` the running kernel has a cheaper place for its probe.
uint64_t CheaperSdtSite(Bytes code);

// ---- The calling convention

// What the convention asks about a type.
struct Layout {
  enum class Kind : uint8_t { kInteger, kFloat, kX87, kVector };
  struct Leaf {
    uint64_t offset;
    uint64_t size;
    Kind kind;
    uint64_t alignment = 1;
  };

  bool is_known = true;
  bool is_aggregate = false;
  bool is_by_reference = false;  // A class that is not trivial for the purposes of calls.
  bool is_complex = false;
  // Compilers differ over it, or it holds something that debug information leaves out.
  bool is_irregular = false;
  bool has_stated_alignment = false;
  uint64_t size = 0;
  uint64_t alignment = 1;
  // Debug information does not say what is packed, so its true alignment can be as high as this.
  uint64_t possible_alignment = 1;
  std::vector<Leaf> leaves;  // Its scalars. Only those of a small type are all here.
};
inline constexpr uint64_t kMaxLayoutSize = 64;

// `size` bytes of a value, from its byte `offset` on.
struct Piece {
  uint32_t offset;
  uint32_t size;
  Operand from;

  bool operator==(const Piece&) const = default;
};

// Where a value is. Bytes that no piece covers cannot be had.
struct Placement {
  bool is_by_address = false;  // The pieces are those of its address.
  std::vector<Piece> pieces;
};

struct CallPlacement {
  // On entry. It ends before the first parameter whose place is in any doubt.
  std::vector<Placement> parameters;
  Placement result;  // On return.
};

// With `hidden_bit_fields`, padding may hold unnamed bit-fields that the compiler counts.
CallPlacement PlaceCall(std::span<const Layout> parameters, const Layout& result,
                        bool hidden_bit_fields);

// ---- SDT operands

// A symbol's link-time address. With `is_thread_local`, its distance from the thread pointer.
using SymbolLookup = std::function<std::optional<int64_t>(std::string_view, bool is_thread_local)>;

// What follows the `@`, at a site whose link-time address is `site`.
std::optional<Operand> ParseOperand(std::string_view text, uint64_t site, const SymbolLookup& find);

}  // namespace weft::isa
