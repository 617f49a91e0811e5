// The machine code of a site. One file implements this for each architecture.
//
//   nop                    the SDT probe, named by a note
//   compare the flag       and, if it is set, branch to
//   call the thunk         out of line, with the words in fixed registers
//
// The call is inline assembly that changes two scratch registers, so the function around it needs
// no aligned stack and saves nothing.
#pragma once

#include <llvm/IR/IRBuilder.h>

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

// Each returns an i1: whether the flag is set, or for the second, the flag or the semaphore.
llvm::Value* BuildProbeAndTest(llvm::IRBuilder<>& builder, const SdtProbe& probe,
                               llvm::Constant* flag);
llvm::Value* BuildSemaphoreTest(llvm::IRBuilder<>& builder, llvm::Constant* flag,
                                llvm::Constant* semaphore);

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

void BuildThunkCall(llvm::IRBuilder<>& builder, const ThunkCall& call);
void BuildThunk(llvm::Function& thunk, llvm::Constant* module_header, uint32_t entry);

// Defines the section by which SDT tools find a file's load bias, and refers to it from live code.
void DefineSdtBase(llvm::Instruction& before);

}  // namespace weft::pass
