#include <llvm/IR/Module.h>

#include "abi/descriptors.h"
#include "abi/module.h"
#include "llvm-pass/site_code.h"

namespace weft::pass {
namespace {

llvm::Value* BuildProbeAndTest(llvm::IRBuilder<>& builder, const SdtProbe& probe,
                               llvm::Constant* flag) {
  // Every tool knows the registers' full names, but not all the narrow ones.
  return BuildProbeInRegisters(builder, probe, flag,
                               {.test = "cmpb $$0, ${1:c}(%rip)",
                                .result = "={@ccne}",
                                .result_type = builder.getInt8Ty(),
                                .clobbers = ",~{flags}",
                                .zero = "$$0",
                                .register_form = 'q'});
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
  MarkMemoryOperand(*code, 0, builder.getInt8Ty());
  if (call.frame == FrameSource::kDescribedHere) code->setCannotDuplicate();  // One descriptor.
  // The call pushes, which the code generator does not know.
  code->getFunction()->addFnAttr(llvm::Attribute::NoRedZone);
}

void BuildThunk(llvm::IRBuilder<>& builder, llvm::Constant* module_header, uint32_t entry) {
  BuildAsm(builder, builder.getVoidTy(),
           "movq %rsp, %r10\n"  // Three bytes, which a site that gives its own frame skips.
           "pushq %rax\n"
           ".cfi_adjust_cfa_offset 8\n"
           "leaq ${0:c}(%rip), %rax\n"
           "jmpq *${1:c}(%rax)",
           "i,i", {module_header, builder.getInt64(abi::EntryOffset(8, entry))});
}

void DefineSdtBase(llvm::IRBuilder<>& builder) {
  BuildAsm(builder, builder.getVoidTy(), std::string(kSdtBase) + "leaq _.stapsdt.base(%rip), %rax",
           "~{rax}", {});
}

// A function that returns through memory must also return the address.
bool CanBeTailCall(const llvm::CallBase& call) {
  return !call.getFunction()->hasStructRetAttr() && PassesStackArgumentsOn(call, 6, 8);
}

}  // namespace

const Cpu kX86With64Bits = {
    .max_page_size = 4096,
    .has_word_registers = true,
    .describes_frames = true,
    .prctl_number = 157,
    .seccomp_number = 317,
    .build_probe_and_test = BuildProbeAndTest,
    .build_semaphore_test = BuildSemaphoreTest,
    .build_thunk_call = BuildThunkCall,
    .build_thunk = BuildThunk,
    .define_sdt_base = DefineSdtBase,
    .can_be_tail_call = CanBeTailCall,
    .obstacle = [](const llvm::Function&) -> const char* { return nullptr; },
};

}  // namespace weft::pass
