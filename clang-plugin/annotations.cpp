#include "clang-plugin/annotations.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace weft::plugin {
namespace {

bool IsOurs(const llvm::Value* text) {
  llvm::StringRef annotation;
  return llvm::getConstantStringInfo(text, annotation) &&
         llvm::is_contained({kAlwaysAnnotation, kNeverAnnotation, kSecretAnnotation}, annotation);
}

void EraseFromGlobalList(llvm::Module& module) {
  llvm::GlobalVariable* list = module.getNamedGlobal("llvm.global.annotations");
  if (list == nullptr) return;
  const auto* entries = llvm::cast<llvm::ConstantArray>(list->getInitializer());
  llvm::SmallVector<llvm::Constant*> kept;
  llvm::SetVector<llvm::Constant*> released;
  for (const llvm::Use& use : entries->operands()) {
    auto* entry = llvm::cast<llvm::Constant>(use.get());
    if (IsOurs(entry->getOperand(1))) {
      released.insert(llvm::cast<llvm::Constant>(entry->getOperand(0)));
    } else {
      kept.push_back(entry);
    }
  }
  if (released.empty()) return;
  if (!kept.empty()) {
    auto* type = llvm::ArrayType::get(kept.front()->getType(), kept.size());
    auto* shorter = new llvm::GlobalVariable(module, type, list->isConstant(), list->getLinkage(),
                                             llvm::ConstantArray::get(type, kept));
    shorter->setSection(list->getSection());
    shorter->takeName(list);
  }
  list->eraseFromParent();
  for (const llvm::Constant* global : released) global->removeDeadConstantUsers();
}

}  // namespace

bool HasAnnotation(const clang::Decl& declaration, llvm::StringRef annotation) {
  return llvm::any_of(declaration.redecls(), [&](const clang::Decl* other) {
    return llvm::any_of(other->specific_attrs<clang::AnnotateAttr>(), [&](const auto* attribute) {
      return attribute->getAnnotation() == annotation;
    });
  });
}

bool IsSecretType(clang::QualType type) {
  for (const auto* alias = type->getAs<clang::TypedefType>(); alias != nullptr;
       alias = alias->desugar()->getAs<clang::TypedefType>()) {
    if (HasAnnotation(*alias->getDecl(), kSecretAnnotation)) return true;
  }
  if (const clang::ArrayType* array = type->getAsArrayTypeUnsafe()) {
    return IsSecretType(array->getElementType());
  }
  // A template that has not been instantiated yet has the mark only on its pattern.
  if (const auto* instance =
          llvm::dyn_cast_or_null<clang::ClassTemplateSpecializationDecl>(type->getAsTagDecl());
      instance != nullptr &&
      HasAnnotation(*instance->getSpecializedTemplate()->getTemplatedDecl(), kSecretAnnotation)) {
    return true;
  }
  return type->getAsTagDecl() != nullptr && HasAnnotation(*type->getAsTagDecl(), kSecretAnnotation);
}

void EraseAnnotations(llvm::Module& module) {
  EraseFromGlobalList(module);
  for (llvm::Function& function : module) {
    if (function.getIntrinsicID() != llvm::Intrinsic::var_annotation &&
        function.getIntrinsicID() != llvm::Intrinsic::ptr_annotation) {
      continue;
    }
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      auto* call = llvm::cast<llvm::CallInst>(user);
      if (!IsOurs(call->getArgOperand(1))) continue;
      if (!call->use_empty()) call->replaceAllUsesWith(call->getArgOperand(0));
      call->eraseFromParent();
    }
  }
}

}  // namespace weft::plugin
