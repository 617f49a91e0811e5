// What differs between releases of LLVM.
#pragma once

#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Argument.h>
#include <llvm/IR/Attributes.h>
#include <llvm/Support/ModRef.h>

namespace weft::pass {

// Whether the code generator looks for the end of a prologue only up to the first branch.
inline constexpr bool kPrologueEndsInFirstBlock = LLVM_VERSION_MAJOR >= 20;

inline llvm::Attribute NoCapture(llvm::LLVMContext& context) {
#if LLVM_VERSION_MAJOR >= 21
  return llvm::Attribute::getWithCaptureInfo(context, llvm::CaptureInfo::none());
#else
  return llvm::Attribute::get(context, llvm::Attribute::NoCapture);
#endif
}

inline bool MayEscape(const llvm::Value& pointer) {
#if LLVM_VERSION_MAJOR >= 21
  return llvm::PointerMayBeCaptured(&pointer, /*ReturnCaptures=*/true);
#else
  return llvm::PointerMayBeCaptured(&pointer, /*ReturnCaptures=*/true, /*StoreCaptures=*/true);
#endif
}

// Later releases infer what a function overwrites before it reads, and drop its callers' stores.
inline void ForgetOverwrites([[maybe_unused]] llvm::Argument& argument) {
#if LLVM_VERSION_MAJOR >= 20
  argument.removeAttr(llvm::Attribute::Initializes);
#endif
}

}  // namespace weft::pass
