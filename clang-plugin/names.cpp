#include "clang-plugin/names.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/SourceManager.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>

#include "base/template_names.h"

namespace weft::plugin {
namespace {

constexpr size_t kMaxName = 1024;
constexpr size_t kMaxTypeName = 256;

clang::PrintingPolicy Policy(const clang::ASTContext& context) {
  clang::PrintingPolicy policy = context.getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  policy.AnonymousTagLocations = false;
  policy.Bool = true;
  return policy;
}

// Template arguments can run to megabytes.
std::string Shortened(std::string text, size_t limit) {
  if (text.size() > limit) text = WithoutTemplateArguments(text) + "<...>";
  return text;
}

void PrintOwnName(llvm::raw_ostream& out, const clang::NamedDecl& declaration) {
  const clang::ASTContext& context = declaration.getASTContext();
  const auto* record = llvm::dyn_cast<clang::CXXRecordDecl>(&declaration);
  if (record != nullptr && record->isLambda()) {
    out << "(lambda@" << context.getSourceManager().getPresumedLineNumber(record->getLocation())
        << ")";
  } else if (record != nullptr && record->getTypedefNameForAnonDecl() != nullptr) {
    out << record->getTypedefNameForAnonDecl()->getName();
  } else if (llvm::isa<clang::CXXConstructorDecl, clang::CXXDestructorDecl>(declaration)) {
    const auto* owner = llvm::cast<clang::CXXMethodDecl>(declaration).getParent();
    out << (llvm::isa<clang::CXXDestructorDecl>(declaration) ? "~" : "")
        << (owner->getName().empty() ? "(unnamed)" : owner->getName());
  } else if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(&declaration)) {
    std::string name;
    llvm::raw_string_ostream own(name);
    function->printName(own, Policy(context));
    out << name;
    if (const clang::TemplateArgumentList* arguments = function->getTemplateSpecializationArgs()) {
      out << (name.ends_with('<') ? " " : "");
      clang::printTemplateArgumentList(out, arguments->asArray(), Policy(context),
                                       function->getPrimaryTemplate()->getTemplateParameters());
    }
  } else {
    declaration.getNameForDiagnostic(out, Policy(context), false);
  }
}

void PrintScope(llvm::raw_ostream& out, const clang::DeclContext* scope) {
  if (scope == nullptr) return;
  PrintScope(out, scope->getParent());
  const auto* named = llvm::dyn_cast<clang::NamedDecl>(scope);
  const auto* space = llvm::dyn_cast<clang::NamespaceDecl>(scope);
  if (named == nullptr ||
      (space != nullptr && (space->isAnonymousNamespace() || space->isInline()))) {
    return;
  }
  PrintOwnName(out, *named);
  out << "::";
}

}  // namespace

std::string QualifiedName(const clang::FunctionDecl& function) {
  std::string name;
  llvm::raw_string_ostream out(name);
  if (!function.isLocalExternDecl()) PrintScope(out, function.getDeclContext());
  PrintOwnName(out, function);
  return name.size() > kMaxName ? WithoutTemplateArguments(name) : name;
}

std::string TypeName(clang::QualType type, const clang::ASTContext& context) {
  return Shortened(type.getAsString(Policy(context)), kMaxTypeName);
}

std::string Signature(const clang::FunctionDecl& function, const std::string& name) {
  const clang::ASTContext& context = function.getASTContext();
  const auto declare = [&](clang::QualType type, llvm::StringRef declared) {
    std::string text = TypeName(type, context);
    if (!declared.empty() && !text.ends_with('*') && !text.ends_with('&')) text += ' ';
    return text.append(declared);
  };
  const bool has_result =
      !llvm::isa<clang::CXXConstructorDecl, clang::CXXDestructorDecl, clang::CXXConversionDecl>(
          function);
  std::string signature = (has_result ? declare(function.getReturnType(), name) : name) + "(";
  llvm::ListSeparator comma;
  for (const clang::ParmVarDecl* parameter : function.parameters()) {
    signature.append(llvm::StringRef(comma))
        .append(declare(parameter->getType(), parameter->getName()));
  }
  if (function.isVariadic()) signature.append(llvm::StringRef(comma)).append("...");
  signature += ")";
  if (const auto* method = llvm::dyn_cast<clang::CXXMethodDecl>(&function)) {
    if (method->isConst()) signature += " const";
    if (method->getRefQualifier() != clang::RQ_None) {
      signature += method->getRefQualifier() == clang::RQ_LValue ? " &" : " &&";
    }
  }
  return signature;
}

void SetLocation(abi::ProbeGroup& group, clang::SourceLocation location,
                 const clang::ASTContext& context) {
  const clang::PresumedLoc place = context.getSourceManager().getPresumedLoc(location);
  if (place.isInvalid()) return;
  llvm::SmallString<256> file(place.getFilename());
  context.getLangOpts().remapPathPrefix(file);
  llvm::sys::path::remove_dots(file);
  group.file = file.str();
  group.line = place.getLine();
}

}  // namespace weft::plugin
