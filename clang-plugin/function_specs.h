// Finds a function's source-level values among its IR arguments, by asking Clang's own lowering.
#pragma once

#include <clang/AST/GlobalDecl.h>

#include "clang-plugin/type_table.h"
#include "llvm-pass/probe_spec.h"

namespace clang::CodeGen {  // NOLINT(readability-identifier-naming)
class CodeGenModule;
}
namespace llvm {
class Function;
}

namespace weft::plugin {

// Fills in the parameters and the result of `spec`, whose group's kind is set.
void DescribeValues(pass::ProbeSpec& spec, clang::GlobalDecl declaration,
                    const llvm::Function& function, TypeTable& types,
                    clang::CodeGen::CodeGenModule& generator);

// The marks of abi/secrets.h for the function's result and parameters.
std::string SecretMarks(clang::GlobalDecl declaration, TypeTable& types);

}  // namespace weft::plugin
