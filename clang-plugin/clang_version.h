// What differs between releases of Clang.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Decl.h>
#include <clang/Basic/Version.h>

namespace weft::plugin {

inline clang::QualType TypeOfRecord(const clang::RecordDecl& record) {
#if CLANG_VERSION_MAJOR >= 22
  return record.getASTContext().getCanonicalTagType(&record);
#else
  return record.getASTContext().getRecordType(&record);
#endif
}

inline unsigned BitWidth(const clang::FieldDecl& field) {
#if CLANG_VERSION_MAJOR >= 20
  return field.getBitWidthValue();
#else
  return field.getBitWidthValue(field.getASTContext());
#endif
}

}  // namespace weft::plugin
