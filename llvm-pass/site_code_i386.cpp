// x86-32 cannot address data relative to the code, so flags are memory operands, which the code
// generator reaches as it does any variable.

#include <llvm/IR/Module.h>

#include "abi/module.h"
#include "llvm-pass/site_code.h"

namespace weft::pass {
namespace {

// Of seven, a frame pointer, a base pointer, the flag's address and the result may take one each.
constexpr unsigned kOperandRegisters = 3;

llvm::AllocaInst* StoreInFrame(llvm::IRBuilder<>& builder, llvm::Value* value) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::AllocaInst* place = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(value->getType());
  place->setAlignment(llvm::Align(4));
  builder.CreateLifetimeStart(place);
  builder.CreateAlignedStore(value, place, llvm::Align(4))->setNoSanitizeMetadata();
  return place;
}

llvm::Value* BuildProbeAndTest(llvm::IRBuilder<>& builder, const SdtProbe& probe,
                               llvm::Constant* flag) {
  // Operand 0 is the result.
  std::string constraints =
      std::string("={@ccne},*m,") + (probe.semaphore != nullptr ? "^Ws" : "i");
  llvm::SmallVector<llvm::Value*> operands = {
      flag, probe.semaphore != nullptr ? probe.semaphore : builder.getInt32(0)};
  llvm::SmallVector<std::pair<unsigned, llvm::AllocaInst*>> in_frame;
  std::string arguments;
  unsigned registers = 0;
  for (auto [value, size] : probe.operands) {
    if (value != nullptr && value->getType()->isPointerTy()) size = 4;
    arguments += (arguments.empty() ? "" : " ") + std::to_string(size) + "@";
    if (value == nullptr) {
      arguments += "$$0";
      continue;
    }
    const bool wide = std::abs(size) == 8;
    if (!value->getType()->isPointerTy())
      value = builder.CreateZExtOrTrunc(value, builder.getIntNTy(wide ? 64 : 32));
    const bool in_register = !wide && registers++ < kOperandRegisters;
    if (!in_register)
      value = in_frame.emplace_back(operands.size(), StoreInFrame(builder, value)).second;
    operands.push_back(value);
    constraints += in_register ? ",r" : ",*m";
    arguments += "${" + std::to_string(operands.size()) + "}";
  }
  const std::string text =
      SdtSiteText(*builder.GetInsertBlock()->getParent(), probe, arguments) + "cmpb $$0, $1";
  llvm::CallInst* code =
      BuildAsm(builder, builder.getInt8Ty(), text, constraints + ",~{memory},~{flags}", operands);
  code->setConvergent();  // Or the code generator copies it into the blocks before it.
  MarkMemoryOperand(*code, 0, builder.getInt8Ty());
  for (const auto& [index, place] : in_frame) {
    MarkMemoryOperand(*code, index, place->getAllocatedType());
    builder.CreateLifetimeEnd(place);
  }
  return builder.CreateIsNotNull(code);
}

llvm::Value* BuildSemaphoreTest(llvm::IRBuilder<>& builder, llvm::Constant* flag,
                                llvm::Constant* semaphore) {
  llvm::CallInst* code =
      BuildAsm(builder, llvm::StructType::get(builder.getInt8Ty(), builder.getInt32Ty()),
               "movzbl $2, $1\n"
               "orw $3, ${1:w}",
               "={@ccne},=&r,*m,*m,~{flags}", {flag, semaphore});
  MarkMemoryOperand(*code, 0, builder.getInt8Ty());
  MarkMemoryOperand(*code, 1, builder.getInt16Ty());
  return builder.CreateIsNotNull(builder.CreateExtractValue(code, 0));
}

void BuildThunkCall(llvm::IRBuilder<>& builder, const ThunkCall& call) {
  llvm::Value* frame =
      builder.CreateIntrinsic(builder.getPtrTy(), llvm::Intrinsic::addressofreturnaddress, {});
  // Outside position-independent code, LLVM drops the offset from a symbol that is an operand.
  llvm::APInt offset(32, 0);
  llvm::Value* flags = call.flag->stripAndAccumulateConstantOffsets(
      call.thunk->getParent()->getDataLayout(), offset, true);
  // The runtime finds the flag in the instruction that it returns to: test $imm32, %eax.
  llvm::CallInst* code = BuildAsm(builder, builder.getVoidTy(),
                                  "leal $0, %edx\n"
                                  "calll ${2:c}\n"
                                  "994: .byte 0xa9\n"
                                  ".4byte ${1:c}-994b+" +
                                      std::to_string(offset.getZExtValue()),
                                  "*m,^Ws,^Ws,{ax},{cx},~{edx},~{memory},~{flags}",
                                  {frame, flags, call.thunk, call.operands[0], call.operands[1]});
  MarkMemoryOperand(*code, 0, builder.getInt8Ty());
}

void BuildThunk(llvm::IRBuilder<>& builder, llvm::Constant* module_header, uint32_t entry) {
  BuildAsm(builder, builder.getVoidTy(),
           "pushl %ebx\n"
           ".cfi_adjust_cfa_offset 4\n"
           ".cfi_rel_offset %ebx, 0\n"
           "calll 995f\n"
           ".cfi_adjust_cfa_offset 4\n"
           "995: popl %ebx\n"
           ".cfi_adjust_cfa_offset -4\n"
           "leal ${0:c}-995b(%ebx), %ebx\n"
           "jmpl *${1:c}(%ebx)",
           "^Ws,i", {module_header, builder.getInt32(abi::EntryOffset(4, entry))});
}

void DefineSdtBase(llvm::IRBuilder<>& builder) {
  BuildAsm(builder, builder.getVoidTy(),
           std::string(kSdtBase) + "996: movl $$_.stapsdt.base-996b, %eax", "~{eax}", {});
}

// The optimiser gives a file's own functions the fast convention, which has registers.
bool CanBeTailCall(const llvm::CallBase& call) {
  const bool fast = call.getCallingConv() == llvm::CallingConv::Fast;
  return !call.getFunction()->hasStructRetAttr() &&
         PassesStackArgumentsOn(call, fast ? 2 : 0, fast ? 3 : 0);
}

}  // namespace

const Cpu kX86With32Bits = {
    .max_page_size = 4096,
    .has_word_registers = false,
    .describes_frames = false,
    .prctl_number = 172,
    .seccomp_number = 354,
    .build_probe_and_test = BuildProbeAndTest,
    .build_semaphore_test = BuildSemaphoreTest,
    .build_thunk_call = BuildThunkCall,
    .build_thunk = BuildThunk,
    .define_sdt_base = DefineSdtBase,
    .can_be_tail_call = CanBeTailCall,
    .obstacle = [](const llvm::Function&) -> const char* { return nullptr; },
};

}  // namespace weft::pass
