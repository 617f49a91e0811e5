// Turns the records of a process's rings into packets. This is the recorder's hot loop.
#pragma once

#include <unordered_set>
#include <vector>

#include "probes/payload_encoder.h"
#include "recording/clock_map.h"
#include "recording/module_catalog.h"
#include "ring/reader.h"

namespace weft::recording {

// What all processes of a recording share.
struct Pipeline {
  Pipeline(const Options& options, ModuleCatalog& catalog, Declarations& declarations)
      : options(options),
        catalog(catalog),
        declarations(declarations),
        sink(declarations.sink()),
        packet(kMaxPacketContent) {}

  // Tells the user and the trace, unless that was said before.
  void Notice(const std::string& text);

  const Options& options;
  ModuleCatalog& catalog;
  Declarations& declarations;
  TraceSink& sink;
  ClockMap& clock = SharedClockMap();
  probes::PayloadEncoder encoder;
  std::vector<uint8_t> packet;
  std::unordered_set<std::string> notices;
  bool met_events = false;
};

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

class RingDrain {
 public:
  RingDrain(const ring::Ring& ring, uint32_t process, uint32_t cpu, uint64_t start_time)
      : reader_(ring), process_(process), cpu_(cpu), last_time_(start_time) {}

  // Returns the number of bytes taken. `tids` gets each thread that is met, not without repeats.
  // With `flush_time`, which has just passed, it also takes the sub-buffer in use.
  uint64_t Drain(Pipeline& pipeline, ProbeDirectory& directory, std::optional<uint64_t> flush_time,
                 std::vector<uint32_t>& tids);

  bool damaged() const { return reader_.damaged() || met_damage_; }

 private:
  void Encode(Pipeline& pipeline, ProbeDirectory& directory, const ring::Chunk& chunk,
              std::vector<uint32_t>& tids);
  void ReportGap(Pipeline& pipeline, uint64_t end_time);

  ring::Reader reader_;
  uint32_t process_;
  uint32_t cpu_;
  uint64_t last_time_;
  uint64_t flush_time_ = 0;  // All losses before it are reported.
  uint64_t unreported_loss_ = 0;
  uint64_t backward_steps_ = 0;
  bool met_damage_ = false;
};

}  // namespace weft::recording
