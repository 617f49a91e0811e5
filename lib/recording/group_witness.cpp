#include "recording/group_witness.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "recording/proc_files.h"

namespace weft::recording {

GroupWitness::GroupWitness() {
  const pid_t parent = getpid();
  // With no exit signal, it does not count among the children that the recorder waits for.
  child_ = static_cast<pid_t>(syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
  if (child_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "weft-witness");
  close_range(0, ~0U, 0);
  while (getppid() == parent) pause();
  _exit(0);
}

GroupWitness::~GroupWitness() {
  if (child_ < 0) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, static_cast<int>(__WCLONE));
}

bool GroupWitness::HasSeen(int signal) const {
  return (ReadStatus(child_).value_or(ProcessStatus{}).pending_signals >> (signal - 1) & 1) != 0;
}

}  // namespace weft::recording
