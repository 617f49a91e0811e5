// Holds a launched command's processes, whenever one starts, calls exec or loads a library, until
// their probes are in place. A link that is limited to one process misses its children, and one
// that is not slows every process that uses the file.
//
// The holding is done with ptrace, by a small process of its own: signals then reach the command
// without waiting for the recorder, and if either dies the kernel lets the command go on.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>

#include "attach/program_tables.h"
#include "base/result.h"
#include "base/scoped_fd.h"

namespace weft::attach {

class ChildGate {
 public:
  struct Message {
    enum class Kind : int32_t {
      // From the gate. After the first four, the thread waits for kPass or kRelease.
      kFork,
      kExec,  // `value` is 1 if a thread other than the first has called it.

      kLibrary,
      kFull,
      kExit,  // `value` is the wait status.
      // To the gate.
      kSeize,  // It answers with the same, and an errno in `value`.
      kPass,
      kRelease,  // The thread is followed no further.
    };

    Kind kind;
    pid_t thread;
    int32_t value = 0;
  };

  // While this process has one thread. A thread waits for room in the ring for `timeout_ms` at
  // most.
  static Result<std::unique_ptr<ChildGate>> Start(const volatile __u64* controls,
                                                  uint32_t timeout_ms);
  ~ChildGate();

  // Follows a child that has not called exec yet, and all its descendants.
  Result<> Seize(pid_t child) const;

  int fd() const { return socket_.get(); }
  bool is_open() const { return static_cast<bool>(socket_); }
  std::optional<Message> Next();
  void Send(const Message& message) const;

 private:
  ChildGate() = default;

  ScopedFd socket_;
  pid_t keeper_ = -1;
};

}  // namespace weft::attach
