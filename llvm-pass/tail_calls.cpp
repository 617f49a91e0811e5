#include "llvm-pass/tail_calls.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Scalar/TailRecursionElimination.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "llvm-pass/llvm_version.h"
#include "llvm-pass/signature_guard.h"
#include "llvm-pass/site.h"
#include "llvm-pass/site_code.h"

namespace weft::pass {
namespace {

constexpr int kMaxBlocksOnTheWay = 16;

bool HasNoEffect(const llvm::Instruction& instruction) {
  if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    return intrinsic->isAssumeLikeIntrinsic();
  }
  return !instruction.mayReadOrWriteMemory() && !instruction.mayHaveSideEffects();
}

// Follows control from `first` to an instruction that leaves the function, through nothing but
// function exit sites of `role`, which it collects. `aliases` gets the phis on the way, resolved.
llvm::Instruction* FollowToExit(llvm::Instruction* first, llvm::BasicBlock* from,
                                abi::ProbeRole role, llvm::SmallVectorImpl<Site>& sites,
                                llvm::DenseMap<llvm::Value*, llvm::Value*>& aliases) {
  int blocks = 0;
  for (llvm::Instruction* at = first; blocks < kMaxBlocksOnTheWay;) {
    if (llvm::isa<llvm::ReturnInst, llvm::ResumeInst>(at)) return at;
    if (auto* branch = llvm::dyn_cast<llvm::BranchInst>(at); branch && branch->isUnconditional()) {
      from = branch->getParent();
      at = &branch->getSuccessor(0)->front();
      ++blocks;
      continue;
    }
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(at)) {
      llvm::Value* incoming = phi->getIncomingValueForBlock(from);
      llvm::Value* earlier = aliases.lookup(incoming);
      aliases[phi] = earlier != nullptr ? earlier : incoming;
    } else if (const std::optional<Site> site = Site::Of(at); site && site->IsFunctionExit(role)) {
      sites.push_back(*site);
    } else if (auto* pad = llvm::dyn_cast<llvm::LandingPadInst>(at)) {
      if (pad->getNumClauses() != 0) break;
    } else if (at->isTerminator() || !HasNoEffect(*at)) {
      break;
    }
    at = at->getNextNode();
  }
  return nullptr;
}

// A library's function has no probes to end the caller with, and is no link in a long chain of tail
// calls. So it is called in the ordinary way, and its time stays with its caller.
bool IsLibraryCall(const llvm::CallBase& call, const llvm::TargetLibraryInfo& library) {
  const llvm::Function* callee = call.getCalledFunction();
  llvm::LibFunc known{};
  return callee != nullptr && callee->isDeclaration() &&
         (callee->isIntrinsic() || callee->hasFnAttribute(kSystemAttribute) ||
          library.getLibFunc(*callee, known));
}

bool ReturnsResultOf(llvm::Value* returned, const llvm::CallBase& call) {
  if (returned == nullptr || returned == &call) return true;
  const llvm::Function* callee = call.getCalledFunction();
  return callee != nullptr && ConstantResult(*callee) == returned;
}

bool IsInFrame(const llvm::Value& value) {
  const auto* argument = llvm::dyn_cast<llvm::Argument>(&value);
  return argument != nullptr ? argument->hasByValAttr() : llvm::isa<llvm::AllocaInst>(value);
}

bool IsGivenPartOfFrame(const llvm::CallBase& call) {
  llvm::SmallVector<const llvm::Value*> objects;
  for (unsigned i = 0; i < call.arg_size(); ++i) {
    if (call.getArgOperand(i)->getType()->isPointerTy() && !call.isByValArgument(i)) {
      llvm::getUnderlyingObjects(call.getArgOperand(i), objects, nullptr, 0);
    }
  }
  return llvm::any_of(objects, [](const llvm::Value* object) { return IsInFrame(*object); });
}

