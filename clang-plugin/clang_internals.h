// What the plugin needs of Clang that is not in its installed headers.
#pragma once

#include <clang/AST/GlobalDecl.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/MultiplexConsumer.h>

#include <string_view>
#include <typeinfo>

namespace clang {

// Exported by the library, but declared only in a private header.
class BackendConsumer {
 public:
  CodeGenerator* getCodeGenerator();
};

namespace CodeGen {

// Likewise. CodeGenerator's own lookup forgets which variant of a constructor a name is.
class CodeGenModule {
 public:
  bool lookupRepresentativeDecl(llvm::StringRef mangled_name, GlobalDecl& result) const;
};

}  // namespace CodeGen
}  // namespace clang

namespace weft::plugin {

using Consumers = std::vector<std::unique_ptr<clang::ASTConsumer>>;
Consumers& ConsumersOf(clang::MultiplexConsumer& multiplex);

// An explicit instantiation may name a private member.
template <Consumers clang::MultiplexConsumer::* kMember>
struct ConsumersAccess {
  friend Consumers& ConsumersOf(clang::MultiplexConsumer& multiplex) { return multiplex.*kMember; }
};
template struct ConsumersAccess<&clang::MultiplexConsumer::Consumers>;

// The code generator that is running, which alone knows the declaration behind each IR function.
inline clang::CodeGenerator* FindCodeGenerator(clang::ASTConsumer& consumer) {
  if (std::string_view(typeid(consumer).name()) == "N5clang15BackendConsumerE") {
    return reinterpret_cast<clang::BackendConsumer&>(consumer).getCodeGenerator();
  }
  if (auto* multiplex = dynamic_cast<clang::MultiplexConsumer*>(&consumer)) {
    for (const auto& inner : ConsumersOf(*multiplex)) {
      if (clang::CodeGenerator* generator = FindCodeGenerator(*inner)) return generator;
    }
  }
  return nullptr;
}

inline clang::GlobalDecl FindDeclaration(clang::CodeGenerator& generator, llvm::StringRef symbol) {
  clang::GlobalDecl found;
  generator.CGM().lookupRepresentativeDecl(symbol, found);
  return found;
}

}  // namespace weft::plugin
