// Records any number of processes into one sink. Its owner finds the processes and says when to
// end.
#pragma once

#include <poll.h>

#include <deque>
#include <span>

#include "recording/traced_process.h"

namespace weft::recording {

class Recorder {
 public:
  // Returns the wait status of a process that has exited, if it is known.
  using ExitStatus = std::function<std::optional<int>(pid_t)>;

  Recorder(const Options& options, ModuleCatalog& catalog, std::unique_ptr<TraceSink> sink,
           ExitStatus exit_status);

  // Starts on the image behind `file`, and ends any that the process has left by exec.
  Result<> Attach(SharedFile file, pid_t pid, bool launched);
  bool Knows(ino_t inode) const;

  // One pass over all processes, after a wait that is short while they are busy and that ends as
  // soon as one of `others` is ready. Returns whether it flushed, as it does every 50 ms.
  bool Step(std::span<pollfd> others);

  // Turns all probes off, takes what is left, and closes the sink.
  Summary Finish();

  void Notice(const std::string& text) { pipeline_.Notice(text); }
  size_t process_count() const { return processes_.size(); }
  bool failed() const { return error_.has_value(); }

 private:
  void Wait(std::span<pollfd> others, std::vector<pid_t>& exited);
  std::string WhyEmpty() const;

  std::unique_ptr<TraceSink> sink_;
  Declarations declarations_;
  Pipeline pipeline_;
  ExitStatus exit_status_;
  ProcessStatus own_status_;
  bool own_filter_allows_reads_;
  std::vector<std::unique_ptr<TracedProcess>> processes_;
  std::deque<std::unique_ptr<TracedProcess>> ended_sandboxes_;
  uint32_t next_index_ = 0;
  uint64_t pause_ = 0;
  uint64_t next_flush_ = 0;
  std::optional<Error> error_;
};

// Refuses a running process that a seccomp filter could kill for being traced.
Result<> CheckSeccomp(const Options& options, const SharedFile& file, const ProcessStatus& status);

// Why no event could come from what the catalog has met, or empty.
std::string WhyNothingIsSelected(const ModuleCatalog& catalog);

}  // namespace weft::recording