// Whether a callee can reach the function's frame only through its arguments.
bool IsFramePrivate(llvm::Function& function) {
  const auto escapes = [](const llvm::Value& value) {
    return IsInFrame(value) && MayEscape(value);
  };
  return !function.callsFunctionThatReturnsTwice() && llvm::none_of(function.args(), escapes) &&
         llvm::none_of(llvm::instructions(function), escapes);
}

// Returns whether it changed anything.
bool RestoreTailCall(llvm::CallBase* call, bool frame_is_private) {
  llvm::SmallVector<Site> sites;
  llvm::DenseMap<llvm::Value*, llvm::Value*> aliases;
  llvm::BasicBlock* block = call->getParent();
  auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(call);
  // An inlinable function's calls became invokes, for its unwind site, before they could be marked.
  if (invoke != nullptr ? !frame_is_private || IsGivenPartOfFrame(*call) ||
                              FollowToExit(&invoke->getUnwindDest()->front(), block,
                                           abi::ProbeRole::kUnwind, sites, aliases) == nullptr
                        : !call->isTailCall() || call->isMustTailCall()) {
    return false;
  }
  sites.clear();
  llvm::Instruction* next =
      invoke != nullptr ? &invoke->getNormalDest()->front() : call->getNextNode();
  auto* exit = llvm::dyn_cast_or_null<llvm::ReturnInst>(
      FollowToExit(next, block, abi::ProbeRole::kReturn, sites, aliases));
  if (exit == nullptr || sites.empty()) return false;
  llvm::Value* returned = exit->getReturnValue();
  if (llvm::Value* alias = aliases.lookup(returned)) returned = alias;
  if (!ReturnsResultOf(returned, *call)) return false;

  if (invoke != nullptr) call = llvm::changeToCall(invoke);
  llvm::cast<llvm::CallInst>(call)->setTailCall();
  for (const Site& site : sites) SiteBuilder(site.spec).AddTailReturn(*call);
  block->splitBasicBlock(call->getNextNode());  // Unreachable from now on.
  llvm::ReplaceInstWithInst(
      block->getTerminator(),
      llvm::ReturnInst::Create(call->getContext(), returned != nullptr ? call : nullptr));
  return true;
}

}  // namespace

void RestoreTailCalls(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
  if (function.hasOptNone() || function.getFnAttribute("disable-tail-calls").getValueAsBool()) {
    return;
  }
  const auto& library = analyses.getResult<llvm::TargetLibraryAnalysis>(function);
  const Cpu& cpu = CpuOf(*function.getParent());
  const bool frame_is_private = IsFramePrivate(function);
  llvm::SmallVector<llvm::CallBase*> calls;
  llvm::SmallVector<llvm::CallBase*> calls_for_a_loop;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call == nullptr || call->isInlineAsm() || Site::Of(call) || IsLibraryCall(*call, library)) {
      continue;
    }
    if (cpu.can_be_tail_call(*call)) {
      calls.push_back(call);
    } else if (call->getCalledFunction() == &function) {
      calls_for_a_loop.push_back(call);
    }
  }
  bool changed = false;
  for (llvm::CallBase* call : calls) changed |= RestoreTailCall(call, frame_is_private);
  bool loops = false;
  for (llvm::CallBase* call : calls_for_a_loop) loops |= RestoreTailCall(call, frame_is_private);
  if (changed || loops) llvm::EliminateUnreachableBlocks(function);
  // The code generator cannot make a jump of these, but a plain build has made a loop of them.
  if (loops) {
    analyses.invalidate(function, llvm::PreservedAnalyses::none());
    llvm::TailCallElimPass().run(function, analyses);
  }
}

bool IsKeptAsTailCall(llvm::CallInst& call) {
  llvm::Instruction* previous = call.getPrevNode();
  const std::optional<Site> site = previous != nullptr ? Site::Of(previous) : std::nullopt;
  return site && site->role == abi::ProbeRole::kTailReturn;
}

}  // namespace weft::pass
