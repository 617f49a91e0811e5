#include "llvm-pass/event_probes.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/Module.h>

#include "llvm-pass/site.h"

namespace weft::pass {
namespace {

llvm::SmallVector<llvm::CallInst*> CallsTo(llvm::Module& module, llvm::StringRef name) {
  llvm::SmallVector<llvm::CallInst*> calls;
  if (llvm::Function* callee = module.getFunction(name)) {
    for (llvm::User* user : callee->users()) {
      if (auto* call = llvm::dyn_cast<llvm::CallInst>(user)) calls.push_back(call);
    }
  }
  return calls;
}

bool CatchesException(const llvm::BasicBlock& block) {
  return llvm::any_of(block, [](const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    return call != nullptr && call->getCalledOperand()->getName() == "__cxa_begin_catch";
  });
}

// Clang emits a cleanup twice. One copy is reached only from landing pads, with no catch between.
bool RunsDuringUnwinding(const llvm::BasicBlock& cleanup) {
  llvm::SmallPtrSet<const llvm::BasicBlock*, 16> seen;
  llvm::SmallVector<const llvm::BasicBlock*> blocks = {&cleanup};
  while (!blocks.empty()) {
    const llvm::BasicBlock* block = blocks.pop_back_val();
    if (!seen.insert(block).second) continue;
    if (block->isEntryBlock() || CatchesException(*block)) return false;
    if (!block->isLandingPad()) llvm::append_range(blocks, llvm::predecessors(block));
  }
  return true;
}

}  // namespace

void AddEventSites(llvm::Module& module) {
  // The calls of one macro have the same first argument.
  llvm::DenseMap<std::pair<llvm::Function*, llvm::Value*>, llvm::MDNode*> specs;
  const auto spec_of = [&](llvm::CallInst* call) -> llvm::MDNode*& {
    return specs[{call->getFunction(), call->getArgOperand(0)}];
  };
  const auto first_role = [](const SiteBuilder& sites) {
    return sites.spec().group.kind == abi::GroupKind::kScope ? abi::ProbeRole::kEntry
                                                             : abi::ProbeRole::kPlain;
  };

  for (llvm::CallInst* call : CallsTo(module, kEventFunction)) {
    if (llvm::MDNode* node = spec_of(call) = call->getMetadata(kSpecMetadata)) {
      const SiteBuilder sites(node);
      llvm::IRBuilder<> builder(call);
      sites.Add(builder, first_role(sites), llvm::SmallVector<llvm::Value*>(call->args()));
    }
    call->eraseFromParent();
  }
  for (llvm::CallInst* call : CallsTo(module, kEnabledFunction)) {
    llvm::IRBuilder<> builder(call);
    llvm::Value* enabled = builder.getFalse();
    if (llvm::MDNode* node = spec_of(call)) {
      const SiteBuilder sites(node);
      enabled = sites.AddTest(builder, first_role(sites));
    }
    call->replaceAllUsesWith(builder.CreateZExt(enabled, call->getType()));
    call->eraseFromParent();
  }

  llvm::DenseMap<llvm::Value*, llvm::MDNode*> scopes;
  for (llvm::CallInst* call : CallsTo(module, kScopeBeginFunction)) {
    scopes[call->getArgOperand(1)] = spec_of(call);
    call->eraseFromParent();
  }
  for (llvm::CallInst* call : CallsTo(module, kScopeEndFunction)) {
    if (llvm::MDNode* node = scopes.lookup(call->getArgOperand(0))) {
      llvm::IRBuilder<> builder(call);
      SiteBuilder(node).Add(builder, RunsDuringUnwinding(*call->getParent())
                                         ? abi::ProbeRole::kUnwind
                                         : abi::ProbeRole::kReturn);
    }
    call->eraseFromParent();
  }
}

}  // namespace weft::pass
