#include "llvm-pass/module_data.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "abi/descriptor_encoding.h"
#include "abi/module.h"

namespace weft::pass {
namespace {

// Ahead of the program's own constructors, and after its destructors.
constexpr int kPriority = 0;
constexpr char kSemaphoreSection[] = ".probes";

void MakeShared(llvm::GlobalObject& object, llvm::Comdat* group) {
  object.setLinkage(llvm::GlobalValue::LinkOnceODRLinkage);
  object.setVisibility(llvm::GlobalValue::HiddenVisibility);
  object.setComdat(group);
}

llvm::Constant* Zeros(llvm::LLVMContext& context, uint64_t bytes) {
  return llvm::Constant::getNullValue(llvm::ArrayType::get(llvm::Type::getInt8Ty(context), bytes));
}

}  // namespace

ModuleData::ModuleData(llvm::Module& module, std::vector<abi::Type> types)
    : module_(module), context_(module.getContext()), cpu_(CpuOf(module)) {
  for (abi::Type& type : types) unwritten_types_.emplace(type.key, std::move(type));
}

llvm::GlobalVariable* ModuleData::AddVariable(const std::string& name, llvm::Constant* value,
                                              llvm::StringRef section, uint64_t alignment,
                                              llvm::Comdat* group) {
  auto* variable = new llvm::GlobalVariable(module_, value->getType(), false,
                                            llvm::GlobalValue::PrivateLinkage, value, name);
  if (group != nullptr) MakeShared(*variable, group);
  variable->setSection(section);
  variable->setAlignment(llvm::Align(alignment));
  variable->setExternallyInitialized(true);
  variable->setNoSanitizeMetadata();
  return variable;
}

llvm::GlobalVariable* ModuleData::AddOnce(const std::string& name, llvm::Constant* value,
                                          llvm::StringRef section, uint64_t alignment) {
  if (llvm::GlobalVariable* known = module_.getNamedGlobal(name)) return known;
  llvm::GlobalVariable* variable =
      AddVariable(name, value, section, alignment, module_.getOrInsertComdat(name));
  retained_.push_back(variable);
  return variable;
}

llvm::Function* ModuleData::AddFunctionOnce(const std::string& name) {
  auto* function = llvm::Function::createWithDefaultAttr(
      llvm::FunctionType::get(llvm::Type::getVoidTy(context_), false),
      llvm::GlobalValue::LinkOnceODRLinkage, 0, name, &module_);
  MakeShared(*function, module_.getOrInsertComdat(name));
  function->setDoesNotThrow();
  function->setUWTableKind(llvm::UWTableKind::Async);
  function->addFnAttr(llvm::Attribute::NoInline);
  function->addFnAttr(llvm::Attribute::NoProfile);
  function->addFnAttr(llvm::Attribute::NoSanitizeCoverage);
  function->addFnAttr(llvm::Attribute::DisableSanitizerInstrumentation);
  llvm::BasicBlock::Create(context_, "", function);
  return function;
}

// Descriptors refer to flags but never to code, so they keep no dead function alive.
void ModuleData::AddEntry(const std::string& name, abi::EntryKind kind, std::string body,
                          llvm::Constant* flags, llvm::Comdat* group) {
  llvm::IRBuilder<> builder(context_);
  body.resize(llvm::alignTo(body.size(), 4));
  llvm::Constant* members[] = {builder.getInt32(sizeof(abi::EntryHeader) + body.size()),
                               builder.getInt16(abi::kDescriptorVersion),
                               builder.getInt16(static_cast<uint16_t>(kind)), builder.getInt32(0),
                               llvm::ConstantDataArray::getString(context_, body, false)};
  llvm::GlobalVariable* entry =
      AddVariable(name, llvm::ConstantStruct::getAnon(members), abi::kDescriptorsSection, 4, group);
  if (flags != nullptr) {
    using llvm::ConstantExpr;
    llvm::Type* address = builder.getIntPtrTy(module_.getDataLayout());
    members[3] = ConstantExpr::getTruncOrBitCast(
        ConstantExpr::getSub(ConstantExpr::getPtrToInt(flags, address),
                             ConstantExpr::getPtrToInt(entry, address)),
        builder.getInt32Ty());
    entry->setInitializer(llvm::ConstantStruct::getAnon(members));
  }
  retained_.push_back(entry);
}

void ModuleData::AddType(abi::TypeKey key) {
  const auto node = unwritten_types_.extract(key);
  if (node.empty()) return;
  const abi::Type& type = node.mapped();
  const std::string name = "__weft_type." + llvm::utohexstr(key);
  AddEntry(name, abi::EntryKind::kType, abi::Encoder::Encode(type), nullptr,
           module_.getOrInsertComdat(name));
  AddType(type.element);
  for (const abi::Member& member : type.members) AddType(member.type);
}

llvm::GlobalVariable* ModuleData::AddGroup(const abi::ProbeGroup& group, bool shared) {
  if (header_ == nullptr) AddHeader();
  std::string body = abi::Encoder::Encode(group);
  const std::string hash = llvm::utohexstr(llvm::xxh3_64bits(body));
  const std::string name = "__weft_flags." + hash;
  llvm::GlobalVariable* flags = module_.getNamedGlobal(name);
  if (flags != nullptr) return flags;

  llvm::Comdat* comdat = shared ? module_.getOrInsertComdat(name) : nullptr;
  flags = AddVariable(name, Zeros(context_, group.probes.size() * sizeof(abi::Flag)),
                      abi::kFlagsSection, sizeof(abi::Flag), comdat);
  AddEntry("__weft_probes." + hash, abi::EntryKind::kProbeGroup, std::move(body), flags, comdat);
  for (const abi::Probe& probe : group.probes) {
    for (const abi::Argument& argument : probe.arguments) AddType(argument.type);
  }
  return flags;
}

llvm::GlobalVariable* ModuleData::Semaphore(const std::string& provider, const std::string& name) {
  // The kernel counts in the first writable mapping of a file page, so RELRO must not share it.
  AddOnce("__weft_semaphores", Zeros(context_, 2), kSemaphoreSection, cpu_.max_page_size);
  return AddOnce("__weft_semaphore." + provider + "." + name, Zeros(context_, 2), kSemaphoreSection,
                 2);
}

llvm::Function* ModuleData::Thunk(uint32_t entry) {
  const std::string name = "__weft_thunk_v1_" + std::to_string(entry);
  llvm::Function* thunk = module_.getFunction(name);
  if (thunk == nullptr) {
    thunk = AddFunctionOnce(name);
    thunk->addFnAttr(llvm::Attribute::Naked);
    thunk->addFnAttr(llvm::Attribute::NoCfCheck);
    thunk->addFnAttr(llvm::Attribute::MinSize);
    thunk->addFnAttr(llvm::Attribute::OptimizeForSize);
    thunk->addFnAttr("frame-pointer", "none");
    llvm::IRBuilder<> builder(&thunk->getEntryBlock());
    cpu_.build_thunk(builder, header_, entry);
    builder.CreateUnreachable();
  }
  return thunk;
}

llvm::Constant* ModuleData::SectionBound(const char* prefix, const char* section) {
  auto* bound = llvm::cast<llvm::GlobalVariable>(
      module_.getOrInsertGlobal(std::string(prefix) + section, llvm::Type::getInt8Ty(context_)));
  bound->setVisibility(llvm::GlobalValue::HiddenVisibility);
  return bound;
}

llvm::Function* ModuleData::AddRuntimeCall(const char* name, const char* runtime_function) {
  llvm::Function* function = AddFunctionOnce(name);
  llvm::IRBuilder<> builder(&function->getEntryBlock());
  builder.CreateCall(
      module_.getOrInsertFunction(runtime_function, builder.getVoidTy(), builder.getPtrTy()),
      header_);
  builder.CreateRetVoid();
  return function;
}

void ModuleData::AddHeader() {
  // Linkers order these sections as they first meet them. Naming them together at the top of the
  // object keeps them adjacent, and the two aligned variables then give the flags their own pages.
  for (const char* section : {abi::kFlagsSection, abi::kFlagsEndSection}) {
    module_.appendModuleInlineAsm(std::string(".pushsection ") + section +
                                  ",\"awR\",@progbits,unique,1464157780\n.popsection");
  }
  AddOnce("__weft_flags_align", Zeros(context_, sizeof(abi::Flag)), abi::kFlagsSection,
          cpu_.max_page_size);
  AddOnce("__weft_flags_limit", Zeros(context_, 1), abi::kFlagsEndSection, cpu_.max_page_size);

  const auto pointer_size = static_cast<uint8_t>(module_.getDataLayout().getPointerSize());
  if (pointer_size != abi::Target().pointer_size) {
    AddEntry("__weft_target", abi::EntryKind::kTarget,
             abi::Encoder::Encode(abi::Target{pointer_size}), nullptr,
             module_.getOrInsertComdat("__weft_target"));
  }

  llvm::IRBuilder<> builder(context_);
  llvm::Constant* members[] = {
      builder.getInt32(abi::kModuleVersion),
      builder.getInt32(0),
      SectionBound("__start_", abi::kFlagsSection),
      SectionBound("__stop_", abi::kFlagsSection),
      SectionBound("__start_", abi::kFlagsEndSection),
      SectionBound("__start_", abi::kDescriptorsSection),
      SectionBound("__stop_", abi::kDescriptorsSection),
      Zeros(context_, abi::kModuleSize - abi::EntryOffset(pointer_size, 0))};
  header_ = AddOnce("__weft_module_v1", llvm::ConstantStruct::getAnon(members), "", 64);

  llvm::Function* load = AddRuntimeCall("__weft_load_v1", abi::kRegisterSymbol);
  llvm::Function* unload = AddRuntimeCall("__weft_unload_v1", abi::kUnregisterSymbol);
  builder.SetInsertPoint(&load->getEntryBlock().front());
  cpu_.define_sdt_base(builder);
  llvm::appendToGlobalCtors(module_, load, kPriority, load);
  llvm::appendToGlobalDtors(module_, unload, kPriority, unload);
}

void ModuleData::Finish() {
  if (!retained_.empty()) llvm::appendToUsed(module_, retained_);
}

}  // namespace weft::pass
