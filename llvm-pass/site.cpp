#include "llvm-pass/site.h"

#include <llvm/IR/Module.h>
#include <llvm/Support/ModRef.h>
#include <llvm/Support/xxhash.h>

#include "llvm-pass/llvm_version.h"

namespace weft::pass {
namespace {

constexpr char kSiteMetadata[] = "weft.site";

uint64_t NumberAt(const llvm::MDNode& node, unsigned index) {
  return llvm::mdconst::extract<llvm::ConstantInt>(node.getOperand(index))->getZExtValue();
}

}  // namespace

std::optional<Site> Site::Of(llvm::Value* value) {
  auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr || !callee->hasMetadata()) return std::nullopt;
  const llvm::MDNode* node = callee->getMetadata(kSiteMetadata);
  if (node == nullptr) return std::nullopt;
  return Site{call, llvm::cast<llvm::MDNode>(node->getOperand(0)),
              static_cast<abi::ProbeRole>(NumberAt(*node, 1)),
              static_cast<abi::GroupKind>(NumberAt(*node, 2)), !call->getType()->isVoidTy()};
}

bool Site::IsPlaceholder(const llvm::Function& function) {
  return function.hasMetadata(kSiteMetadata);
}

llvm::CallInst* SiteBuilder::Call(llvm::IRBuilder<>& builder, abi::ProbeRole role, bool is_test,
                                  llvm::ArrayRef<llvm::Value*> words) const {
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  // One placeholder for each probe: the optimiser never merges calls to different functions.
  const uint64_t hash =
      llvm::xxh3_64bits(llvm::cast<llvm::MDString>(node_->getOperand(0))->getString());
  const std::string name = (is_test ? "weft.test." : "weft.site.") + std::to_string(hash) + "." +
                           std::to_string(static_cast<int>(role));
  llvm::Function* callee = module.getFunction(name);
  if (callee == nullptr) {
    callee = llvm::Function::Create(
        llvm::FunctionType::get(is_test ? builder.getInt1Ty() : builder.getVoidTy(), true),
        llvm::GlobalValue::ExternalLinkage, name, module);
    const auto number = [&](auto value) {
      return llvm::ConstantAsMetadata::get(builder.getInt32(static_cast<uint32_t>(value)));
    };
    callee->setMetadata(
        kSiteMetadata,
        llvm::MDNode::get(module.getContext(), {node_, number(role), number(spec_.group.kind)}));
    callee->setDoesNotThrow();
    callee->setWillReturn();
    callee->addFnAttr(llvm::Attribute::NoCallback);
    callee->addFnAttr("call-inline-cost", "0");
    const auto own_state = llvm::MemoryEffects::inaccessibleMemOnly();
    callee->setMemoryEffects(words.empty() ? own_state
                                           : own_state | llvm::MemoryEffects::readOnly());
  }
  llvm::CallInst* call = builder.CreateCall(callee, words);
  // Or a local whose address is shown would count as escaped, and rule out tail calls.
  for (const auto [index, word] : llvm::enumerate(words)) {
    if (word->getType()->isPointerTy()) call->addParamAttr(index, NoCapture(module.getContext()));
  }
  return call;
}

void SiteBuilder::Add(llvm::IRBuilder<>& builder, abi::ProbeRole role,
                      llvm::ArrayRef<llvm::Value*> sources) const {
  Call(builder, role, false, BuildWords(builder, spec_.ValuesOf(role), sources));
}

void SiteBuilder::AddTailReturn(llvm::CallBase& call) const {
  llvm::IRBuilder<> builder(&call);
  llvm::Value* callee = call.getCalledOperand();
  if (const auto* named =
          llvm::dyn_cast<llvm::GlobalValue>(callee->stripPointerCastsAndAliases())) {
    // A clone such as f.specialized.1 is still f.
    const llvm::StringRef symbol = llvm::GlobalValue::dropLLVMManglingEscape(named->getName());
    callee = builder.getInt64(static_cast<int32_t>(abi::SymbolKey(symbol.split('.').first)));
  }
  Call(builder, abi::ProbeRole::kTailReturn, false, callee);
}

llvm::Value* SiteBuilder::AddTest(llvm::IRBuilder<>& builder, abi::ProbeRole role) const {
  return Call(builder, role, true, {});
}

}  // namespace weft::pass
