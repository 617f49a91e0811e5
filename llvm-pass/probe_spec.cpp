#include "llvm-pass/probe_spec.h"

#include <llvm/IR/Metadata.h>
#include <llvm/IR/Module.h>

#include "abi/descriptor_encoding.h"

namespace weft::pass {
namespace {

constexpr char kTypesMetadata[] = "weft.types";

template <typename T>
llvm::MDNode* Encode(llvm::LLVMContext& context, const T& value) {
  return llvm::MDNode::get(context, llvm::MDString::get(context, abi::Encoder::Encode(value)));
}

template <typename T>
T Decode(const llvm::MDNode& node) {
  T value;
  abi::Decoder::Decode(llvm::cast<llvm::MDString>(node.getOperand(0))->getString(), value);
  return value;
}

}  // namespace

const std::vector<ValueSpec>& ProbeSpec::ValuesOf(abi::ProbeRole role) const {
  static const std::vector<ValueSpec> kNone;
  if (role == abi::ProbeRole::kPlain || role == abi::ProbeRole::kEntry) return parameters;
  // Each event of a coroutine carries its frame, which is given as the result.
  return role == abi::ProbeRole::kReturn || group.kind == abi::GroupKind::kCoroutine ? result
                                                                                     : kNone;
}

llvm::MDNode* EncodeSpec(llvm::LLVMContext& context, const ProbeSpec& spec) {
  return Encode(context, spec);
}

ProbeSpec DecodeSpec(const llvm::MDNode& node) { return Decode<ProbeSpec>(node); }

void AddType(llvm::Module& module, const abi::Type& type) {
  module.getOrInsertNamedMetadata(kTypesMetadata)->addOperand(Encode(module.getContext(), type));
}

std::vector<abi::Type> TakeTypes(llvm::Module& module) {
  std::vector<abi::Type> types;
  if (llvm::NamedMDNode* list = module.getNamedMetadata(kTypesMetadata)) {
    for (const llvm::MDNode* node : list->operands()) types.push_back(Decode<abi::Type>(*node));
    list->eraseFromParent();
  }
  return types;
}

}  // namespace weft::pass
