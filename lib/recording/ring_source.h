// Delivers the events of any number of processes, from one slot in each. Its owner finds the
// processes, and says when they end.
#pragma once

#include <deque>

#include "recording/traced_process.h"
#include "schema/event_source.h"

namespace weft::recording {

class RingSource final : public EventSource {
 public:
  RingSource(const Options& options, ModuleCatalog& catalog, Declarations& declarations)
      : pipeline_(options, catalog, declarations) {}

  // Starts on the image behind `file`. The error's code is EBUSY if no slot is free.
  Result<> Attach(std::shared_ptr<const SharedFile> file, pid_t pid, const ProcessStatus& status,
                  Arrival arrival);
  bool Knows(ino_t inode) const;
  // That image has exited or called exec.
  void End(ino_t inode, std::optional<int> wait_status);
  // Stops recording the images, which run on, for which `leaves` is true.
  void Detach(const std::function<bool(ino_t)>& leaves);
  // Call it after the options' rules have changed.
  void Reselect();
  // Delivers even what Options::holds_events keeps back.
  void Collect();

  void AddDescriptors(std::vector<pollfd>& /*descriptors*/) const override {}
  bool Service(bool flush) override;
  void Finish() override;

  // Of the rings, the fullest's share that is waiting to be delivered, and its size.
  BufferUsage Usage() const;
  size_t process_count() const { return processes_.size(); }
  Pipeline& pipeline() { return pipeline_; }

 private:
  Pipeline pipeline_;
  std::vector<std::unique_ptr<TracedProcess>> processes_;
  std::deque<std::unique_ptr<TracedProcess>> ended_sandboxes_;
};

// Refuses a running process that a seccomp filter could kill for being traced.
Result<> CheckSeccomp(const Options& options, const SharedFile& file, const ProcessStatus& status);

}  // namespace weft::recording
