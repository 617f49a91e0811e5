// The machine code of a site, and all else that the pass knows of a CPU. One file implements this
// for each.
//
//   nop                    the SDT probe, named by a note
//   compare the flag       and, if it is set, branch to
//   call the thunk         out of line, with the words in fixed registers
//
// The call is inline assembly that changes only scratch registers, so the function around it needs
// no aligned stack and saves next to nothing.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/TargetParser/Triple.h>

#include <string>

namespace weft::pass {

struct SdtOperand {
  llvm::Value* value;  // Null for a zero that takes no register.
  int size;            // Negative if signed.
};

struct SdtProbe {
  std::string provider;
  std::string name;
  llvm::Constant* semaphore = nullptr;
  llvm::SmallVector<SdtOperand> operands;
};

// To keep code small, a function whose sites are all its own says once, in a descriptor, how far
// its frame is from the stack pointer. That needs the optimising code generator, and no pass
// before it that could move the frame's address into a register.
enum class FrameSource : uint8_t { kAtSite, kDescribedHere, kDescribedElsewhere };

struct ThunkCall {
  llvm::Function* thunk;
  uint32_t entry;
  llvm::Constant* flag;
  FrameSource frame;
  llvm::ArrayRef<llvm::Value*> operands;
};

struct Cpu {
  uint64_t max_page_size;
  bool has_word_registers;  // Otherwise all sites use abi::kBlockEntry.
  bool describes_frames;    // Otherwise all use FrameSource::kAtSite.
  int64_t prctl_number;
  int64_t seccomp_number;

  // Each returns an i1: whether the flag is set, or for the second, the flag or the semaphore.
  llvm::Value* (*build_probe_and_test)(llvm::IRBuilder<>& builder, const SdtProbe& probe,
                                       llvm::Constant* flag);
  llvm::Value* (*build_semaphore_test)(llvm::IRBuilder<>& builder, llvm::Constant* flag,
                                       llvm::Constant* semaphore);

  void (*build_thunk_call)(llvm::IRBuilder<>& builder, const ThunkCall& call);
  void (*build_thunk)(llvm::IRBuilder<>& builder, llvm::Constant* module_header, uint32_t entry);

  // Defines the section by which SDT tools find a file's load bias, and refers to it from live
  // code.
  void (*define_sdt_base)(llvm::IRBuilder<>& builder);

  // Whether the code generator could make a jump of this call, were it the function's last act.
  bool (*can_be_tail_call)(const llvm::CallBase& call);
  // Why the function can hold no site, or null.
  const char* (*obstacle)(const llvm::Function& function);
};

extern const Cpu kX86With64Bits;
extern const Cpu kX86With32Bits;
extern const Cpu kAarch64;

// Null if the target is not supported.
const Cpu* FindCpu(const llvm::Triple& target);
const Cpu& CpuOf(const llvm::Module& module);

// What the CPUs' files share.

// Defines _.stapsdt.base, unless that has been done.
extern const char kSdtBase[];

llvm::CallInst* BuildAsm(llvm::IRBuilder<>& builder, llvm::Type* result, const std::string& text,
                         const std::string& constraints, llvm::ArrayRef<llvm::Value*> operands);
// Says that `operand` of the assembly is a "*m".
void MarkMemoryOperand(llvm::CallInst& code, unsigned operand, llvm::Type* type);

// The nop and its note. The assembly's operand 2 must be the semaphore, or 0.
std::string SdtSiteText(const llvm::Function& function, const SdtProbe& probe,
                        const std::string& arguments);

// How a 64-bit CPU's assembly says things.
struct SiteDialect {
  const char* test;    // Leaves in operand 0 whether the flag, which is operand 1, is set.
  const char* result;  // The constraint of operand 0.
  llvm::Type* result_type;
  const char* clobbers;
  const char* zero;
  char register_form;  // The modifier that gives a register's full name. An operand's size governs.
};

// A Cpu::build_probe_and_test whose operands are all in registers, which every SDT tool reads.
llvm::Value* BuildProbeInRegisters(llvm::IRBuilder<>& builder, const SdtProbe& probe,
                                   llvm::Constant* flag, const SiteDialect& dialect);

// Whether the arguments that find no register are the caller's own, which may be in place already.
bool PassesStackArgumentsOn(const llvm::CallBase& call, unsigned integer_registers,
                            unsigned float_registers);

}  // namespace weft::pass
