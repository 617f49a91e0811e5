// The data that an object file holds for its probes. docs/formats/objects.md describes it.
#pragma once

#include <llvm/IR/Module.h>

#include <unordered_map>

#include "abi/descriptors.h"
#include "llvm-pass/site_code.h"

namespace weft::pass {

class ModuleData {
 public:
  ModuleData(llvm::Module& module, std::vector<abi::Type> types);

  // Adds a group's descriptor and those of its types, and returns its flags. Other objects may
  // have the same group if it is `shared`, and the linker then keeps one.
  llvm::GlobalVariable* AddGroup(const abi::ProbeGroup& group, bool shared);

  // The SDT semaphore of a hand-written event.
  llvm::GlobalVariable* Semaphore(const std::string& provider, const std::string& name);

  // The function that passes a site's call on to one of the runtime's entries.
  llvm::Function* Thunk(uint32_t entry);

  const Cpu& cpu() const { return cpu_; }

  void Finish();

 private:
  llvm::GlobalVariable* AddVariable(const std::string& name, llvm::Constant* value,
                                    llvm::StringRef section, uint64_t alignment,
                                    llvm::Comdat* group);
  llvm::GlobalVariable* AddOnce(const std::string& name, llvm::Constant* value,
                                llvm::StringRef section, uint64_t alignment);
  llvm::Function* AddFunctionOnce(const std::string& name);
  void AddEntry(const std::string& name, abi::EntryKind kind, std::string body,
                llvm::Constant* flags, llvm::Comdat* group);
  void AddType(abi::TypeKey key);
  llvm::Constant* SectionBound(const char* prefix, const char* section);
  llvm::Function* AddRuntimeCall(const char* name, const char* runtime_function);
  void AddHeader();

  llvm::Module& module_;
  llvm::LLVMContext& context_;
  const Cpu& cpu_;
  std::unordered_map<abi::TypeKey, abi::Type> unwritten_types_;
  llvm::GlobalVariable* header_ = nullptr;
  std::vector<llvm::GlobalValue*> retained_;
};

}  // namespace weft::pass
