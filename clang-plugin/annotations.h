// WEFT_FUNCTION, WEFT_NO_TRACE and WEFT_SECRET, which are `annotate` attributes.
#pragma once

#include <clang/AST/Type.h>

namespace llvm {
class Module;
}

namespace weft::plugin {

inline constexpr char kAlwaysAnnotation[] = "weft.function";
inline constexpr char kNeverAnnotation[] = "weft.no_trace";
inline constexpr char kSecretAnnotation[] = "weft.secret";

// On any declaration of the same thing.
bool HasAnnotation(const clang::Decl& declaration, llvm::StringRef annotation);

// Whether `type`, or a typedef on the way to it, is marked secret.
bool IsSecretType(clang::QualType type);

// Removes what Clang made of the annotations, which would get in the optimiser's way.
void EraseAnnotations(llvm::Module& module);

}  // namespace weft::plugin
