// Records any number of processes into one sink. Its owner finds the processes and says when to
// end.
#pragma once

#include <poll.h>

#include <span>

#include "recording/attacher.h"
#include "recording/pace.h"
#include "recording/ring_source.h"

namespace weft::recording {

class Recorder {
 public:
  // Returns the wait status of a process that has exited, if it is known.
  using ExitStatus = std::function<std::optional<int>(pid_t)>;

  Recorder(const Options& options, ModuleCatalog& catalog, std::unique_ptr<TraceSink> sink,
           ExitStatus exit_status);

  // Starts on the image behind `file`, and ends any that the process has left by exec.
  Result<> Attach(SharedFile file, pid_t pid, bool launched);
  bool Knows(ino_t inode) const { return rings_.Knows(inode); }
  // Starts and drives attached probes too, which last until Finish.
  Result<> Add(Attacher& attacher);

  // One pass over all processes, after a wait that is short while they are busy and that ends as
  // soon as one of `others` is ready. Returns whether it flushed, as it does every 50 ms or
  // sooner.
  bool Step(std::span<pollfd> others);

  // Turns all probes off, takes what is left, and closes the sink.
  Summary Finish();

  void Notice(const std::string& text) { rings_.pipeline().Notice(text); }
  size_t process_count() const { return images_.size(); }
  bool failed() const { return error_.has_value(); }

 private:
  struct Image {
    pid_t pid;
    ino_t inode;
    ScopedFd exit;  // Readable once the process has exited. None on a kernel without those.
  };

  void Wait(std::span<pollfd> others, uint64_t pause);
  void DoubtOptions();
  std::string WhyEmpty();

  std::unique_ptr<TraceSink> sink_;
  Declarations declarations_;
  RingSource rings_;
  Attacher* attacher_ = nullptr;
  ExitStatus exit_status_;
  std::vector<Image> images_;
  Pace pace_;
  uint64_t flush_period_;
  uint64_t next_flush_ = 0;
  uint64_t flushes_until_doubt_;
  std::optional<Error> error_;
};

// Why no event could come from what the catalog has met, or empty.
std::string WhyNothingIsSelected(const ModuleCatalog& catalog);

}  // namespace weft::recording
