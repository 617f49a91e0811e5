#include "llvm-pass/passes.h"

#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>

#include "llvm-pass/call_probes.h"
#include "llvm-pass/coroutine_probes.h"
#include "llvm-pass/event_probes.h"
#include "llvm-pass/function_probes.h"
#include "llvm-pass/lowering.h"
#include "llvm-pass/runtime_hooks.h"
#include "llvm-pass/signature_guard.h"
#include "llvm-pass/tail_calls.h"

namespace weft::pass {
namespace {

std::vector<llvm::Function*> FunctionsWithSpecs(llvm::Module& module, bool defined) {
  std::vector<llvm::Function*> functions;
  for (llvm::Function& function : module) {
    if (function.hasMetadata(kSpecMetadata) && function.isDeclaration() != defined) {
      functions.push_back(&function);
    }
  }
  return functions;
}

// Adds the sites that must go wherever their code is inlined or moved.
struct EarlyPass : llvm::PassInfoMixin<EarlyPass> {
  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    first(module);
    AddEventSites(module);
    AddRuntimeHooks(module);
    for (llvm::Function* function : FunctionsWithSpecs(module, true)) {
      const SiteBuilder sites(function->getMetadata(kSpecMetadata));
      if (sites.spec().group.kind == abi::GroupKind::kFunction) continue;
      function->setMetadata(kSpecMetadata, nullptr);
      if (sites.spec().group.kind == abi::GroupKind::kCoroutine) {
        AddCoroutineSites(*function, sites);
      } else {
        AddEntryAndReturnSites(*function, sites);
        AddUnwindSites(*function, sites);
      }
    }
    return llvm::PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }

  ModuleCallback first;
};

// Adds those of the functions and outside calls that have survived, and lowers all.
struct LatePass : llvm::PassInfoMixin<LatePass> {
  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses) {
    auto& of_functions =
        analyses.getResult<llvm::FunctionAnalysisManagerModuleProxy>(module).getManager();
    for (llvm::Function* callee : FunctionsWithSpecs(module, false)) {
      // A function whose body served only for inlining has become a declaration too.
      if (DecodeSpec(*callee->getMetadata(kSpecMetadata)).group.kind == abi::GroupKind::kCall) {
        AddCallSites(*callee);
      }
    }
    for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(module))) {
      if (!function->isDeclaration()) Probe(*function, of_functions);
      function->setMetadata(kSpecMetadata, nullptr);
    }
    LowerSites(module);
    last(module);
    return llvm::PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }

  static void Probe(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
    std::optional<SiteBuilder> sites;
    llvm::MDNode* spec = function.getMetadata(kSpecMetadata);
    if (spec != nullptr && !function.hasAvailableExternallyLinkage()) sites.emplace(spec);
    if (sites && IsLoopFreeLeafUnder(function, sites->spec().min_size)) {
      function.addFnAttr(kSkippedAttribute, "it is a loop-free leaf under min-size");
      sites.reset();
    }
    if (sites) AddEntryAndReturnSites(function, *sites);
    RestoreTailCalls(function, analyses);
    if (sites) AddUnwindSites(function, *sites);
  }

  ModuleCallback last;
};

}  // namespace

void RegisterPasses(llvm::PassBuilder& builder, const ModuleCallback& first,
                    const ModuleCallback& last) {
  GuardSignatures(*builder.getPassInstrumentationCallbacks());
  builder.registerPipelineStartEPCallback(
      [first](llvm::ModulePassManager& passes, auto...) { passes.addPass(EarlyPass{{}, first}); });
  builder.registerOptimizerLastEPCallback(
      [last](llvm::ModulePassManager& passes, auto...) { passes.addPass(LatePass{{}, last}); });
}

}  // namespace weft::pass
