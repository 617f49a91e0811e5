#include "recording/probe_directory.h"

#include <algorithm>

#include "recording/proc_files.h"

namespace weft::recording {
namespace {

// A function's entry site is within its prologue's length of its address.
constexpr int64_t kMaxPrologue = 512;

}  // namespace

uint32_t SymbolKeyAt(std::span<const probes::ModuleImage::Entry> entries, int64_t address) {
  const auto next =
      std::ranges::lower_bound(entries, address, {}, &probes::ModuleImage::Entry::address);
  return next != entries.end() && next->address - kMaxPrologue < address ? next->symbol_key : 0;
}

ProbeDirectory::ProbeDirectory(const Options& options, pid_t pid)
    : options_(options),
      pid_(pid),
      monotonic_offset_(MonotonicOffset(std::to_string(pid)) - MonotonicOffset("self")) {}

void ProbeDirectory::Add(Module& module, uint32_t first_id, uint64_t flags_address,
                         uint32_t table_index) {
  const size_t first = first_id / abi::kIdsPerPage;
  const size_t count = (module.flags.size() + abi::kIdsPerPage - 1) / abi::kIdsPerPage;
  pages_.resize(std::max(pages_.size(), first + count));
  for (size_t i = 0; i < count; ++i)
    pages_[first + i] = {&module.codecs[i * abi::kIdsPerPage], module.shared_from_this()};
  loaded_.resize(std::max<size_t>(loaded_.size(), table_index + 1));
  loaded_[table_index] = {&module, flags_address};
}

void ProbeDirectory::LookAtCode() {
  if (!options_.contexts.Has(ContextType::kCallstackUser)) return;
  if (stacks_ == nullptr) stacks_ = options_.module_finder->OpenStacks(pid_);
  if (stacks_ != nullptr) stacks_->Refresh();
}

const ProbeCodec* ProbeDirectory::FindFirst(uint32_t id, Pipeline& pipeline) {
  if (id / abi::kIdsPerPage >= pages_.size()) return nullptr;
  const Page& page = pages_[id / abi::kIdsPerPage];
  if (page.module == nullptr) return nullptr;
  const size_t flag = page.codecs - page.module->codecs.data() + id % abi::kIdsPerPage;
  return pipeline.catalog.MakeCodec(*page.module, flag, pipeline.declarations);
}

uint32_t ProbeDirectory::CalleeKey(uint64_t word) const {
  if (static_cast<int64_t>(word) < 0) return static_cast<uint32_t>(word);
  for (const Loaded& loaded : loaded_) {
    if (loaded.module == nullptr) continue;
    const auto address = static_cast<int64_t>(word - loaded.flags_address);
    if (const uint32_t key = SymbolKeyAt(loaded.module->entries, address)) return key;
  }
  return 0;
}

}  // namespace weft::recording
