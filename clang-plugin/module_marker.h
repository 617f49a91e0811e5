// Chooses what to probe in the IR that Clang has made, and leaves the specs there for the pass.
#pragma once

#include <clang/Frontend/CompilerInstance.h>

#include "clang-plugin/event_specs.h"
#include "clang-plugin/options.h"

namespace clang {
class CodeGenerator;
}
namespace llvm {
class Function;
}

namespace weft::plugin {

class ModuleMarker {
 public:
  ModuleMarker(clang::CompilerInstance& compiler, Options options);

  void CollectEvents() { events_.Collect(); }
  // Before optimisation.
  void Mark(llvm::Module& module);
  // After it: says what became of each function, to those who ask with -Rpass.
  void Remark(llvm::Module& module);

 private:
  struct Candidate {
    std::string symbol;
    std::string name;
    clang::SourceLocation location;
    bool keeps_probes = false;
    std::string skipped;  // Why.
  };

  void MarkDefinition(llvm::Function& function, clang::GlobalDecl declaration);
  void MarkDeclaration(llvm::Function& function, clang::GlobalDecl declaration);
  void MarkEvents(llvm::Module& module);
  void ListSecrets(llvm::Module& module);
  void Attach(pass::ProbeSpec& spec, clang::GlobalDecl declaration, llvm::Function& function);
  clang::GlobalDecl DeclarationOf(const llvm::Function& function) const;

  clang::CompilerInstance& compiler_;
  Options options_;
  TypeTable types_;
  EventSpecs events_;
  clang::CodeGenerator* generator_ = nullptr;
  std::vector<Candidate> candidates_;
};

}  // namespace weft::plugin
