#include "llvm-pass/unwinding.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "llvm-pass/tail_calls.h"

namespace weft::pass {
namespace {

constexpr char kCxxPersonality[] = "__gxx_personality_v0";

// The inliner needs a module's functions to agree. Where none needs the C++ library's personality,
// C's does for cleanups, and adds no dependency.
void EnsurePersonality(llvm::Function& function) {
  if (function.hasPersonalityFn()) return;
  llvm::Module& module = *function.getParent();
  const char* name =
      module.getFunction(kCxxPersonality) != nullptr ? kCxxPersonality : "__gcc_personality_v0";
  auto* type = llvm::FunctionType::get(llvm::Type::getInt32Ty(module.getContext()), true);
  function.setPersonalityFn(
      llvm::cast<llvm::Constant>(module.getOrInsertFunction(name, type).getCallee()));
}

llvm::BasicBlock* MakeCleanup(llvm::Function& function, const llvm::DebugLoc& location) {
  EnsurePersonality(function);
  auto* block = llvm::BasicBlock::Create(function.getContext(), "weft.unwind", &function);
  llvm::IRBuilder<> builder(block);
  builder.SetCurrentDebugLocation(location);
  llvm::LandingPadInst* pad =
      builder.CreateLandingPad(llvm::StructType::get(builder.getPtrTy(), builder.getInt32Ty()), 0);
  pad->setCleanup(true);
  builder.CreateResume(pad);
  return block;
}

bool CanBecomeInvoke(const llvm::CallInst& call) {
  return !call.doesNotThrow() && !call.isMustTailCall() && !call.isInlineAsm() &&
         call.getIntrinsicID() == llvm::Intrinsic::not_intrinsic &&
         !call.getFunction()->doesNotThrow();
}

}  // namespace

llvm::SmallVector<llvm::Instruction*> MakeUnwindExits(llvm::Function& function) {
  llvm::SmallVector<llvm::Instruction*> exits;
  if (function.doesNotThrow()) return exits;
  llvm::SmallVector<llvm::CallInst*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
      if (CanBecomeInvoke(*call) && !IsKeptAsTailCall(*call)) calls.push_back(call);
    } else if (auto* pad = llvm::dyn_cast<llvm::LandingPadInst>(&instruction)) {
      pad->setCleanup(true);  // What it does not catch already falls through to a `resume`.
    } else if (llvm::isa<llvm::ResumeInst>(instruction)) {
      exits.push_back(&instruction);
    }
  }
  if (calls.empty()) return exits;

  llvm::BasicBlock* cleanup = MakeCleanup(function, calls.front()->getDebugLoc());
  // Last first, so that each split moves only the instructions up to the next call.
  for (llvm::CallInst* call : llvm::reverse(calls)) {
    llvm::changeToInvokeAndSplitBasicBlock(call, cleanup);
  }
  exits.push_back(cleanup->getTerminator());
  return exits;
}

llvm::Instruction* MakeUnwindExit(llvm::CallBase*& call) {
  if (auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(call)) {
    llvm::BasicBlock* pad = invoke->getUnwindDest();
    if (pad->getSinglePredecessor() == nullptr) {
      pad = llvm::SplitBlockPredecessors(pad, invoke->getParent(), ".weft");
    }
    pad->getLandingPadInst()->setCleanup(true);
    return &*pad->getFirstInsertionPt();
  }
  auto* plain = llvm::cast<llvm::CallInst>(call);
  if (!CanBecomeInvoke(*plain)) return nullptr;
  llvm::BasicBlock* block = plain->getParent();
  llvm::BasicBlock* cleanup = MakeCleanup(*block->getParent(), plain->getDebugLoc());
  llvm::changeToInvokeAndSplitBasicBlock(plain, cleanup);
  call = llvm::cast<llvm::CallBase>(block->getTerminator());
  return cleanup->getTerminator();
}

}  // namespace weft::pass
