#include "llvm-pass/site_code.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

namespace weft::pass {
namespace {

// For a string in inline assembly, where `$` is special too.
std::string Escaped(const std::string& text) {
  std::string escaped;
  for (const unsigned char c : text) {
    if (llvm::isAlnum(c) || c == '_') {
      escaped += static_cast<char>(c);
    } else {
      escaped += {'\\', static_cast<char>('0' + (c >> 6)), static_cast<char>('0' + (c >> 3 & 7)),
                  static_cast<char>('0' + (c & 7))};
    }
  }
  return escaped;
}

// When gold and mold collect a function they keep its notes: gold then fails, and mold leaves a
// probe at address 0. Both take any section named .fini* as live, which bfd and lld do not, so a
// reference from one keeps probed functions under just those two.
std::string KeepAlive(const llvm::Function& function) {
  const llvm::Comdat* group = function.getComdat();
  const std::string anchor =
      ".Lweft_keep" +
      (group != nullptr ? llvm::utohexstr(llvm::xxh3_64bits(group->getName())) : "");
  return ".ifndef " + anchor + "\n.pushsection .fini_weft,\"a" + (group != nullptr ? "?" : "") +
         "\",@progbits\n" + anchor + ": .byte 0\n.popsection\n.endif\n.reloc " + anchor +
         ", BFD_RELOC_NONE, .Lweft_site${:uid}\n";
}

}  // namespace

const Cpu* FindCpu(const llvm::Triple& target) {
  if (!target.isOSLinux() || target.isX32() || target.getEnvironment() == llvm::Triple::GNUILP32) {
    return nullptr;
  }
  if (target.getArch() == llvm::Triple::x86_64) return &kX86With64Bits;
  if (target.getArch() == llvm::Triple::x86) return &kX86With32Bits;
  return target.getArch() == llvm::Triple::aarch64 ? &kAarch64 : nullptr;
}

const Cpu& CpuOf(const llvm::Module& module) {
  return *FindCpu(llvm::Triple(module.getTargetTriple()));  // The plugin has refused all others.
}

// The same names as <sys/sdt.h>, so that the two merge.
const char kSdtBase[] = R"(
.ifndef _.stapsdt.base
.pushsection .stapsdt.base,"aG",@progbits,.stapsdt.base,comdat
.weak _.stapsdt.base
.hidden _.stapsdt.base
_.stapsdt.base: .space 1
.size _.stapsdt.base,1
.popsection
.endif
)";

llvm::CallInst* BuildAsm(llvm::IRBuilder<>& builder, llvm::Type* result, const std::string& text,
                         const std::string& constraints, llvm::ArrayRef<llvm::Value*> operands) {
  llvm::SmallVector<llvm::Type*> types;
  for (llvm::Value* operand : operands) types.push_back(operand->getType());
  llvm::CallInst* call = builder.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text, constraints, true),
      operands);
  call->setDoesNotThrow();
  call->setNoSanitizeMetadata();
  return call;
}

void MarkMemoryOperand(llvm::CallInst& code, unsigned operand, llvm::Type* type) {
  code.addParamAttr(operand,
                    llvm::Attribute::get(code.getContext(), llvm::Attribute::ElementType, type));
}

std::string SdtSiteText(const llvm::Function& function, const SdtProbe& probe,
                        const std::string& arguments) {
  const unsigned address_size = function.getParent()->getDataLayout().getPointerSize();
  // The note is linked to its site ("o") and joins its group ("?"), so that it goes when they do.
  return std::string(kSdtBase) +
         ".Lweft_site${:uid}: nop\n"
         ".pushsection .note.stapsdt,\"o?\",@note,.Lweft_site${:uid}\n"
         ".balign 4\n"
         ".4byte 8, 992f-991f, 3\n"
         ".asciz \"stapsdt\"\n"
         "991: ." +
         std::to_string(address_size) +
         "byte .Lweft_site${:uid}, _.stapsdt.base, ${2:c}\n"
         ".asciz \"" +
         Escaped(probe.provider) + "\", \"" + Escaped(probe.name) + "\", \"" + arguments +
         "\"\n"
         "992: .balign 4\n"
         ".popsection\n" +
         KeepAlive(function);
}

llvm::Value* BuildProbeInRegisters(llvm::IRBuilder<>& builder, const SdtProbe& probe,
                                   llvm::Constant* flag, const SiteDialect& dialect) {
  std::string constraints = std::string(dialect.result) + ",i,i";
  llvm::SmallVector<llvm::Value*> operands = {
      flag, probe.semaphore != nullptr ? probe.semaphore : builder.getInt64(0)};
  std::string arguments;
  for (const SdtOperand& operand : probe.operands) {
    arguments += (arguments.empty() ? "" : " ") + std::to_string(operand.size) + "@";
    if (operand.value == nullptr) {
      arguments += dialect.zero;
      continue;
    }
    operands.push_back(operand.value);
    constraints += ",r";
    arguments += "${" + std::to_string(operands.size()) + ":" + dialect.register_form + "}";
  }
  const std::string text =
      SdtSiteText(*builder.GetInsertBlock()->getParent(), probe, arguments) + dialect.test;
  llvm::CallInst* code = BuildAsm(builder, dialect.result_type, text,
                                  constraints + ",~{memory}" + dialect.clobbers, operands);
  code->setConvergent();  // Or the code generator copies it into the blocks before it.
  return builder.CreateIsNotNull(code);
}

bool PassesStackArgumentsOn(const llvm::CallBase& call, unsigned integer_registers,
                            unsigned float_registers) {
  unsigned integers = 0;
  unsigned floats = 0;
  for (unsigned i = 0; i < call.arg_size(); ++i) {
    const llvm::Value* value = call.getArgOperand(i);
    const bool in_register = call.paramHasAttr(i, llvm::Attribute::InReg) ||
                             (!call.isByValArgument(i) &&
                              (value->getType()->isIntOrPtrTy() ? ++integers <= integer_registers
                                                                : ++floats <= float_registers));
    if (!in_register && !llvm::isa<llvm::Argument>(value)) return false;
  }
  return true;
}

}  // namespace weft::pass
