#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Module.h>

#include "abi/module.h"
#include "llvm-pass/site_code.h"

namespace weft::pass {
namespace {

constexpr unsigned kArgumentRegisters = 8;  // Of each of the two kinds.

llvm::Value* BuildProbeAndTest(llvm::IRBuilder<>& builder, const SdtProbe& probe,
                               llvm::Constant* flag) {
  // The result is written after the nop, and so may share a register. libbpf knows only the
  // registers' 64-bit names.
  return BuildProbeInRegisters(builder, probe, flag,
                               {.test = "adrp ${0:x}, ${1:c}\nldrb ${0:w}, [${0:x}, :lo12:${1:c}]",
                                .result = "=r",
                                .result_type = builder.getInt32Ty(),
                                .clobbers = "",
                                .zero = "0",
                                .register_form = 'x'});
}

llvm::Value* BuildSemaphoreTest(llvm::IRBuilder<>& builder, llvm::Constant* flag,
                                llvm::Constant* semaphore) {
  llvm::Value* outputs =
      BuildAsm(builder, llvm::StructType::get(builder.getInt32Ty(), builder.getInt32Ty()),
               "adrp ${0:x}, ${2:c}\n"
               "adrp ${1:x}, ${3:c}\n"
               "ldrb ${0:w}, [${0:x}, :lo12:${2:c}]\n"
               "ldrh ${1:w}, [${1:x}, :lo12:${3:c}]\n"
               "orr ${0:w}, ${0:w}, ${1:w}",
               "=r,=r,i,i", {flag, semaphore});
  return builder.CreateIsNotNull(builder.CreateExtractValue(outputs, 0));
}

bool MayUseSve(const llvm::Function& function) {
  return llvm::is_contained(
      llvm::split(function.getFnAttribute("target-features").getValueAsString(), ','), "+sve");
}

// The link register is among those that change, so that a leaf function saves it in its frame, and
// an unwinder finds it there. A linker's veneer may use x16 and x17.
void BuildThunkCall(llvm::IRBuilder<>& builder, const ThunkCall& call) {
  llvm::SmallVector<llvm::Value*> operands = {
      call.flag, call.thunk,
      builder.CreateIntrinsic(builder.getPtrTy(), llvm::Intrinsic::sponentry, {})};
  std::string constraints = "i,i,{x9}";
  for (const auto [index, operand] : llvm::enumerate(call.operands)) {
    operands.push_back(operand);
    constraints += ",{x" + std::to_string(index) + "}";
  }
  for (int scratch = 10; scratch <= 17; ++scratch)
    constraints += ",~{x" + std::to_string(scratch) + "}";
  const std::string flag =
      MayUseSve(*builder.GetInsertBlock()->getParent()) ? "${0:c}+1" : "${0:c}";
  BuildAsm(builder, builder.getVoidTy(),
           "adrp x10, " + flag + "\nadd x10, x10, :lo12:" + flag + "\nbl ${1:c}",
           constraints + ",~{lr},~{cc},~{memory}", operands);
}

void BuildThunk(llvm::IRBuilder<>& builder, llvm::Constant* module_header, uint32_t entry) {
  BuildAsm(builder, builder.getVoidTy(),
           "hint #34\n"  // bti c, since a veneer branches here indirectly.
           "adrp x16, ${0:c}\n"
           "add x16, x16, :lo12:${0:c}\n"
           "ldr x17, [x16, ${1:c}]\n"
           "br x17",
           "i,i", {module_header, builder.getInt64(abi::EntryOffset(8, entry))});
}

void DefineSdtBase(llvm::IRBuilder<>& builder) {
  BuildAsm(builder, builder.getVoidTy(), std::string(kSdtBase) + "adrp x16, _.stapsdt.base",
           "~{x16}", {});
}

// About how many bytes of the stack arguments of these types take.
template <typename Types>
uint64_t StackBytes(const Types& types, const llvm::DataLayout& layout) {
  uint64_t registers[2] = {};
  uint64_t bytes = 0;
  for (llvm::Type* type : types) {
    llvm::Type* part = type->isArrayTy() ? type->getArrayElementType() : type;
    const uint64_t size = llvm::alignTo(layout.getTypeAllocSize(type).getKnownMinValue(), 8);
    const uint64_t parts = type->isArrayTy() ? type->getArrayNumElements() : 1;
    uint64_t& used = registers[part->isIntOrPtrTy() ? 0 : 1];
    used += part->isIntOrPtrTy() ? size / 8 : parts;
    if (used > kArgumentRegisters) bytes += size;
  }
  return bytes;
}

// The callee's stack arguments may take the place of the caller's. A result's address has a
// register of its own, and is not returned.
bool CanBeTailCall(const llvm::CallBase& call) {
  const llvm::Function& caller = *call.getFunction();
  const llvm::DataLayout& layout = caller.getParent()->getDataLayout();
  const auto passed =
      llvm::map_range(llvm::drop_begin(call.args(), call.hasStructRetAttr() ? 1 : 0),
                      [](const llvm::Use& use) { return use->getType(); });
  return StackBytes(passed, layout) <= StackBytes(caller.getFunctionType()->params().drop_front(
                                                      caller.hasStructRetAttr() ? 1 : 0),
                                                  layout);
}

const char* Obstacle(const llvm::Function& function) {
  for (const char* mode :
       {"aarch64_pstate_sm_enabled", "aarch64_pstate_sm_compatible", "aarch64_pstate_sm_body"}) {
    if (function.hasFnAttribute(mode))
      return "it may run in SME's streaming mode, which a system call would end";
  }
  return nullptr;
}

}  // namespace

const Cpu kAarch64 = {
    .max_page_size = abi::kMaxPageSize,
    .has_word_registers = true,
    .describes_frames = false,
    .prctl_number = 167,
    .seccomp_number = 277,
    .build_probe_and_test = BuildProbeAndTest,
    .build_semaphore_test = BuildSemaphoreTest,
    .build_thunk_call = BuildThunkCall,
    .build_thunk = BuildThunk,
    .define_sdt_base = DefineSdtBase,
    .can_be_tail_call = CanBeTailCall,
    .obstacle = Obstacle,
};

}  // namespace weft::pass
