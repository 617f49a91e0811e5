#include "clang-plugin/module_marker.h"

#include <clang/AST/Attr.h>
#include <clang/Basic/DiagnosticFrontend.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "abi/secrets.h"
#include "clang-plugin/annotations.h"
#include "clang-plugin/call_selection.h"
#include "clang-plugin/clang_internals.h"
#include "clang-plugin/errors.h"
#include "clang-plugin/function_specs.h"
#include "clang-plugin/names.h"

#include "llvm-pass/site_code.h"

namespace weft::plugin {
namespace {

// Why a function can have no probes, or null.
const char* Obstacle(const llvm::Function& function, const clang::FunctionDecl& source) {
  if (HasAnnotation(source, kNeverAnnotation)) return "it is marked WEFT_NO_TRACE";
  if (source.hasAttr<clang::NoInstrumentFunctionAttr>())
    return "it is marked no_instrument_function";
  if (function.hasFnAttribute(llvm::Attribute::Naked)) return "it is naked";
  if (function.getCallingConv() == llvm::CallingConv::X86_INTR) return "it is an interrupt handler";
  if (llvm::any_of(function.getParent()->ifuncs(), [&](const llvm::GlobalIFunc& indirect) {
        return indirect.getResolverFunction() == &function;
      })) {
    return "it is an ifunc resolver, which runs before relocation is complete";
  }
  return pass::CpuOf(*function.getParent()).obstacle(function);
}

// Whether nothing but the optimising code generator follows Weft's last pass.
bool IsLastToOptimize(const clang::CompilerInstance& compiler) {
  const clang::CodeGenOptions& options = compiler.getCodeGenOpts();
  const clang::frontend::ActionKind action = compiler.getFrontendOpts().ProgramAction;
  return (action == clang::frontend::EmitObj || action == clang::frontend::EmitAssembly) &&
         options.OptimizationLevel > 0 && !options.PrepareForLTO &&
         compiler.getLangOpts().Sanitize.empty();
}

// Without the suffix of a clone, such as f.avx2.
llvm::StringRef SymbolOf(const llvm::Function& function) {
  return llvm::GlobalValue::dropLLVMManglingEscape(function.getName()).split('.').first;
}

}  // namespace

ModuleMarker::ModuleMarker(clang::CompilerInstance& compiler, Options options)
    : compiler_(compiler),
      options_(std::move(options)),
      types_(compiler.getASTContext()),
      events_(types_, options_.provider) {}

clang::GlobalDecl ModuleMarker::DeclarationOf(const llvm::Function& function) const {
  const clang::GlobalDecl found = FindDeclaration(*generator_, function.getName());
  return llvm::isa_and_nonnull<clang::FunctionDecl>(found.getDecl()) ? found : clang::GlobalDecl();
}

void ModuleMarker::Attach(pass::ProbeSpec& spec, clang::GlobalDecl declaration,
                          llvm::Function& function) {
  if (SymbolOf(function) != spec.group.name && spec.group.kind != abi::GroupKind::kCall) {
    spec.group.symbol = SymbolOf(function);
  }
  DescribeValues(spec, declaration, function, types_, generator_->CGM());
  function.setMetadata(pass::kSpecMetadata, pass::EncodeSpec(function.getContext(), spec));
}

void ModuleMarker::MarkDefinition(llvm::Function& function, clang::GlobalDecl declaration) {
  const auto* source = llvm::cast<clang::FunctionDecl>(declaration.getDecl());
  if (source->getDefinition() != nullptr) source = source->getDefinition();
  const clang::SourceManager& sources = compiler_.getSourceManager();
  const clang::FunctionDecl* pattern = source->getTemplateInstantiationPattern();
  const clang::SourceLocation location = (pattern != nullptr ? pattern : source)->getLocation();
  const bool in_system =
      location.isInvalid() || sources.isInSystemHeader(sources.getExpansionLoc(location));
  const bool marked = HasAnnotation(*source, kAlwaysAnnotation);
  if (in_system && !marked && options_.include.empty()) return;

  pass::ProbeSpec spec;
  abi::ProbeGroup& group = spec.group;
  group.name = QualifiedName(*source);
  SetLocation(group, location, types_.context());
  const bool keeps_probes =
      marked || options_.include.Match(group.name, SymbolOf(function), group.file);
  if (in_system && !keeps_probes) return;

  const char* skipped = Obstacle(function, *source);
  if (skipped == nullptr && options_.exclude.Match(group.name, SymbolOf(function), group.file)) {
    skipped = "it is excluded";
  }
  if (skipped != nullptr) {
    function.addFnAttr(pass::kNoCallProbesAttribute);
  } else if (options_.marked_only && !keeps_probes) {
    skipped = "it is not marked WEFT_FUNCTION";
  }
  const bool is_coroutine = function.isPresplitCoroutine();
  candidates_.push_back({function.getName().str(), group.name, location,
                         keeps_probes || is_coroutine, skipped != nullptr ? skipped : ""});
  if (skipped != nullptr) return;

  group.kind = keeps_probes ? abi::GroupKind::kInlinable : abi::GroupKind::kFunction;
  if (is_coroutine) group.kind = abi::GroupKind::kCoroutine;
  group.provider = options_.provider;
  group.signature = Signature(*source, group.name);
  if (llvm::isa<clang::CXXDestructorDecl>(source) &&
      declaration.getDtorType() == clang::Dtor_Deleting) {
    group.signature += " [deleting]";
  }
  spec.min_size = options_.min_size;
  if (IsLastToOptimize(compiler_) && !function.hasOptNone() &&
      function.getCallingConv() == llvm::CallingConv::C)
    function.addFnAttr(pass::kFinalAttribute);
  Attach(spec, declaration, function);
}

void ModuleMarker::MarkDeclaration(llvm::Function& function, clang::GlobalDecl declaration) {
  const auto& source = *llvm::cast<clang::FunctionDecl>(declaration.getDecl());
  const clang::SourceManager& sources = compiler_.getSourceManager();
  if (llvm::any_of(source.redecls(), [&](const clang::Decl* other) {
        return other->getLocation().isValid() && sources.isInSystemHeader(other->getLocation());
      })) {
    function.addFnAttr(pass::kSystemAttribute);
  }
  const llvm::StringRef symbol = SymbolOf(function);
  const bool blocking = IsBlockingCall(LibcName(symbol));
  if (symbol.starts_with("__weft_") || (!blocking && options_.calls.empty()) ||
      HasAnnotation(source, kNeverAnnotation)) {
    return;
  }
  pass::ProbeSpec spec;
  abi::ProbeGroup& group = spec.group;
  group.name = blocking ? LibcName(symbol).str() : QualifiedName(source);
  if ((!(blocking && options_.default_calls) && !options_.calls.Match(group.name, symbol, "")) ||
      options_.exclude.Match(group.name, symbol, "")) {
    return;
  }
  group.kind = abi::GroupKind::kCall;
  group.provider = "call";
  group.signature = Signature(source, group.name);
  if (symbol.starts_with("_Z")) group.symbol = symbol;
  Attach(spec, declaration, function);
}

void ModuleMarker::MarkEvents(llvm::Module& module) {
  llvm::Function* placeholder = module.getFunction(pass::kEventFunction);
  if (placeholder == nullptr) return;
  for (llvm::User* user : placeholder->users()) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    const llvm::Function& host = *call->getFunction();
    // Code that Clang outlines, as for OpenMP, is named after the function that it came from.
    const llvm::Function* origin = module.getFunction(host.getName().split('.').first);
    const uint64_t id = llvm::cast<llvm::ConstantInt>(call->getArgOperand(0))->getZExtValue();
    if (const auto* spec =
            events_.Find(id, DeclarationOf(origin != nullptr ? *origin : host).getDecl())) {
      call->setMetadata(pass::kSpecMetadata, pass::EncodeSpec(module.getContext(), *spec));
    } else {
      ReportError(compiler_.getDiagnostics(), "cannot tell the types of an event in " +
                                                  host.getName() +
                                                  "; move it into a function of its own");
    }
  }
}

