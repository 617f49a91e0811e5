#include "attach/child_gate.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <map>
#include <set>

#include "recording/clock_map.h"

namespace weft::attach {
namespace {

using Message = ChildGate::Message;
using Kind = Message::Kind;

static_assert(kWeftHoldSignal == SIGURG);

// The gate's own process.
class Keeper {
 public:
  Keeper(int socket, const volatile __u64* controls, uint32_t timeout_ms)
      : socket_(socket), controls_(controls), timeout_(uint64_t{timeout_ms} * 1'000'000) {}

  void Run() {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    const int changes = signalfd(-1, &signals, SFD_NONBLOCK);
    for (bool is_open = true; is_open;) {
      pollfd watched[] = {
          {socket_, static_cast<short>(outgoing_.empty() ? POLLIN : POLLIN | POLLOUT), 0},
          {changes, POLLIN, 0}};
      poll(watched, 2, full_since_ != 0 ? 10 : -1);
      for (signalfd_siginfo ignored; read(changes, &ignored, sizeof ignored) > 0;) continue;
      is_open = TakeOrders();
      int status = 0;
      for (pid_t thread = 0; (thread = waitpid(-1, &status, __WALL | WNOHANG)) > 0;)
        OnChange(thread, status);
      while (!outgoing_.empty() &&
             send(socket_, &outgoing_.front(), sizeof(Message), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        outgoing_.pop_front();
      const bool waits = std::ranges::any_of(
          held_, [](const auto& held) { return held.second.cause == Kind::kFull; });
      full_since_ = !waits ? 0 : full_since_ != 0 ? full_since_ : recording::MonotonicNow();
      if (waits && recording::MonotonicNow() > full_since_ + timeout_) StopWaitingForRoom();
    }
  }

 private:
  struct Held {
    Kind cause;
    bool is_stopped;  // By job control, as it must remain.
  };

  bool TakeOrders() {
    Message order{};
    ssize_t size = 0;
    while ((size = recv(socket_, &order, sizeof order, MSG_DONTWAIT)) == sizeof order) {
      has_timed_out_ = false;
      if (order.kind == Kind::kSeize) {
        constexpr long kOptions =
            PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
        order.value = ptrace(PTRACE_SEIZE, order.thread, nullptr, kOptions) == 0 ? 0 : errno;
        threads_.insert(order.thread);
        processes_.insert(order.thread);
        outgoing_.push_back(order);
      } else if (const auto held = held_.extract(order.thread); held && order.kind == Kind::kPass) {
        Resume(order.thread, held.mapped().is_stopped);
      } else if (held) {
        ptrace(PTRACE_DETACH, order.thread, nullptr, nullptr);
        threads_.erase(order.thread);
        processes_.erase(order.thread);
      }
      full_since_ = 0;
    }
    return size < 0 && errno == EAGAIN;
  }

  static void Resume(pid_t thread, bool is_stopped, long signal = 0) {
    ptrace(is_stopped ? PTRACE_LISTEN : PTRACE_CONT, thread, nullptr, signal);
  }

  void Hold(pid_t thread, Kind cause, bool is_stopped = false) {
    if (cause == Kind::kFull && has_timed_out_) return Resume(thread, false);

    held_[thread] = {cause, is_stopped};
    outgoing_.push_back({cause, thread});
  }

  // Until the recorder is heard from again, events are dropped and counted.
  void StopWaitingForRoom() {
    has_timed_out_ = true;
    full_since_ = 0;
    std::erase_if(held_, [](const auto& held) {
      if (held.second.cause == Kind::kFull) Resume(held.first, false);
      return held.second.cause == Kind::kFull;
    });
  }

  // Why the BPF program has sent this signal, unless it has not.
  std::optional<Kind> CauseOfSignal(pid_t thread, int number) {
    siginfo_t details{};
    if (number != kWeftHoldSignal || ptrace(PTRACE_GETSIGINFO, thread, nullptr, &details) != 0 ||
        details.si_code != SI_KERNEL)
      return std::nullopt;
    if (library_holds_ < controls_[kWeftLibraryHolds]) return ++library_holds_, Kind::kLibrary;
    if (full_holds_ < controls_[kWeftFullHolds]) return ++full_holds_, Kind::kFull;
    return std::nullopt;
  }

  void OnChange(pid_t thread, int status) {
    if (!WIFSTOPPED(status)) {
      threads_.erase(thread);
      held_.erase(thread);
      if (processes_.erase(thread) != 0) outgoing_.push_back({Kind::kExit, thread, status});
      return;
    }
    const int event = status >> 16;
    const int number = WSTOPSIG(status);
    const bool is_stopped = event == PTRACE_EVENT_STOP && number != SIGTRAP;
    // Only a process's first thread is in the group of its own number.
    if (threads_.insert(thread).second &&
        (syscall(SYS_tgkill, thread, thread, 0) == 0 || errno == EPERM)) {
      processes_.insert(thread);
      return Hold(thread, Kind::kFork, is_stopped);
    }
    if (event == PTRACE_EVENT_EXEC) {
      unsigned long former = 0;
      const bool was_another = ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &former) == 0 &&
                               static_cast<pid_t>(former) != thread;
      if (was_another) threads_.erase(static_cast<pid_t>(former));
      Hold(thread, Kind::kExec);
      outgoing_.back().value = was_another;
      return;
    }
    if (event != 0) return Resume(thread, is_stopped);
    const std::optional<Kind> cause = CauseOfSignal(thread, number);
    cause ? Hold(thread, *cause) : Resume(thread, false, number);
  }

  int socket_;
  const volatile __u64* controls_;
  uint64_t timeout_;
  std::set<pid_t> threads_;
  std::set<pid_t> processes_;
  std::map<pid_t, Held> held_;
  std::deque<Message> outgoing_;
  uint64_t library_holds_ = 0;
  uint64_t full_holds_ = 0;
  uint64_t full_since_ = 0;
  bool has_timed_out_ = false;
};

}  // namespace

Result<std::unique_ptr<ChildGate>> ChildGate::Start(const volatile __u64* controls,
                                                    uint32_t timeout_ms) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return FailErrno("cannot make a socket");
  std::unique_ptr<ChildGate> gate(new ChildGate());
  gate->socket_ = ScopedFd(ends[0]);
  const ScopedFd theirs(ends[1]);
  // With no exit signal, it does not count among the children that the recorder waits for.
  gate->keeper_ = static_cast<pid_t>(syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
  if (gate->keeper_ < 0)
    return FailErrno("cannot start a process to follow the command's children");
  if (gate->keeper_ != 0) return gate;
  prctl(PR_SET_NAME, "weft-gate");
  setpgid(0, 0);  // What stops the recorder's group must not keep signals from the command.
  dup2(theirs.get(), 0);
  close_range(1, ~0U, 0);
  Keeper(0, controls, timeout_ms).Run();
  _exit(0);
}

ChildGate::~ChildGate() {
  socket_.Close();
  if (keeper_ > 0) waitpid(keeper_, nullptr, static_cast<int>(__WCLONE));
}

Result<> ChildGate::Seize(pid_t child) const {
  Send({Kind::kSeize, child});
  Message answer{};
  if (recv(socket_.get(), &answer, sizeof answer, 0) != sizeof answer) answer.value = EPIPE;
  errno = answer.value;
  if (errno != 0) return FailErrno("ptrace is refused");
  return {};
}

std::optional<Message> ChildGate::Next() {
  Message message{};
  const ssize_t size = socket_ ? recv(socket_.get(), &message, sizeof message, MSG_DONTWAIT) : 0;
  if (size == sizeof message) return message;
  if (size >= 0 || errno != EAGAIN) socket_.Close();
  return std::nullopt;
}

void ChildGate::Send(const Message& message) const {
  send(socket_.get(), &message, sizeof message, MSG_NOSIGNAL);
}

}  // namespace weft::attach
