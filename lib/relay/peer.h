// A connection to the relay, of any kind, and what all of them share.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "net/connection.h"
#include "relay/event_loop.h"
#include "relay/session_table.h"

namespace weft::relay {

enum class PeerKind : uint8_t { kControl, kData, kViewer, kMetrics };

struct Counters {
  uint64_t received_bytes = 0;
  uint64_t viewer_bytes = 0;
  uint64_t sessions = 0;
  uint64_t resumptions = 0;
  std::map<std::string, uint64_t> refusals;  // By reason.
};

struct Shared {
  explicit Shared(Settings all) : settings(std::move(all)), sessions(settings) {}

  Settings settings;
  EventLoop loop;
  SessionTable sessions;
  net::TlsContext tls;
  std::set<std::string> token_digests;
  Counters counters;
  std::map<Peer*, std::unique_ptr<Peer>> peers;
  std::map<std::string, size_t> sender_connections;  // By address.
  std::vector<uint8_t> scratch = std::vector<uint8_t>(512 << 10);
  size_t partial_bytes = 0;  // Of frames.
  size_t held_bytes = 0;     // Of packets that wait for the end of their pass.
  uint64_t next_stream_id = 1;
};

class Peer {
 public:
  Peer(Shared& shared, PeerKind kind, ScopedFd fd, const net::Endpoint& remote);
  virtual ~Peer() = default;

  void Start() { watch_.AwaitTurn(); }
  virtual void Tick(uint64_t now);
  // Logs why, tells the peer if its protocol can, and closes. `reason` is a word, for the metrics.
  void Refuse(std::string_view reason, std::string_view text);
  // It is destroyed later, from the loop.
  void Close();

  // Whether it has yet to say who it is.
  virtual bool is_stranger() const { return true; }
  virtual size_t partial_bytes() const { return 0; }
  uint64_t arrival_time() const { return arrival_time_; }
  bool is_closed() const { return is_closed_; }
  PeerKind kind() const { return kind_; }
  bool is_open() const { return !is_closing_; }
  const net::Endpoint& remote() const { return remote_; }

 protected:
  // Does a fair share of work, and returns whether there may be more.
  virtual Result<bool> Serve() = 0;
  virtual void OnFailure(const Error& /*error*/) { Close(); }
  // Once, when it stops being served.
  virtual void OnLeave() {}
  virtual std::string Farewell(std::string_view /*text*/) { return {}; }

  void Send(std::string_view bytes);
  // Closes once the other end has had what was sent. Closing with its bytes unread would reset the
  // connection, and it might never see them.
  void Finish();
  void Postpone(uint64_t time) { deadline_ = net::Now() + time; }
  std::string Name() const;

  Shared& shared() const { return shared_; }
  net::Connection& connection() { return connection_; }

 private:
  void OnReady();
  void Linger();
  void Leave();

  Shared& shared_;
  PeerKind kind_;
  net::Endpoint remote_;
  net::Connection connection_;
  EventLoop::Watch watch_;
  uint64_t arrival_time_;
  uint64_t deadline_;
  uint64_t turn_time_ = 0;
  bool is_closing_ = false;
  bool is_closed_ = false;
};

inline bool IsSender(PeerKind kind) {
  return kind == PeerKind::kControl || kind == PeerKind::kData;
}

// At a limit on connections: closes the one among `rivals` that has been a stranger longest, if it
// has had time to speak. Otherwise idle connections would keep everybody out.
bool DropStranger(Shared& shared, const std::function<bool(const Peer&)>& rivals);

std::unique_ptr<Peer> MakeSender(Shared& shared, PeerKind kind, ScopedFd fd,
                                 const net::Endpoint& remote);
std::unique_ptr<Peer> MakeViewer(Shared& shared, ScopedFd fd, const net::Endpoint& remote);
std::unique_ptr<Peer> MakeScraper(Shared& shared, ScopedFd fd, const net::Endpoint& remote);

}  // namespace weft::relay
