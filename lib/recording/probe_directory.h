#pragma once

#include <vector>

#include "recording/pipeline.h"

namespace weft::recording {

// The symbol key of the function at `address`, which is counted from its module's first flag, or 0.
uint32_t SymbolKeyAt(std::span<const probes::ModuleImage::Entry> entries, int64_t address);

// What a process's ids and addresses mean.
class ProbeDirectory {
 public:
  // `pid` is as the consumer sees it.
  ProbeDirectory(const Options& options, pid_t pid);

  // Ids are never used again, so a module stays here after it is unloaded.
  void Add(Module& module, uint32_t first_id, uint64_t flags_address, uint32_t table_index);

  // If call stacks are wanted, opens the files that the process maps. Best done while it waits.
  void LookAtCode();

  // Null if no selected probe has that id.
  const ProbeCodec* Find(uint32_t id, Pipeline& pipeline) {
    const uint32_t page = id / abi::kIdsPerPage;
    const ProbeCodec* codec = page < pages_.size() && pages_[page].codecs != nullptr
                                  ? pages_[page].codecs[id % abi::kIdsPerPage].get()
                                  : nullptr;
    return codec != nullptr ? codec : FindFirst(id, pipeline);
  }
  // The symbol key of the function that a tail return's word names, or 0.
  uint32_t CalleeKey(uint64_t word) const;
  // How far its CLOCK_MONOTONIC is ahead of the consumer's.
  uint64_t monotonic_offset() const { return monotonic_offset_; }
  // Null unless call stacks are wanted.
  StackSource* stacks() const { return stacks_.get(); }

 private:
  struct Page {
    const std::unique_ptr<const ProbeCodec>* codecs = nullptr;
    std::shared_ptr<Module> module;
  };
  struct Loaded {
    const Module* module = nullptr;
    uint64_t flags_address = 0;
  };

  const ProbeCodec* FindFirst(uint32_t id, Pipeline& pipeline);

  const Options& options_;
  pid_t pid_;
  uint64_t monotonic_offset_;
  std::unique_ptr<StackSource> stacks_;
  std::vector<Page> pages_;
  std::vector<Loaded> loaded_;  // By table index.
};

}  // namespace weft::recording
