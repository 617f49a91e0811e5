// Names as the programmer wrote them.
#pragma once

#include <clang/AST/Decl.h>

#include <string>

#include "abi/descriptors.h"

namespace weft::plugin {

// "Box<int>::get", "main::(lambda@12)::operator()". Unnamed and inline namespaces are left out.
std::string QualifiedName(const clang::FunctionDecl& function);
std::string TypeName(clang::QualType type, const clang::ASTContext& context);
// "int Store::get(const std::string &key) const"
std::string Signature(const clang::FunctionDecl& function, const std::string& name);

// Sets the group's file and line. The file's name follows -ffile-prefix-map, as __FILE__ does.
void SetLocation(abi::ProbeGroup& group, clang::SourceLocation location,
                 const clang::ASTContext& context);

}  // namespace weft::plugin
