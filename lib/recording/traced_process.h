// One program image that is being recorded: its slot, its modules and its rings.
#pragma once

#include "recording/hardware.h"
#include "recording/proc_files.h"
#include "recording/ring_drain.h"
#include "recording/slot_claim.h"

namespace weft::recording {

// How a consumer has come by a process.
enum class Arrival : uint8_t {
  kLaunched,  // It is a descendant, and waits for as long as it must.
  kOffered,   // It waits for a short time, before its first event.
  kFound,     // It was running.
};

struct BufferUsage {
  uint64_t used = 0;
  uint64_t size = 0;
};

class TracedProcess {
 public:
  // `slot_options` are abi::SlotOption bits.
  static Result<std::unique_ptr<TracedProcess>> Attach(Pipeline& pipeline,
                                                       std::shared_ptr<const SharedFile> file,
                                                       pid_t pid, const ProcessStatus& status,
                                                       Arrival arrival, uint32_t slot_options);
  ~TracedProcess();

  // Enables new modules, and drains the rings: finished sub-buffers, or with `flush` everything.
  // Returns whether there was much to do.
  bool Service(bool flush, uint64_t now);
  // Asks for the words that Service reads of an idle process.
  void Prefetch() const {
    for (const void* word : polled_) __builtin_prefetch(word);
  }
  // Flushes, even if the options say to hold events.
  void Collect();
  // Brings its plans and flags up to date with the catalog.
  void Reselect();
  void Disable();
  // Takes all that is left. `ended` says that the image is gone; `wait_status` is known for a
  // child.
  void Finish(bool ended, std::optional<int> wait_status);

  // Counts what has reached no ring, and says what else has gone wrong.
  void ReportTroubles(uint64_t now);

  // If so, its children have no shared memory of their own, and count their losses in its slot.
  bool IsSandboxed() const;
  BufferUsage Usage() const;
  ino_t inode() const { return file_->inode(); }

 private:
  struct LoadedModule {
    uint32_t first_id = 0;
    Module* module = nullptr;
    Mapping flags;
  };
  struct PlacedPlans {
    uint32_t version = 0;
    std::optional<uint32_t> offset;
  };

  TracedProcess(Pipeline& pipeline, std::shared_ptr<const SharedFile> file, pid_t pid)
      : pipeline_(pipeline), file_(std::move(file)), pid_(pid), directory_(pipeline.options, pid) {}

  Result<> OpenHardware();
  bool UpdateModules();
  Result<> AddModule(uint32_t index, const abi::ModuleEntry& entry);
  void SetPlans(uint32_t index);
  // Returns whether a probe of a call was among them.
  bool ClearUnwanted(const LoadedModule& loaded) const;
  void SetFlags(const LoadedModule& loaded, bool on) const;
  uint64_t DrainRings(std::optional<uint64_t> flush_time);
  void NameThreads();
  void Notice(std::string_view what);

  Pipeline& pipeline_;
  std::shared_ptr<const SharedFile> file_;
  pid_t pid_;
  ProcessInfo info_;
  std::unique_ptr<SlotClaim> claim_;
  std::vector<RingDrain> rings_;  // None if there is `hardware_`.
  std::unique_ptr<HardwareWriter> hardware_;
  ProbeDirectory directory_;
  std::vector<LoadedModule> modules_;
  std::unordered_map<const Module*, PlacedPlans> plans_;
  std::array<const void*, 5> polled_{};
  bool enabled_ = true;
  uint64_t disabled_time_ = 0;
  std::optional<uint32_t> request_;
  uint32_t cleared_flags_ = 0;
  uint64_t unplaced_lost_ = 0;
  uint64_t checked_time_ = 0;
  std::vector<uint32_t> new_tids_;
  std::unordered_set<uint32_t> named_tids_;
};

}  // namespace weft::recording
