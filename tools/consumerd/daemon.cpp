#include "consumerd/daemon.h"

#include <poll.h>

#include "consumer/stm_hardware.h"
#include "consumerd/kernel_domain.h"
#include "consumerd/presence.h"
#include "control/paths.h"
#include "control/relay_target.h"
#include "control/saved_files.h"
#include "store/store.h"

namespace weft::consumerd {
namespace {

using recording::MonotonicNow;

constexpr uint64_t kCheckPeriod = 2'000'000'000;
constexpr uint64_t kShutdownTime = 10'000'000'000;
constexpr uint64_t kReplyPause = 1'000'000;

Result<std::unique_ptr<SessionOutput>> OpenOutput(const control::SessionConfig& session,
                                                  const control::Destination& destination) {
  if (destination.is_nowhere()) return store::OpenNothing();
  if (!destination.is_relay()) return store::OpenFolder(destination.path);
  WEFT_TRY_VALUE(target, control::RelayTargetOf(session, destination));
  // A snapshot comes all at once, and the buffers' sizes bound it.
  if (session.is_snapshot) target.resend_budget = uint64_t{1} << 40;
  return net::OpenRelay(target, session.name);
}

Result<std::unique_ptr<recording::Hardware>> OpenHardware(const std::string& folder) {
  WEFT_TRY_VALUE(hardware, stm::StmHardware::StartIfOn(stm::State(folder)));
  return std::move(hardware);
}

}  // namespace

Daemon::Daemon(recording::SignalWatch signals)
    : signals_(std::move(signals)),
      folder_(control::DaemonFolder()),
      processes_(poller_, folder_),
      user_(processes_, finder_, [this] { return OpenHardware(folder_); }),
      kernel_(MakeKernelDomain()),
      server_(poller_, folder_),
      service_(processes_, user_, {{user_, *kernel_}, OpenOutput, Log}, server_) {}

Result<> Daemon::Start() {
  WEFT_TRY(control::PrepareDaemonFolder(folder_));
  lock_.Close();
  WEFT_TRY_VALUE(lock, LockFolder(folder_));
  lock_ = std::move(lock);
  return server_.Listen(
      [this](const control::Request& request) { return service_.Handle(request); });
}

Result<> Daemon::Load(const std::string& path) {
  WEFT_TRY_VALUE(saved, control::ReadSavedSessions(path));
  for (control::SessionConfig& session : saved) {
    const std::string name = session.name;
    const control::Reply reply =
        service_.Handle({control::CreateSession{std::move(session), false, false}}).reply;
    for (const std::string& warning : reply.warnings) Log(fmt::format("{}: {}", name, warning));
    if (reply.status == control::Status::kError)
      Log(fmt::format("cannot load {}: {}", name, reply.message));
  }
  return {};
}

void Daemon::Step() {
  std::vector<pollfd> watched = {{poller_.fd(), POLLIN, 0}, {signals_.fd(), POLLIN, 0}};
  service_.AddDescriptors(watched);
  const uint64_t before = MonotonicNow();
  uint64_t pause = std::min(pace_.Pause(service_.SlotCount()),
                            std::max(service_.NextDeadline(), before) - before);
  if (server_.HasWaitingClients()) pause = std::min(pause, kReplyPause);
  const timespec timeout{0, static_cast<long>(pause)};
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
  while (watched[1].revents != 0 && signals_.Next()) ++stop_requests_;
  if (watched[0].revents != 0) poller_.Dispatch();
  // A process that has just started may be about to be busy.
  pace_.Note(service_.Step(MonotonicNow()) || watched[0].revents != 0);
  server_.Tick(MonotonicNow());
}

// /tmp is cleaned, and a user's runtime folder goes when the user logs out.
bool Daemon::StayReachable() {
  if (server_.IsReachable()) return true;
  if (!control::Home().empty() && access(folder_.c_str(), F_OK) != 0 && errno == ENOENT) {
    Log(folder_ + " has been removed");
    return false;
  }
  server_.StopListening();
  folder_ = control::DaemonFolder();
  const Result<> started = Start();
  // Where another daemon has taken its place, its sessions could never be reached again.
  if (!started && std::exchange(last_failure_, started.error().message) != started.error().message)
    Log(last_failure_);
  return started || started.error().system_code != EBUSY;
}

void Daemon::Run() {
  for (uint64_t next_check = 0; stop_requests_ == 0; Step()) {
    if (MonotonicNow() < next_check) continue;
    if (!StayReachable()) break;
    next_check = MonotonicNow() + kCheckPeriod;
  }
  server_.StopListening();
  service_.DestroyAll();
  const uint64_t deadline = MonotonicNow() + kShutdownTime;
  do {
    Step();
  } while (service_.IsClosing() && stop_requests_ < 2 && MonotonicNow() < deadline);
  Log(service_.IsClosing() ? "stopped, though a relay has not taken everything" : "stopped");
}

}  // namespace weft::consumerd
