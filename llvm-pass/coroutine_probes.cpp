// Clang lowers each co_await to this shape:
//
//   test:     br await_ready(), ready, suspend
//   suspend:  coro.save; await_suspend(), which may branch to ready; switch coro.suspend
//             to ready when resumed, to a cleanup when destroyed, and otherwise out

#include "llvm-pass/coroutine_probes.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace weft::pass {
namespace {

using abi::ProbeRole;

struct Place {
  ProbeRole role;
  llvm::Instruction* before = nullptr;
  llvm::BasicBlock* from = nullptr;  // Or on this edge.
  llvm::BasicBlock* to = nullptr;
};

bool IsSet(const llvm::Value* flag) { return llvm::cast<llvm::Constant>(flag)->isOneValue(); }

void FindPlaces(llvm::IntrinsicInst& suspend, const llvm::DominatorTree& dominators,
                llvm::SmallVectorImpl<Place>& places) {
  auto* save = llvm::dyn_cast<llvm::Instruction>(suspend.getArgOperand(0));
  auto* outcome = llvm::dyn_cast<llvm::SwitchInst>(suspend.getNextNode());
  if (save == nullptr || outcome == nullptr) return;
  if (IsSet(suspend.getArgOperand(1))) {
    // The body is over, whether or not the final await suspends.
    if (llvm::BasicBlock* test = save->getParent()->getSinglePredecessor()) {
      places.push_back({ProbeRole::kReturn, test->getTerminator()});
    }
    return;
  }
  // Before await_suspend, from when on another thread may resume it.
  places.push_back({ProbeRole::kSuspend, save});
  for (const auto& choice : outcome->cases()) {
    llvm::BasicBlock* next = choice.getCaseSuccessor();
    if (!choice.getCaseValue()->isZero()) {
      places.push_back({ProbeRole::kUnwind, nullptr, outcome->getParent(), next});
      continue;
    }
    for (llvm::BasicBlock* from : llvm::predecessors(next)) {
      if (dominators.dominates(save->getParent(), from)) {
        places.push_back({ProbeRole::kResume, nullptr, from, next});
      }
    }
  }
}

}  // namespace

void AddCoroutineSites(llvm::Function& function, const SiteBuilder& sites) {
  const llvm::DominatorTree dominators(function);
  llvm::SmallVector<llvm::Value*> sources = {nullptr};
  llvm::SmallVector<Place> places;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (intrinsic == nullptr) continue;
    if (intrinsic->getIntrinsicID() == llvm::Intrinsic::coro_begin) {
      sources[0] = intrinsic;
      places.push_back({ProbeRole::kEntry, intrinsic->getNextNode()});
    } else if (intrinsic->getIntrinsicID() == llvm::Intrinsic::coro_suspend) {
      FindPlaces(*intrinsic, dominators, places);
    } else if (intrinsic->getIntrinsicID() == llvm::Intrinsic::coro_end &&
               IsSet(intrinsic->getArgOperand(1))) {
      places.push_back({ProbeRole::kUnwind, intrinsic});
    }
  }
  if (sources[0] == nullptr) return;
  for (llvm::Argument& argument : function.args()) sources.push_back(&argument);

  llvm::erase_if(places, [&](const Place& place) {
    return place.before != nullptr && !dominators.dominates(sources[0], place.before);
  });
  for (const Place& place : places) {
    llvm::Instruction* before = place.before;
    if (before == nullptr) {
      before = llvm::SplitBlockPredecessors(place.to, place.from, ".weft")->getTerminator();
    }
    llvm::IRBuilder<> builder(before);
    sites.Add(builder, place.role, sources);
  }
}

}  // namespace weft::pass
