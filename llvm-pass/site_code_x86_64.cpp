#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

#include "abi/descriptors.h"
#include "abi/module.h"
#include "llvm-pass/site_code.h"

namespace weft::pass {
namespace {

// The same names as <sys/sdt.h>, so that the two merge.
constexpr char kSdtBase[] = R"(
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
         ", R_X86_64_NONE, .Lweft_site${:uid}\n";
}

}  // namespace

llvm::Value* BuildProbeAndTest(llvm::IRBuilder<>& builder, const SdtProbe& probe,
                               llvm::Constant* flag) {
  // Operand 0 is the result. Only registers are operands that every SDT tool reads.
  std::string constraints = "={@ccne},i,i";
  llvm::SmallVector<llvm::Value*> operands = {
      flag, probe.semaphore != nullptr ? probe.semaphore : builder.getInt64(0)};
  std::string arguments;
  for (const SdtOperand& operand : probe.operands) {
    arguments += (arguments.empty() ? "" : " ") + std::to_string(operand.size) + "@";
    if (operand.value == nullptr) {
      arguments += "$$0";
      continue;
    }
    operands.push_back(operand.value);
    constraints += ",r";
    // The size governs. Every tool knows the registers' full names, but not all the narrow ones.
    arguments += "${" + std::to_string(operands.size()) + ":q}";
  }
  // The note is linked to its site ("o") and joins its group ("?"), so that it goes when they do.
  const std::string text =
      std::string(kSdtBase) +
      ".Lweft_site${:uid}: nop\n"
      ".pushsection .note.stapsdt,\"o?\",@note,.Lweft_site${:uid}\n"
      ".balign 4\n"
      ".4byte 8, 992f-991f, 3\n"
      ".asciz \"stapsdt\"\n"
      "991: .8byte .Lweft_site${:uid}, _.stapsdt.base, ${2:c}\n"
      ".asciz \"" +
      Escaped(probe.provider) + "\", \"" + Escaped(probe.name) + "\", \"" + arguments +
      "\"\n"
      "992: .balign 4\n"
      ".popsection\n" +
      KeepAlive(*builder.GetInsertBlock()->getParent()) + "cmpb $$0, ${1:c}(%rip)";
  llvm::CallInst* code =
      BuildAsm(builder, builder.getInt8Ty(), text, constraints + ",~{memory},~{flags}", operands);
  code->setConvergent();  // Or the code generator copies it into the blocks before it.
  return builder.CreateIsNotNull(code);
}

llvm::Value* BuildSemaphoreTest(llvm::IRBuilder<>& builder, llvm::Constant* flag,
                                llvm::Constant* semaphore) {
  llvm::Value* outputs =
      BuildAsm(builder, llvm::StructType::get(builder.getInt8Ty(), builder.getInt32Ty()),
               "movzbl ${2:c}(%rip), $1\n"
               "orw ${3:c}(%rip), ${1:w}",
               "={@ccne},=r,i,i,~{flags}", {flag, semaphore});
  return builder.CreateIsNotNull(builder.CreateExtractValue(outputs, 0));
}

void BuildThunkCall(llvm::IRBuilder<>& builder, const ThunkCall& call) {
  constexpr const char* kArgumentRegisters[] = {"{di}", "{si}", "{dx}", "{cx}", "{r8}", "{r9}"};
  llvm::SmallVector<llvm::Value*> operands = {
      builder.CreateIntrinsic(builder.getPtrTy(), llvm::Intrinsic::addressofreturnaddress, {}),
      call.flag, call.thunk};
  std::string constraints = "*m,i,i";
  for (const auto [index, operand] : llvm::enumerate(call.operands)) {
    operands.push_back(operand);
    constraints.append(",").append(call.entry == abi::kResultEntry ? "{ax}"
                                                                   : kArgumentRegisters[index]);
  }

  std::string text = "leaq $0, %r10\ncall ${2:c}+3\n";
  if (call.frame != FrameSource::kAtSite) {
    // The operand's text is all that tells how the code generator has laid out the frame.
    std::string entry;
    if (call.frame == FrameSource::kDescribedHere) {
      entry = std::string(".pushsection ") + abi::kDescriptorsSection +
              ",\"awR\",@progbits,unique,1464157781\n"
              ".balign 4\n"
              "993: .4byte 20\n"
              ".2byte " +
              std::to_string(abi::kDescriptorVersion) + ", " +
              std::to_string(static_cast<int>(abi::EntryKind::kFrame)) +
              "\n"
              ".4byte ${1:c}-993b\n"
              "leaq $0, %rax\n"
              ".org 993b+20\n"
              ".popsection\n";
    }
    text = ".ifc $0,8(%rbp)\n" + text + ".else\ncall ${2:c}\n" + entry + ".endif\n";
  }
  // The runtime finds the flag in the instruction that it returns to: test $imm32, %eax.
  text += "994: .byte 0xa9\n.4byte ${1:c}-994b";
  llvm::CallInst* code = BuildAsm(builder, builder.getVoidTy(), text,
                                  constraints + ",~{r10},~{r11},~{memory},~{flags}", operands);
  code->addParamAttr(0, llvm::Attribute::get(builder.getContext(), llvm::Attribute::ElementType,
                                             builder.getInt8Ty()));
  if (call.frame == FrameSource::kDescribedHere) code->setCannotDuplicate();  // One descriptor.
  // The call pushes, which the code generator does not know.
  code->getFunction()->addFnAttr(llvm::Attribute::NoRedZone);
}

void BuildThunk(llvm::Function& thunk, llvm::Constant* module_header, uint32_t entry) {
  thunk.addFnAttr(llvm::Attribute::Naked);
  thunk.addFnAttr(llvm::Attribute::NoCfCheck);
  thunk.addFnAttr(llvm::Attribute::MinSize);
  thunk.addFnAttr(llvm::Attribute::OptimizeForSize);
  thunk.addFnAttr("frame-pointer", "none");
  llvm::IRBuilder<> builder(&thunk.getEntryBlock());
  BuildAsm(builder, builder.getVoidTy(),
           "movq %rsp, %r10\n"  // Three bytes, which a site that gives its own frame skips.
           "pushq %rax\n"
           ".cfi_adjust_cfa_offset 8\n"
           "leaq ${0:c}(%rip), %rax\n"
           "jmpq *${1:c}(%rax)",
           "i,i", {module_header, builder.getInt64(offsetof(abi::Module, entries) + 8 * entry)});
  builder.CreateUnreachable();
}

void DefineSdtBase(llvm::Instruction& before) {
  llvm::IRBuilder<> builder(&before);
  BuildAsm(builder, builder.getVoidTy(), std::string(kSdtBase) + "leaq _.stapsdt.base(%rip), %rax",
           "~{rax}", {});
}

}  // namespace weft::pass
