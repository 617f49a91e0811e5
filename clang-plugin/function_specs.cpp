#include "clang-plugin/function_specs.h"

#include <clang/AST/Attr.h>
#include <clang/CodeGen/CGFunctionInfo.h>
#include <clang/CodeGen/CodeGenABITypes.h>
#include <llvm/IR/Module.h>

#include "abi/secrets.h"
#include "clang-plugin/annotations.h"
#include "clang-plugin/clang_version.h"
#include "clang-plugin/values.h"

namespace weft::plugin {
namespace {

using clang::CodeGen::ABIArgInfo;

// One argument of the function's type as the C++ ABI extends it.
struct Parameter {
  std::string name;  // Empty if the programmer does not see it.
  clang::QualType type;
  abi::TypeKey key = 0;
};

// Whether `holds` for any declaration of `function`, or of one that it overrides or inherits.
bool AnyDeclaration(const clang::FunctionDecl& function,
                    llvm::function_ref<bool(const clang::FunctionDecl*)> holds) {
  if (llvm::any_of(function.redecls(), holds)) return true;
  if (const auto* constructor = llvm::dyn_cast<clang::CXXConstructorDecl>(&function);
      constructor != nullptr && constructor->isInheritingConstructor()) {
    return AnyDeclaration(*constructor->getInheritedConstructor().getConstructor(), holds);
  }
  const auto* method = llvm::dyn_cast<clang::CXXMethodDecl>(&function);
  return method != nullptr && llvm::any_of(method->overridden_methods(), [&](const auto* base) {
           return AnyDeclaration(*base, holds);
         });
}

std::string ParameterName(const clang::FunctionDecl& function, unsigned index, bool is_outside) {
  llvm::StringRef name = function.getParamDecl(index)->getName();
  AnyDeclaration(function, [&](const clang::FunctionDecl* other) {
    if (name.empty() && index < other->getNumParams()) name = other->getParamDecl(index)->getName();
    return !name.empty();
  });
  if (is_outside) name = name.ltrim('_');
  return name.empty() ? "arg" + std::to_string(index + 1) : name.str();
}

// What goes into or comes out of a secret class is as secret as what is in it.
bool IsMemberOfSecretClass(const clang::FunctionDecl& function) {
  const auto* method = llvm::dyn_cast<clang::CXXMethodDecl>(&function);
  return method != nullptr && IsSecretType(TypeOfRecord(*method->getParent()));
}

bool HasSecretResult(const clang::FunctionDecl& function) {
  return AnyDeclaration(function, [](const clang::FunctionDecl* other) {
    return IsMemberOfSecretClass(*other) || HasAnnotation(*other, kSecretAnnotation) ||
           IsSecretType(other->getReturnType());
  });
}

bool IsSecretParameter(const clang::FunctionDecl& function, unsigned index) {
  const auto marked = [index](const clang::FunctionDecl* other) {
    return index < other->getNumParams() &&
           (IsMemberOfSecretClass(*other) ||
            HasAnnotation(*other->getParamDecl(index), kSecretAnnotation) ||
            IsSecretType(other->getParamDecl(index)->getOriginalType()));
  };
  return AnyDeclaration(function, marked);
}

std::vector<Parameter> ListParameters(clang::GlobalDecl declaration,
                                      const clang::FunctionDecl& function, bool is_outside,
                                      TypeTable& types) {
  clang::ASTContext& context = types.context();
  std::vector<Parameter> parameters;
  const auto* method = llvm::dyn_cast<clang::CXXMethodDecl>(&function);
  if (method != nullptr && method->isImplicitObjectMemberFunction()) {
    const bool constructs = llvm::isa<clang::CXXConstructorDecl>(method);
    parameters.push_back({"this", method->getThisType(),
                          types.Describe(method->getThisType(), constructs ? 0 : kMaxHops)});
    const bool base_variant = constructs ? declaration.getCtorType() == clang::Ctor_Base
                                         : llvm::isa<clang::CXXDestructorDecl>(method) &&
                                               declaration.getDtorType() == clang::Dtor_Base;
    if (base_variant && method->getParent()->getNumVBases() != 0) {
      parameters.push_back({"", context.VoidPtrTy});  // The table of virtual tables.
    }
  }
  const auto* prototype = function.getType()->getAs<clang::FunctionProtoType>();
  for (unsigned i = 0; i < function.getNumParams(); ++i) {
    clang::QualType type = function.getParamDecl(i)->getType();
    // A definition in the old style receives promoted values.
    if (prototype != nullptr && !context.hasSameUnqualifiedType(type, prototype->getParamType(i))) {
      type = prototype->getParamType(i);
    }
    parameters.push_back({ParameterName(function, i, is_outside), type,
                          IsSecretParameter(function, i)
                              ? types.Add({.kind = abi::TypeKind::kSecret})
                              : types.Describe(type, kMaxHops)});
    if (function.getParamDecl(i)->hasAttr<clang::PassObjectSizeAttr>()) {
      parameters.push_back({"", context.getSizeType()});
    }
  }
  return parameters;
}

uint64_t SizeOf(clang::QualType type, const clang::ASTContext& context) {
  return context.getTypeSizeInChars(type->isReferenceType() ? context.VoidPtrTy : type)
      .getQuantity();
}

// The pieces of an argument that is passed directly, from IR argument `next` on.
std::vector<pass::Piece> TakePieces(const ABIArgInfo& lowering, const llvm::DataLayout& layout,
                                    uint32_t& next) {
  auto* parts = llvm::dyn_cast<llvm::StructType>(lowering.getCoerceToType());
  if (parts == nullptr || !lowering.isDirect() || !lowering.getCanBeFlattened()) {
    return {{next++, lowering.getDirectOffset()}};
  }
  std::vector<pass::Piece> pieces;
  for (unsigned i = 0; i < parts->getNumElements(); ++i) {
    const uint64_t offset = layout.getStructLayout(parts)->getElementOffset(i);
    pieces.push_back({next++, static_cast<uint32_t>(lowering.getDirectOffset() + offset)});
  }
  return pieces;
}

// The same for a struct that is passed as its members, which x86-32 does if they leave no gaps.
std::vector<pass::Piece> TakeMembers(uint64_t size, const llvm::Function& function,
                                     uint32_t first_source, uint32_t& next) {
  std::vector<pass::Piece> pieces;
  for (uint32_t offset = 0; offset < size && next - first_source < function.arg_size(); ++next) {
    pieces.push_back({next, offset});
    offset += function.getParent()->getDataLayout().getTypeAllocSize(
        function.getArg(next - first_source)->getType());
  }
  return pieces;
}

// False if the lowering is of a kind that is not understood, or not that of `function`.
bool AddParameters(ValueList& values, const std::vector<Parameter>& parameters,
                   const clang::CodeGen::CGFunctionInfo& info, const llvm::Function& function,
                   uint32_t first_source, const clang::ASTContext& context) {
  if (info.getReturnInfo().isIndirect() &&
      !function.hasParamAttribute(0, llvm::Attribute::StructRet)) {
    return false;
  }
  uint32_t next = first_source + (info.getReturnInfo().isIndirect() ? 1 : 0);
  for (const auto& [parameter, argument] : llvm::zip(parameters, info.arguments())) {
    const ABIArgInfo& lowering = argument.info;
    std::vector<pass::Piece> pieces;
    if (lowering.getPaddingType() != nullptr) ++next;
    if (lowering.isDirect() || lowering.isExtend()) {
      pieces = TakePieces(lowering, function.getParent()->getDataLayout(), next);
    } else if (lowering.isExpand()) {
      pieces = TakeMembers(SizeOf(parameter.type, context), function, first_source, next);
    } else if (!lowering.isIndirect() && !lowering.isIgnore()) {
      return false;
    }
    if (lowering.isIndirect()) {
      values.AddByAddress(parameter.name, parameter.type, parameter.key, next++);
    } else if (!parameter.name.empty()) {
      values.AddInWords(parameter.name, parameter.type, parameter.key,
                        SizeOf(parameter.type, context), std::move(pieces));
    }
  }
  return next - first_source == function.arg_size();
}

void AddResult(ValueList& values, const clang::FunctionDecl& source, const ABIArgInfo* lowering,
               const llvm::Function& function, TypeTable& types) {
  const clang::QualType type = source.getReturnType();
  if (type->isVoidType()) return;
  const abi::TypeKey key = HasSecretResult(source) ? types.Add({.kind = abi::TypeKind::kSecret})
                                                   : types.Describe(type, kMaxHops);
  if (lowering != nullptr && lowering->isIndirect()) {
    values.AddByAddress("retval", type, key, 1);
  } else if (lowering != nullptr && lowering->isIgnore()) {
    values.AddInWords("retval", type, key, 0, {});
  } else if (lowering != nullptr && (lowering->isDirect() || lowering->isExtend()) &&
             function.getReturnType() == lowering->getCoerceToType()) {
    values.AddInWords("retval", type, key, SizeOf(type, types.context()),
                      {{0, lowering->getDirectOffset()}});
  } else {
    values.AddUnavailable("retval", type);
  }
}

// Clang lowers a call only when all its types are complete.
const clang::CodeGen::CGFunctionInfo* Arrange(const clang::FunctionDecl& source,
                                              const std::vector<Parameter>& parameters,
                                              clang::CodeGen::CodeGenModule& generator) {
  const clang::ASTContext& context = source.getASTContext();
  const clang::QualType result = source.getReturnType();
  if (!result->isVoidType() && (result->isIncompleteType() || result->isUndeducedType()))
    return nullptr;
  llvm::SmallVector<clang::CanQualType> types;
  for (const Parameter& parameter : parameters) {
    if (parameter.type->isIncompleteType()) return nullptr;
    types.push_back(context.getCanonicalParamType(parameter.type));
  }
  using clang::CodeGen::RequiredArgs;
  return &clang::CodeGen::arrangeFreeFunctionCall(
      generator, context.getCanonicalType(result).getUnqualifiedType(), types,
      source.getType()->castAs<clang::FunctionType>()->getExtInfo(),
      source.isVariadic() ? RequiredArgs(types.size()) : RequiredArgs(RequiredArgs::All));
}

char MarkOf(clang::QualType type, abi::TypeKey key, const TypeTable& types) {
  const bool leads = types.LeadsToSecret(key);
  if (key == 0 || !type->isPointerType() || types.Get(key).kind == abi::TypeKind::kSecret)
    return leads ? abi::kHoldsSecret : abi::kNoSecret;
  return leads || IsSecretType(type->getPointeeType()) ? abi::kPointsToSecret : abi::kNoSecret;
}

}  // namespace

std::string SecretMarks(clang::GlobalDecl declaration, TypeTable& types) {
  const auto* source = llvm::cast<clang::FunctionDecl>(declaration.getDecl());
  if (source->getDefinition() != nullptr) source = source->getDefinition();
  const clang::QualType result = source->getReturnType();
  std::string marks(1, abi::kNoSecret);
  if (!result->isVoidType())
    marks[0] = HasSecretResult(*source) ? abi::kHoldsSecret
                                        : MarkOf(result, types.Describe(result, kMaxHops), types);
  for (const Parameter& parameter : ListParameters(declaration, *source, false, types))
    marks += MarkOf(parameter.type, parameter.key, types);
  return marks;
}

void DescribeValues(pass::ProbeSpec& spec, clang::GlobalDecl declaration,
                    const llvm::Function& function, TypeTable& types,
                    clang::CodeGen::CodeGenModule& generator) {
  const auto* source = llvm::cast<clang::FunctionDecl>(declaration.getDecl());
  if (source->getDefinition() != nullptr) source = source->getDefinition();
  const clang::ASTContext& context = types.context();
  const bool is_coroutine = spec.group.kind == abi::GroupKind::kCoroutine;
  const auto start = [&] {
    ValueList values(types);
    if (is_coroutine) {
      values.AddInWords("coroutine", context.VoidPtrTy, types.Describe(context.VoidPtrTy, 0),
                        types.PointerSize(), {{0}});
    }
    return values;
  };

  const std::vector<Parameter> parameters =
      ListParameters(declaration, *source, spec.group.kind == abi::GroupKind::kCall, types);
  const clang::CodeGen::CGFunctionInfo* info = Arrange(*source, parameters, generator);
  ValueList found = start();
  if (info != nullptr &&
      AddParameters(found, parameters, *info, function, is_coroutine ? 1 : 0, context)) {
    spec.parameters = found.Take();
  } else {
    info = nullptr;
    ValueList missing = start();
    for (const Parameter& parameter : parameters) {
      if (!parameter.name.empty()) missing.AddUnavailable(parameter.name, parameter.type);
    }
    spec.parameters = missing.Take();
  }

  for (const pass::ValueSpec& value : spec.parameters) {
    const uint32_t depth = types.ReadDepth(value.argument.type) +
                           (value.argument.passing == abi::Passing::kByAddress ? 1 : 0);
    // A pointer within a struct may arrive as an integer, which to LLVM points nowhere.
    const bool hidden = depth != 0 && value.sdt_form != pass::SdtForm::kUnsigned;
    spec.read_depth = std::max(spec.read_depth, depth + (hidden ? 1 : 0));
  }

  ValueList result = start();
  if (!is_coroutine) {
    AddResult(result, *source, info != nullptr ? &info->getReturnInfo() : nullptr, function, types);
  }
  spec.result = result.Take();
}

}  // namespace weft::plugin
