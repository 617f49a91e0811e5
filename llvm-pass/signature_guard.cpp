#include "llvm-pass/signature_guard.h"

#include <llvm/Analysis/LazyCallGraph.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Support/ModRef.h>

#include "llvm-pass/llvm_version.h"
#include "llvm-pass/probe_spec.h"

namespace weft::pass {
namespace {

constexpr char kKeepFunction[] = "weft.keep";
constexpr char kConstantResultMetadata[] = "weft.constant_result";
// Removes unused arguments and results, or passes poison for them.
constexpr llvm::StringLiteral kDeadArguments = "DeadArgumentEliminationPass";
// Returns poison where all callers know the result.
constexpr llvm::StringLiteral kConstantPropagation = "IPSCCPPass";
// Passes what a pointer points to in its place.
constexpr llvm::StringLiteral kArgumentPromotion = "ArgumentPromotionPass";
// Lets callers leave memory unwritten if the callee does not read it.
constexpr llvm::StringLiteral kAttributeInference = "PostOrderFunctionAttrsPass";

bool IsProbed(const llvm::Function& function) {
  return !function.isDeclaration() && function.hasMetadata(kSpecMetadata);
}

llvm::Module* ModuleOf(const llvm::Any& unit) {
  const auto* module = llvm::any_cast<const llvm::Module*>(&unit);
  return module != nullptr ? const_cast<llvm::Module*>(*module) : nullptr;
}

llvm::SmallVector<llvm::Function*> ProbedFunctionsOf(const llvm::Any& unit) {
  llvm::SmallVector<llvm::Function*> functions;
  if (const auto* component = llvm::any_cast<const llvm::LazyCallGraph::SCC*>(&unit)) {
    for (llvm::LazyCallGraph::Node& node : **component) {
      if (IsProbed(node.getFunction())) functions.push_back(&node.getFunction());
    }
  }
  return functions;
}

void Keep(llvm::Instruction& before, llvm::ArrayRef<llvm::Value*> values) {
  llvm::IRBuilder<> builder(&before);
  builder.CreateCall(before.getModule()->getOrInsertFunction(
                         kKeepFunction, llvm::FunctionType::get(builder.getVoidTy(), true)),
                     values);
}

void KeepArguments(llvm::Function& function) {
  llvm::SmallVector<llvm::Value*> values = {&function};  // As if its address were taken.
  for (llvm::Argument& argument : function.args()) values.push_back(&argument);
  Keep(*function.getEntryBlock().getFirstInsertionPt(), values);
}

// Also those of an external function, of which the pass may make a local copy for constant
// arguments.
void KeepResults(llvm::Function& function) {
  if (function.getReturnType()->isVoidTy()) return;
  for (llvm::BasicBlock& block : function) {
    auto* exit = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator());
    if (exit != nullptr && block.getTerminatingMustTailCall() == nullptr) {
      Keep(*exit, exit->getReturnValue());
    }
  }
}

void Release(llvm::Module& module, bool restore_results) {
  llvm::Function* keep = module.getFunction(kKeepFunction);
  if (keep == nullptr) return;
  for (llvm::User* user : llvm::make_early_inc_range(keep->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    auto* exit = llvm::dyn_cast<llvm::ReturnInst>(call->getParent()->getTerminator());
    if (restore_results && exit != nullptr && llvm::isa<llvm::UndefValue>(exit->getReturnValue())) {
      llvm::Value* result = call->getArgOperand(0);
      exit->setOperand(0, result);
      if (auto* constant = llvm::dyn_cast<llvm::Constant>(result)) {
        call->getFunction()->setMetadata(
            kConstantResultMetadata,
            llvm::MDNode::get(module.getContext(), llvm::ConstantAsMetadata::get(constant)));
      }
    }
    call->eraseFromParent();
  }
  keep->eraseFromParent();
}

// The probe reads through the function's pointers, even where the function itself does not.
void ReadThroughPointers(llvm::Function& function) {
  const uint32_t depth = DecodeSpec(*function.getMetadata(kSpecMetadata)).read_depth;
  if (depth == 0) return;
  for (llvm::Argument& argument : function.args()) {
    argument.removeAttr(llvm::Attribute::WriteOnly);
    ForgetOverwrites(argument);
    if (argument.hasAttribute(llvm::Attribute::ReadNone)) {
      argument.removeAttr(llvm::Attribute::ReadNone);
      argument.addAttr(llvm::Attribute::ReadOnly);
    }
  }
  const auto reads = depth == 1 ? llvm::MemoryEffects::argMemOnly(llvm::ModRefInfo::Ref)
                                : llvm::MemoryEffects::readOnly();
  const llvm::MemoryEffects effects = function.getMemoryEffects();
  if ((effects | reads) != effects) function.setMemoryEffects(effects | reads);
}

}  // namespace

void GuardSignatures(llvm::PassInstrumentationCallbacks& callbacks) {
  callbacks.registerShouldRunOptionalPassCallback([](llvm::StringRef pass, const llvm::Any& unit) {
    return pass != kArgumentPromotion || ProbedFunctionsOf(unit).empty();
  });
  callbacks.registerBeforeNonSkippedPassCallback([](llvm::StringRef pass, const llvm::Any& unit) {
    llvm::Module* module = ModuleOf(unit);
    if (module == nullptr || (pass != kDeadArguments && pass != kConstantPropagation)) return;
    for (llvm::Function& function : *module) {
      if (IsProbed(function)) (pass == kDeadArguments ? KeepArguments : KeepResults)(function);
    }
  });
  callbacks.registerAfterPassCallback(
      [](llvm::StringRef pass, const llvm::Any& unit, const llvm::PreservedAnalyses&) {
        if (pass == kAttributeInference) {
          for (llvm::Function* function : ProbedFunctionsOf(unit)) ReadThroughPointers(*function);
        } else if (pass == kDeadArguments || pass == kConstantPropagation) {
          if (llvm::Module* module = ModuleOf(unit)) Release(*module, pass == kConstantPropagation);
        }
      });
}

llvm::Constant* ConstantResult(const llvm::Function& function) {
  const llvm::MDNode* node = function.getMetadata(kConstantResultMetadata);
  return node != nullptr ? llvm::mdconst::extract_or_null<llvm::Constant>(node->getOperand(0))
                         : nullptr;
}

}  // namespace weft::pass
