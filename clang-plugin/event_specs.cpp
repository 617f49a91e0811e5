#include "clang-plugin/event_specs.h"

#include <clang/AST/RecursiveASTVisitor.h>

#include <set>

#include "abi/descriptor_encoding.h"
#include "clang-plugin/event_reader.h"
#include "clang-plugin/lttng_event_reader.h"

namespace weft::plugin {

class EventSpecs::Finder : public clang::RecursiveASTVisitor<Finder> {
 public:
  explicit Finder(EventSpecs& specs) : specs_(specs) {}

  static bool shouldVisitTemplateInstantiations() { return true; }
  static bool shouldVisitImplicitCode() { return true; }
  static bool shouldWalkTypesOfTypeLocs() { return false; }

  bool TraverseDecl(clang::Decl* declaration) {
    const clang::Decl* outer = function_;
    if (llvm::isa_and_nonnull<clang::FunctionDecl>(declaration)) function_ = declaration;
    RecursiveASTVisitor::TraverseDecl(declaration);
    function_ = outer;
    return true;
  }

  bool VisitCallExpr(const clang::CallExpr* call) {
    const clang::FunctionDecl* callee = call->getDirectCallee();
    if (callee == nullptr || callee->getIdentifier() == nullptr ||
        callee->getName() != pass::kEventFunction || call->isInstantiationDependent() ||
        (function_ != nullptr && function_->isTemplated()) || !seen_.insert(call).second) {
      return true;
    }
    const uint64_t id =
        call->getArg(0)->EvaluateKnownConstInt(specs_.types_.context()).getZExtValue();
    if (auto spec = IsLttngEvent(*call, specs_.types_.context())
                        ? ReadLttngEvent(*call, specs_.types_)
                        : ReadEvent(*call, specs_.default_provider_, specs_.types_)) {
      specs_.events_.emplace(
          id,
          Event{function_ != nullptr ? function_->getCanonicalDecl() : nullptr, std::move(*spec)});
    }
    return true;
  }

 private:
  EventSpecs& specs_;
  const clang::Decl* function_ = nullptr;
  llvm::DenseSet<const clang::CallExpr*> seen_;
};

void EventSpecs::Collect() {
  clang::ASTContext& context = types_.context();
  const auto declared =
      context.getTranslationUnitDecl()->lookup(&context.Idents.get(pass::kEventFunction));
  if (!declared.empty() && declared.front()->isReferenced()) Finder(*this).TraverseAST(context);
}

const pass::ProbeSpec* EventSpecs::Find(uint64_t id, const clang::Decl* function) const {
  const auto candidates = llvm::make_range(events_.equal_range(id));
  for (const auto& [number, event] : candidates) {
    if (function != nullptr && event.function == function->getCanonicalDecl()) return &event.spec;
  }
  std::set<std::string> different;
  for (const auto& [number, event] : candidates) different.insert(abi::Encoder::Encode(event.spec));
  return different.size() == 1 ? &candidates.begin()->second.spec : nullptr;
}

}  // namespace weft::plugin
