#include "llvm-pass/runtime_hooks.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "abi/module.h"
#include "llvm-pass/call_probes.h"
#include "llvm-pass/site_code.h"

namespace weft::pass {
namespace {

using abi::Notification;

constexpr int64_t kPrctlOptions[] = {22, 26};  // PR_SET_SECCOMP, PR_SET_TSC
constexpr int64_t kSetThreadName = 15;
constexpr llvm::StringRef kIdentitySetters[] = {
    "setuid",    "seteuid", "setreuid", "setresuid",         "setgid", "setegid", "setregid",
    "setresgid", "unshare", "setns",    "pthread_setname_np"};

void Notify(llvm::Instruction* before, Notification what, llvm::ArrayRef<llvm::Value*> values) {
  llvm::IRBuilder<> builder(before);
  llvm::Type* word = builder.getIntPtrTy(before->getModule()->getDataLayout());
  llvm::SmallVector<llvm::Value*> arguments = {builder.getInt32(static_cast<uint32_t>(what))};
  for (size_t i = 0; i < 4; ++i) {
    llvm::Value* value =
        i < values.size() && values[i]->getType()->isIntOrPtrTy() ? values[i] : builder.getInt64(0);
    arguments.push_back(value->getType()->isPointerTy() ? builder.CreatePtrToInt(value, word)
                                                        : builder.CreateSExtOrTrunc(value, word));
  }
  const llvm::FunctionCallee notify = before->getModule()->getOrInsertFunction(
      abi::kNotifySymbol, builder.getVoidTy(), builder.getInt32Ty(), word, word, word, word);
  builder.CreateCall(notify, arguments)->setDoesNotThrow();
}

bool MayBeOneOf(llvm::ArrayRef<llvm::Value*> arguments, llvm::ArrayRef<int64_t> numbers) {
  if (arguments.empty()) return false;
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(arguments[0]);
  return constant == nullptr || llvm::is_contained(numbers, constant->getSExtValue());
}

void Hook(llvm::CallBase& call, llvm::StringRef name) {
  const llvm::SmallVector<llvm::Value*> arguments(call.args());
  const Cpu& cpu = CpuOf(*call.getModule());
  if (llvm::is_contained(kIdentitySetters, name) ||
      (name.contains("prctl") && MayBeOneOf(arguments, kSetThreadName))) {
    Notify(PlaceAfter(call), Notification::kIdentityChanged, {});
  }
  if (name == "vfork" && call.getType()->isIntegerTy()) {
    Notify(&call, Notification::kBeforeVfork, {});
    Notify(PlaceAfter(call), Notification::kAfterVfork, &call);
  } else if (name == "clone" && arguments.size() >= 4) {
    Notify(&call, Notification::kBeforeClone, arguments[2]);
    Notify(PlaceAfter(call), Notification::kAfterClone, arguments[2]);
  } else if (name.contains("prctl") && MayBeOneOf(arguments, kPrctlOptions)) {
    Notify(&call, Notification::kBeforePrctl, arguments);
  } else if (name == "syscall" && MayBeOneOf(arguments, {cpu.prctl_number, cpu.seccomp_number})) {
    Notify(&call, Notification::kBeforeSyscall, arguments);
  } else if (name == "dlopen") {
    Notify(PlaceAfter(call), Notification::kAfterDlopen, {});
  } else if (name == "seccomp_load") {
    Notify(&call, Notification::kBeforeFilter, {});
  } else if (name.starts_with("pthread_attr_")) {
    Notify(&call, Notification::kCustomStack, {});
  }
}

}  // namespace

void AddRuntimeHooks(llvm::Module& module) {
  llvm::SmallVector<llvm::StringRef> names = {"vfork",
                                              "clone",
                                              "prctl",
                                              "__prctl_time64",
                                              "syscall",
                                              "seccomp_load",
                                              "dlopen",
                                              "pthread_attr_setstack",
                                              "pthread_attr_setstackaddr",
                                              "pthread_attr_setguardsize"};
  llvm::append_range(names, kIdentitySetters);
  for (const llvm::StringRef name : names) {
    llvm::Function* callee = module.getFunction(name);
    if (callee == nullptr || !callee->isDeclaration()) continue;
    for (llvm::User* user : callee->users()) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(user);
      if (call != nullptr && call->getCalledOperand() == callee && !call->isMustTailCall()) {
        Hook(*call, name);
      }
    }
  }
}

}  // namespace weft::pass
