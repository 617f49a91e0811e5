// One program image that is being recorded: its slot, its modules and its rings.
#pragma once

#include "recording/proc_files.h"
#include "recording/ring_drain.h"
#include "recording/slot_claim.h"

namespace weft::recording {

class TracedProcess {
 public:
  // `slot_options` are abi::SlotOption bits.
  static Result<std::unique_ptr<TracedProcess>> Attach(Pipeline& pipeline, SharedFile file,
                                                       pid_t pid, const ProcessStatus& status,
                                                       uint32_t index, uint32_t slot_options);

  // Enables new modules, and drains the rings: finished sub-buffers, or with `flush` everything.
  // Returns whether there was much to do.
  bool Service(bool flush);
  void Disable();
  // Takes all that is left. `ended` says that the image is gone; `wait_status` is known for a
  // child.
  void Finish(bool ended, std::optional<int> wait_status);

  // Counts what has reached no ring, and says what else has gone wrong.
  void ReportTroubles(uint64_t now);

  // If so, its children have no shared memory of their own, and count their losses in its slot.
  bool IsSandboxed() const;
  pid_t pid() const { return pid_; }
  ino_t inode() const { return file_.inode(); }
  // Readable once the process has exited. -1 on a kernel that has no such descriptors.
  int exit_fd() const { return exit_fd_.get(); }

 private:
  struct LoadedModule {
    uint32_t first_id = 0;
    Module* module = nullptr;
    Mapping flags;
  };

  TracedProcess(Pipeline& pipeline, SharedFile file, pid_t pid)
      : pipeline_(pipeline), file_(std::move(file)), pid_(pid), directory_(pipeline.options, pid) {}

  bool UpdateModules();
  Result<> AddModule(uint32_t index, const abi::ModuleEntry& entry);
  void SetFlags(const LoadedModule& loaded, bool on) const;
  uint64_t DrainRings(bool flush);
  void NameThreads();
  void Notice(std::string_view what);

  Pipeline& pipeline_;
  SharedFile file_;
  pid_t pid_;
  ScopedFd exit_fd_;
  ProcessInfo info_;
  std::unique_ptr<SlotClaim> claim_;
  std::vector<RingDrain> rings_;
  ProbeDirectory directory_;
  std::vector<LoadedModule> modules_;
  std::unordered_map<const Module*, std::optional<uint32_t>> plan_offsets_;
  bool enabled_ = true;
  std::optional<uint32_t> request_;
  uint32_t cleared_flags_ = 0;
  uint64_t unplaced_lost_ = 0;
  uint64_t checked_time_ = 0;
  std::vector<uint32_t> new_tids_;
  std::unordered_set<uint32_t> named_tids_;
};

}  // namespace weft::recording
