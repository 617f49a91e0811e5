#include <clang/Basic/ParsedAttrInfo.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Lex/Preprocessor.h>
#include <dlfcn.h>

#include "clang-plugin/errors.h"
#include "clang-plugin/module_marker.h"
#include "llvm-pass/passes.h"
#include "llvm-pass/site_code.h"

namespace weft::plugin {
namespace {

class Consumer : public clang::ASTConsumer {
 public:
  explicit Consumer(std::shared_ptr<ModuleMarker> marker) : marker_(std::move(marker)) {}

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (!context.getDiagnostics().hasUncompilableErrorOccurred()) marker_->CollectEvents();
  }

 private:
  std::shared_ptr<ModuleMarker> marker_;
};

// Why this compilation can get no probes, or empty.
std::string Obstacle(const clang::CompilerInstance& compiler) {
  const llvm::Triple& target = compiler.getTarget().getTriple();
  const clang::CodeGenOptions& options = compiler.getCodeGenOpts();
  if (pass::FindCpu(target) == nullptr) {
    return "the target " + target.str() +
           " is not supported; Weft builds for Linux on x86-64, x86-32 and AArch64";
  }
  if (options.CodeModel == "large" || options.CodeModel == "kernel") {
    return "-mcmodel=" + options.CodeModel + " is not supported";
  }
  if (options.DisableIntegratedAS) return "-fno-integrated-as is not supported";
  if (options.DisableLLVMPasses) {
    return "-save-temps and -disable-llvm-passes are not supported: they optimise in a second "
           "process, which has no names or types. Use -E, -S or -emit-llvm to see a stage";
  }
  return "";
}

// Puts the lists and this plugin among the file's dependencies, so that changing one rebuilds it.
// They come last, since -MP takes the first for the source, and gives that no rule.
class Dependencies : public clang::PPCallbacks {
 public:
  Dependencies(clang::CompilerInstance& compiler, std::vector<std::string> lists)
      : compiler_(compiler), paths_(std::move(lists)) {
    if (Dl_info self{}; dladdr(reinterpret_cast<void*>(&Obstacle), &self) != 0)
      paths_.emplace_back(self.dli_fname);
  }

  // The callbacks that were added earlier, which write the file, hear of this later.
  void EndOfMainFile() override {
    for (const std::string& path : paths_) {
      if (const auto file = compiler_.getFileManager().getOptionalFileRef(path)) {
        compiler_.getPreprocessor().getPPCallbacks()->HasInclude({}, path, false, file,
                                                                 clang::SrcMgr::C_User);
      }
    }
  }

 private:
  clang::CompilerInstance& compiler_;
  std::vector<std::string> paths_;
};

class Action : public clang::PluginASTAction {
 public:
  ActionType getActionType() override { return AddBeforeMainAction; }

  bool ParseArgs(const clang::CompilerInstance& compiler,
                 const std::vector<std::string>& arguments) override {
    llvm::Expected<Options> options = ParseOptions(arguments);
    const std::string problem = options ? Obstacle(compiler) : llvm::toString(options.takeError());
    if (!problem.empty()) {
      ReportError(compiler.getDiagnostics(), problem);
      return false;
    }
    options_ = std::move(*options);
    return true;
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    compiler.getPreprocessor().addPPCallbacks(
        std::make_unique<Dependencies>(compiler, options_.lists));
    compiler.getCodeGenOpts().ClearASTBeforeBackend = false;  // The marker reads it from a pass.
    auto marker = std::make_shared<ModuleMarker>(compiler, std::move(options_));
    compiler.getCodeGenOpts().PassBuilderCallbacks.emplace_back(
        [marker](llvm::PassBuilder& builder) {
          pass::RegisterPasses(
              builder, [marker](llvm::Module& module) { marker->Mark(module); },
              [marker](llvm::Module& module) { marker->Remark(module); });
        });
    return std::make_unique<Consumer>(std::move(marker));
  }

 private:
  Options options_;
};

// Lets <weft/trace.h> see the plugin with __has_attribute, which unlike a macro also works under
// -E.
struct Presence : clang::ParsedAttrInfo {
  Presence() {
    static constexpr Spelling kSpellings[] = {
        {clang::AttributeCommonInfo::AS_GNU, "weft_plugin_1"}};
    Spellings = kSpellings;
  }
};

const clang::FrontendPluginRegistry::Add<Action> kAction("weft", "adds Weft's probes");
const clang::ParsedAttrInfoRegistry::Add<Presence> kPresence("weft_plugin_1", "");

}  // namespace
}  // namespace weft::plugin
