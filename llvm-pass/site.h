// Until the last pass, a probe site is a call to a placeholder that names its spec and role, with
// the payload's words as arguments. The optimiser treats it as any call that has side effects.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <optional>

#include "llvm-pass/words.h"

namespace weft::pass {

struct Site {
  llvm::CallInst* call;
  llvm::MDNode* spec;
  abi::ProbeRole role;
  abi::GroupKind kind;
  bool is_test;  // Only asks whether the probe is on.

  static std::optional<Site> Of(llvm::Value* value);
  static bool IsPlaceholder(const llvm::Function& function);
  // Whether it is this exit of a function, as opposed to a scope or an outside call.
  bool IsFunctionExit(abi::ProbeRole exit_role) const {
    return role == exit_role && !is_test &&
           (kind == abi::GroupKind::kFunction || kind == abi::GroupKind::kInlinable);
  }
};

// Adds the sites of one spec.
class SiteBuilder {
 public:
  explicit SiteBuilder(llvm::MDNode* node) : node_(node), spec_(DecodeSpec(*node)) {}

  const ProbeSpec& spec() const { return spec_; }

  // A site whose values are made from `sources`.
  void Add(llvm::IRBuilder<>& builder, abi::ProbeRole role,
           llvm::ArrayRef<llvm::Value*> sources = {}) const;
  void AddTailReturn(llvm::CallBase& call) const;
  // Whether anyone wants the probe, as an i1.
  llvm::Value* AddTest(llvm::IRBuilder<>& builder, abi::ProbeRole role) const;

 private:
  llvm::CallInst* Call(llvm::IRBuilder<>& builder, abi::ProbeRole role, bool is_test,
                       llvm::ArrayRef<llvm::Value*> words) const;

  llvm::MDNode* node_;
  ProbeSpec spec_;
};

}  // namespace weft::pass
