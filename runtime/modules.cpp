#include "runtime/modules.h"

#include <sys/mman.h>

#include "runtime/byte_copy.h"
#include "runtime/shared_file.h"
#include "runtime/state.h"
#include "runtime/syscalls.h"

extern "C" [[gnu::visibility("hidden")]] const void* const weft_entries[weft::abi::kBlockEntry + 1];

namespace weft::runtime {
namespace {

// Parallel to the control page's table, which the runtime writes but does not rely on.
struct KnownModule {
  abi::Module* module;  // Null once unloaded.
  abi::ModuleState state;
  uint32_t first_id;
  uint64_t flags_offset;
  uint64_t flags_size;
};

KnownModule g_modules[abi::kMaxModules];
uint32_t g_module_count;
uint32_t g_next_id = abi::kIdsPerPage;

uintptr_t Address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

abi::ModuleState Check(const abi::Module& module) {
  if (module.version > abi::kModuleVersion) return abi::ModuleState::kTooNew;
  // A loader aligns a module only to the page size in use, which may be less than the unit.
  const uintptr_t begin = Address(module.flags_begin);
  const bool own_pages = begin % abi::kPageSize == 0 && module.flags_begin < module.flags_end &&
                         Address(module.flags_limit) - begin ==
                             RoundUpToMappingUnit(Address(module.flags_end) - begin);
  if (!own_pages) return abi::ModuleState::kBadLayout;
  for (uintptr_t at = Address(module.flags_end) & -8; at < Address(module.flags_limit); at += 8) {
    const unsigned own = at < Address(module.flags_end) ? Address(module.flags_end) - at : 0;
    // Some other section's.
    if (LoadBytes<uint64_t>(reinterpret_cast<const void*>(at)) >> 8 * own != 0)
      return abi::ModuleState::kBadLayout;
  }
  return abi::ModuleState::kLoaded;
}

void Unshare(const KnownModule& known) {
  if (known.flags_offset == 0) return;
  Syscall(SYS_mmap, known.module->flags_begin, known.flags_size, PROT_READ | PROT_WRITE,
          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void Publish(uint32_t index, uint64_t schema_key) {
  abi::Control& control = *weft_image.control;
  KnownModule& known = g_modules[index];
  const abi::Module& module = *known.module;
  abi::ModuleEntry& entry = control.modules[index];
  abi::StoreRelease(entry.state, abi::ModuleState::kUnused);
  __atomic_thread_fence(__ATOMIC_RELEASE);  // Pairs with the one after the consumer's copy.
  ClearBytes(&entry, sizeof entry);
  entry.version = module.version;
  entry.first_id = known.first_id;
  entry.flags_address = Address(&module);  // Enough to name the file of a module that stays off.

  if (known.state == abi::ModuleState::kLoaded) {
    const uint64_t offset = ShareRange(module.flags_begin, known.flags_size,
                                       Address(module.flags_end) - Address(module.flags_begin));
    if (offset == 0) {
      Unshare(known);
      known.state = abi::ModuleState::kNoRoom;
    } else {
      entry.flag_count = module.flags_end - module.flags_begin;
      entry.flags_offset = offset;
      entry.flags_address = Address(module.flags_begin);
      entry.descriptors_address = Address(module.descriptors_begin);
      entry.descriptors_size = Address(module.descriptors_end) - entry.descriptors_address;
      entry.schema_key = schema_key;
    }
    known.flags_offset = offset;
  }
  // Release, all three: they pair with the consumer's loads in the opposite order.
  abi::StoreRelease(entry.state, known.state);
  abi::StoreRelease(control.module_count, g_module_count);
  abi::StoreRelease(control.request, abi::LoadRelaxed(control.request) + 1);
}

KnownModule* Find(const abi::Module* module) {
  for (uint32_t i = 0; i < g_module_count; ++i) {
    if (g_modules[i].module == module) return &g_modules[i];
  }
  return nullptr;
}

}  // namespace

uint64_t UsedControlSize() {
  return offsetof(abi::Control, modules) + g_module_count * sizeof(abi::ModuleEntry);
}

bool AddModule(abi::Module& module) {
  if (Find(&module) != nullptr) return false;
  const abi::ModuleState state = Check(module);
  const bool usable = state == abi::ModuleState::kLoaded;
  const uint64_t flag_count = usable ? module.flags_end - module.flags_begin : 1;
  const uint64_t ids = (flag_count + abi::kIdsPerPage - 1) & -uint64_t{abi::kIdsPerPage};

  KnownModule* known = Find(nullptr);
  const bool has_entry =
      known != nullptr || (g_module_count < abi::kMaxModules &&
                           ReserveControl(UsedControlSize() + sizeof(abi::ModuleEntry)));
  if (g_next_id + ids > abi::kMaxIds || !has_entry) {
    abi::AddRelaxed(weft_image.control->modules_left_out, 1);
    return false;
  }
  if (known == nullptr) known = &g_modules[g_module_count++];
  // Not when it was unloaded: that also happens at exit, when other threads still run through it.
  if (known->flags_offset != 0) DiscardRange(known->flags_offset, known->flags_size);
  *known = {&module, state, g_next_id, 0, RoundUpToMappingUnit(flag_count * sizeof(abi::Flag))};
  g_next_id += ids;

  const auto index = static_cast<uint32_t>(known - g_modules);
  if (usable) {
    CopyBytes(static_cast<void*>(module.entries), static_cast<const void*>(weft_entries),
              sizeof weft_entries);
    module.id_bias = 2 * known->first_id - static_cast<uint32_t>(Address(module.flags_begin));
    module.table_index = index;
  }
  Publish(index, 0);
  return true;
}

void RemoveModule(abi::Module& module) {
  KnownModule* known = Find(&module);
  if (known == nullptr) return;
  known->module = nullptr;
  if (weft_process.control != nullptr && known->state == abi::ModuleState::kLoaded) {
    abi::StoreRelaxed(weft_process.control->modules[known - g_modules].state,
                      abi::ModuleState::kUnloaded);
  }
}

void ReshareModules(const abi::Control* parent) {
  for (uint32_t i = 0; i < g_module_count; ++i) {
    if (g_modules[i].module == nullptr) {
      g_modules[i].flags_offset = 0;
      continue;
    }
    const bool same = parent != nullptr && parent->modules[i].first_id == g_modules[i].first_id;
    Publish(i, same ? parent->modules[i].schema_key : 0);
  }
}

void UnshareModules() {
  for (uint32_t i = 0; i < g_module_count; ++i) {
    if (g_modules[i].module != nullptr) Unshare(g_modules[i]);
    g_modules[i].flags_offset = 0;
  }
}

}  // namespace weft::runtime
