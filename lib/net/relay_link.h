// Carries a session's steps to its relay, each exactly once, on a thread of its own.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "net/relay_peer.h"
#include "net/send_log.h"
#include "store/process_table.h"

namespace weft::net {

class RelayLink {
 public:
  // The thread shares the link, so that nobody waits for it to end: it may be resolving a name.
  static Result<std::shared_ptr<RelayLink>> Start(RelayPeer peer);
  explicit RelayLink(RelayPeer peer);
  void Stop();

  // These take the step whatever the budget says. IsPending does not count an Advance.
  void Append(const wire::Message& step);
  void Append(const wire::WritePacket& step);

  bool HasRoom(size_t size) const;
  // Waits as the target allows. Once it has given up, it waits no more until the relay goes on.
  void AwaitRoom(size_t size);
  bool AllowsClear() const;
  bool IsCongested() const;
  bool IsConnected() const;
  // It is, too, until the relay has named the session's folder.
  bool IsPending() const;
  uint64_t Acknowledged() const;
  size_t PendingRotations() const;
  std::vector<FinishedRotation> TakeFinishedRotations();
  // What is stored, and what is on its way.
  std::pair<SinkTotals, SinkTotals> Totals(uint32_t trace) const;
  std::string Trouble() const;
  std::string Location() const;

 private:
  // As of the last acknowledged step.
  struct Trace {
    std::string declarations;  // Repeated frames.
    store::ProcessTable processes;
    SinkTotals in_earlier_folders;
    SinkTotals stored;
    SinkTotals on_the_way;
  };

  void Run();
  // Returns the error that ended the connection, or nothing if the session is over.
  Result<> Converse();
  Result<std::string> TakeWelcome(const wire::Welcome& welcome);
  Result<> Pump(Connection& control, Connection& data, std::string unsent);
  // Returns whether the connection would take more.
  Result<bool> SendSome(Connection& data, std::string& unsent);
  Result<> TakeAnswer(const wire::Frame& frame);
  bool HasUnacknowledged() const;
  bool Forget(uint64_t count);
  void Count(const wire::Message& step, int sign);
  void Wake();

  RelayPeer peer_;  // The thread's.
  const uint64_t budget_;
  const uint64_t timeout_;
  const Waiting waiting_;
  ScopedFd wake_;
  ScopedFd stop_;
  wire::Port port_ = wire::Port::kControl;  // That an error concerns.
  uint64_t heard_time_ = 0;
  uint64_t ping_period_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable acknowledged_;
  SendLog log_;
  std::vector<Trace> traces_;
  uint64_t last_awaited_ = 0;
  // How much longer AwaitRoom may wait. Acknowledgements add to it.
  uint64_t patience_;
  // Of the last acknowledgement, or when there was nothing to wait for.
  uint64_t progress_time_ = 0;
  size_t unannounced_bytes_ = 0;
  uint64_t rotations_asked_ = 0;
  uint64_t rotations_stored_ = 0;
  uint64_t rotations_seen_ = 0;
  std::vector<FinishedRotation> finished_;
  bool is_welcomed_ = false;
  bool allows_clear_ = true;
  bool is_connected_ = false;
  bool is_idle_ = false;  // The thread must be woken to send.
  bool is_closed_ = false;
  bool is_over_ = false;
  std::string link_trouble_;
  std::string relay_trouble_;
  std::string location_;
};

}  // namespace weft::net
