#include "llvm-pass/call_probes.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "llvm-pass/site.h"
#include "llvm-pass/unwinding.h"

namespace weft::pass {

llvm::Instruction* PlaceAfter(llvm::CallBase& call) {
  auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call);
  if (invoke == nullptr) return call.getNextNode();
  llvm::BasicBlock* next = invoke->getNormalDest();
  if (next->getSinglePredecessor() == nullptr) next = llvm::SplitEdge(invoke->getParent(), next);
  return &*next->getFirstInsertionPt();
}

void AddCallSites(llvm::Function& callee) {
  const SiteBuilder sites(callee.getMetadata(kSpecMetadata));
  llvm::SmallVector<llvm::CallBase*> calls;
  for (llvm::Use& use : callee.uses()) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    if (call != nullptr && call->isCallee(&use) && !call->isMustTailCall() &&
        call->getFunctionType() == callee.getFunctionType() &&
        !call->hasFnAttr(llvm::Attribute::ReturnsTwice) &&
        !call->getFunction()->hasFnAttribute(kNoCallProbesAttribute)) {
      calls.push_back(call);
    }
  }
  for (llvm::CallBase* call : calls) {
    llvm::Instruction* thrown = MakeUnwindExit(call);
    llvm::SmallVector<llvm::Value*> sources = {call};
    sources.append(call->arg_begin(), call->arg_end());

    llvm::IRBuilder<> builder(call);
    sites.Add(builder, abi::ProbeRole::kEntry, llvm::ArrayRef(sources).drop_front());
    if (!call->doesNotReturn()) {
      builder.SetInsertPoint(PlaceAfter(*call));
      sites.Add(builder, abi::ProbeRole::kReturn, sources);
    }
    if (thrown != nullptr) {
      builder.SetInsertPoint(thrown);
      sites.Add(builder, abi::ProbeRole::kUnwind);
    }
  }
}

}  // namespace weft::pass
