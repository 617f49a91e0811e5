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
constexpr int kMaxTypesInName = 4096;

// A template that is given the same argument twice doubles a name's length with each level, so the
// types in a name are counted before it is printed.
class NameSize {
 public:
  static bool IsHuge(clang::QualType type) { return !NameSize().Fits(type); }
  static bool IsHuge(const clang::FunctionDecl& function) {
    NameSize size;
    for (const clang::DeclContext* scope = &function; scope != nullptr;
         scope = scope->getParent()) {
      if (!size.Fits(*scope)) return true;
    }
    return false;
  }

 private:
  bool Fits(clang::QualType type) {
    if (--room_ < 0) return false;
    const clang::Type* plain = type->getBaseElementTypeUnsafe();
    if (!plain->getPointeeType().isNull()) return Fits(plain->getPointeeType());
    if (const auto* function = plain->getAs<clang::FunctionProtoType>()) {
      return Fits(function->getReturnType()) &&
             llvm::all_of(function->param_types(), [&](clang::QualType one) { return Fits(one); });
    }
    for (const clang::DeclContext* scope = plain->getAsTagDecl();
         llvm::isa_and_nonnull<clang::TagDecl>(scope); scope = scope->getParent()) {
      if (!Fits(*scope)) return false;
    }
    return true;
  }

  bool Fits(llvm::ArrayRef<clang::TemplateArgument> arguments) {
    return llvm::all_of(arguments, [&](const clang::TemplateArgument& one) {
      if (one.getKind() == clang::TemplateArgument::Pack) return Fits(one.pack_elements());
      return one.getKind() != clang::TemplateArgument::Type || Fits(one.getAsType());
    });
  }

  bool Fits(const clang::DeclContext& scope) {
    if (const auto* instance = llvm::dyn_cast<clang::ClassTemplateSpecializationDecl>(&scope))
      return Fits(instance->getTemplateArgs().asArray());
    const auto* function = llvm::dyn_cast<clang::FunctionDecl>(&scope);
    return function == nullptr || function->getTemplateSpecializationArgs() == nullptr ||
           Fits(function->getTemplateSpecializationArgs()->asArray());
  }

  int room_ = kMaxTypesInName;
};

clang::PrintingPolicy Policy(const clang::ASTContext& context) {
  clang::PrintingPolicy policy = context.getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  policy.AnonymousTagLocations = false;
  policy.Bool = true;
  return policy;
}

// `bare` leaves out template arguments.
void PrintOwnName(llvm::raw_ostream& out, const clang::NamedDecl& declaration, bool bare) {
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
  } else if (const auto* conversion = llvm::dyn_cast<clang::CXXConversionDecl>(&declaration);
             conversion != nullptr && NameSize::IsHuge(conversion->getConversionType())) {
    out << "operator " << TypeName(conversion->getConversionType(), context);
  } else if (bare) {
    declaration.printName(out, Policy(context));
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

void PrintScope(llvm::raw_ostream& out, const clang::DeclContext* scope, bool bare) {
  if (scope == nullptr) return;
  PrintScope(out, scope->getParent(), bare);
  const auto* named = llvm::dyn_cast<clang::NamedDecl>(scope);
  const auto* space = llvm::dyn_cast<clang::NamespaceDecl>(scope);
  if (named == nullptr ||
      (space != nullptr && (space->isAnonymousNamespace() || space->isInline()))) {
    return;
  }
  PrintOwnName(out, *named, bare);
  out << "::";
}

// "Pair<...> *"
std::string HugeTypeName(clang::QualType type) {
  if (type->isPointerType() || type->isReferenceType()) {
    return HugeTypeName(type->getPointeeType()) + (type->isPointerType()           ? " *"
                                                   : type->isLValueReferenceType() ? " &"
                                                                                   : " &&");
  }
  const clang::TagDecl* tag = type->getAsTagDecl();
  if (tag == nullptr) return "...";
  std::string name = type.isConstQualified() ? "const " : "";
  llvm::raw_string_ostream out(name);
  PrintScope(out, tag->getDeclContext(), true);
  PrintOwnName(out, *tag, true);
  return name + "<...>";
}

}  // namespace

std::string QualifiedName(const clang::FunctionDecl& function) {
  std::string name;
  llvm::raw_string_ostream out(name);
  const bool bare = NameSize::IsHuge(function);
  if (!function.isLocalExternDecl()) PrintScope(out, function.getDeclContext(), bare);
  PrintOwnName(out, function, bare);
  return name.size() > kMaxName ? WithoutTemplateArguments(name) : name;
}

std::string TypeName(clang::QualType type, const clang::ASTContext& context) {
  if (NameSize::IsHuge(type)) return HugeTypeName(type);
  const std::string name = type.getAsString(Policy(context));
  return name.size() > kMaxTypeName ? WithoutTemplateArguments(name) + "<...>" : name;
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
