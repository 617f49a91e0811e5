#include "llvm-pass/function_probes.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "llvm-pass/llvm_version.h"
#include "llvm-pass/unwinding.h"

namespace weft::pass {
namespace {

// So that a debugger stops where it can see the arguments, the site becomes part of the first line.
void MovePastArgumentStores(llvm::IRBuilder<>& builder) {
  const auto first = std::find_if(builder.GetInsertPoint(), builder.GetInsertBlock()->end(),
                                  [](const llvm::Instruction& instruction) {
                                    return instruction.getDebugLoc() ||
                                           instruction.isTerminator() ||
                                           (llvm::isa<llvm::CallBase>(instruction) &&
                                            !llvm::isa<llvm::IntrinsicInst>(instruction));
                                  });
  if (first->getDebugLoc()) builder.SetInsertPoint(&*first);
}

}  // namespace

void AddEntryAndReturnSites(llvm::Function& function, const SiteBuilder& sites) {
  llvm::SmallVector<llvm::Value*> sources = {nullptr};
  for (llvm::Argument& argument : function.args()) sources.push_back(&argument);

  llvm::BasicBlock& entry = function.getEntryBlock();
  llvm::IRBuilder<> builder(&entry, entry.getFirstNonPHIOrDbgOrAlloca());
  builder.SetCurrentDebugLocation({});  // Part of the prologue, which debuggers step over.
  if (kPrologueEndsInFirstBlock && function.hasOptNone()) MovePastArgumentStores(builder);
  sites.Add(builder, abi::ProbeRole::kEntry, llvm::ArrayRef(sources).drop_front());

  for (llvm::BasicBlock& block : function) {
    auto* exit = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator());
    if (exit == nullptr) continue;
    if (llvm::CallInst* call = block.getTerminatingMustTailCall()) {
      sites.AddTailReturn(*call);
    } else {
      sources[0] = exit->getReturnValue();
      builder.SetInsertPoint(exit);
      sites.Add(builder, abi::ProbeRole::kReturn, sources);
    }
  }
}

void AddUnwindSites(llvm::Function& function, const SiteBuilder& sites) {
  for (llvm::Instruction* exit : MakeUnwindExits(function)) {
    llvm::IRBuilder<> builder(exit);
    sites.Add(builder, abi::ProbeRole::kUnwind);
  }
}

bool IsLoopFreeLeafUnder(llvm::Function& function, uint32_t instructions) {
  uint32_t count = 0;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (intrinsic != nullptr && intrinsic->isAssumeLikeIntrinsic()) continue;
    const bool calls = llvm::isa<llvm::CallBase>(instruction) &&
                       (intrinsic == nullptr || llvm::isa<llvm::MemIntrinsic>(intrinsic));
    if (calls || ++count >= instructions) return false;
  }
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
  llvm::FindFunctionBackedges(function, back_edges);
  return back_edges.empty();
}

}  // namespace weft::pass