// For probes that are attached later, to functions that may have none of their own.
void ModuleMarker::ListSecrets(llvm::Module& module) {
  std::string entries;
  // The library's functions can handle secrets only if the program's own do.
  for (const bool in_system : {false, true}) {
    if (in_system && entries.empty()) return;
    for (const llvm::Function& function : module) {
      const clang::GlobalDecl declaration =
          function.isDeclaration() ? clang::GlobalDecl() : DeclarationOf(function);
      if (declaration.getDecl() == nullptr ||
          compiler_.getSourceManager().isInSystemHeader(declaration.getDecl()->getLocation()) !=
              in_system) {
        continue;
      }
      const std::string marks = SecretMarks(declaration, types_);
      if (marks.find_first_not_of(abi::kNoSecret) == std::string::npos) continue;
      entries += ".byte ";
      for (const char byte : marks + " " + SymbolOf(function).str())
        entries += std::to_string(static_cast<uint8_t>(byte)) + ",";
      entries += "0\n";
    }
  }
  module.appendModuleInlineAsm(std::string(".pushsection ") + abi::kSecretsSection +
                               ",\"\",%progbits\n" + entries + ".popsection");
}

void ModuleMarker::Mark(llvm::Module& module) {
  generator_ = FindCodeGenerator(compiler_.getASTConsumer());
  if (generator_ == nullptr) {
    return ReportError(compiler_.getDiagnostics(),
                       "cannot find the code generator in this build of Clang");
  }
  EraseAnnotations(module);
  for (llvm::Function& function : module) {
    const clang::GlobalDecl declaration = DeclarationOf(function);
    if (declaration.getDecl() == nullptr) continue;
    if (function.isDeclaration()) {
      MarkDeclaration(function, declaration);
    } else {
      MarkDefinition(function, declaration);
    }
  }
  MarkEvents(module);
  for (const auto& [key, type] : types_.all()) pass::AddType(module, type);
  ListSecrets(module);
}

void ModuleMarker::Remark(llvm::Module& module) {
  const clang::CodeGenOptions& wanted = compiler_.getCodeGenOpts();
  constexpr char kPassName[] = "weft";
  for (Candidate& candidate : candidates_) {
    const llvm::Function* function = module.getFunction(candidate.symbol);
    if (candidate.skipped.empty() && !candidate.keeps_probes) {
      candidate.skipped =
          function == nullptr || function->isDeclarationForLinker()
              ? "it is inlined into all its callers, or unused; WEFT_FUNCTION or include= keeps "
                "its probes"
              : function->getFnAttribute(pass::kSkippedAttribute).getValueAsString();
    }
    const bool probed = candidate.skipped.empty();
    if (!(probed ? wanted.OptimizationRemark : wanted.OptimizationRemarkMissed)
             .patternMatches(kPassName)) {
      continue;
    }
    compiler_.getDiagnostics().Report(
        candidate.location, probed ? clang::diag::remark_fe_backend_optimization_remark
                                   : clang::diag::remark_fe_backend_optimization_remark_missed)
        << clang::AddFlagValue(kPassName)
        << (probed ? "probed '" + candidate.name + "'"
                   : "skipped '" + candidate.name + "': " + candidate.skipped);
  }
}

}  // namespace weft::plugin
