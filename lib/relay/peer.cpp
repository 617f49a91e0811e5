#include "relay/peer.h"

#include <poll.h>

#include "base/units.h"
#include "relay/log.h"

namespace weft::relay {
namespace {

constexpr uint64_t kLingerTime = 1'000'000'000;
constexpr uint64_t kTimeToSpeak = 1'000'000'000;

}  // namespace

Peer::Peer(Shared& shared, PeerKind kind, ScopedFd fd, const net::Endpoint& remote)
    : shared_(shared),
      kind_(kind),
      remote_(remote),
      connection_(std::move(fd)),
      watch_(shared.loop, connection_.fd(), [this] { OnReady(); }),
      arrival_time_(net::Now()),
      deadline_(arrival_time_ + shared.settings.timeout) {}

std::string Peer::Name() const {
  constexpr std::string_view kKinds[] = {"control", "data", "viewer", "metrics"};
  return fmt::format("{} ({})", remote_.Text(), kKinds[static_cast<size_t>(kind_)]);
}

void Peer::OnReady() {
  if (is_closed_) return;
  if (is_closing_) return Linger();
  Result<bool> has_more = false;
  if (const Result<> flushed = connection_.Flush(); !flushed) {
    has_more = tl::unexpected(flushed.error());
  } else if (connection_.unsent_bytes() == 0) {
    // One that does not read is not heard either, so nothing piles up for it.
    has_more = Serve();
  }
  if (is_closing_) return;
  if (!has_more) return OnFailure(has_more.error());
  if (connection_.unsent_bytes() > 0) {
    watch_.AwaitWritable();
  } else if (*has_more) {
    watch_.AwaitTurn();
  } else {
    watch_.AwaitReadable();
  }
}

void Peer::Send(std::string_view bytes) {
  // A failure shows again on its next turn.
  if (!connection_.Queue(bytes) || !connection_.Flush() || connection_.unsent_bytes() > 0)
    watch_.AwaitWritable();
}

void Peer::Tick(uint64_t now) {
  if (now < deadline_ || is_closed_) return;
  if (is_closing_) return Close();
  // It may be the relay that was held up. That excuse is good once.
  pollfd waiting{connection_.fd(), POLLIN, 0};
  if (turn_time_ != deadline_ && poll(&waiting, 1, 0) == 1) {
    turn_time_ = deadline_ = now + kLingerTime;
    return;
  }
  Refuse("timeout", fmt::format("it has not gone on for {} (--timeout)",
                                FormatDuration(shared_.settings.timeout)));
}

void Peer::Refuse(std::string_view reason, std::string_view text) {
  if (is_closing_) return;
  ++shared_.counters.refusals[std::string(reason)];
  LogRefusal(Name(), std::string(text));
  if (const std::string farewell = Farewell(text); !farewell.empty()) Send(farewell);
  Finish();
}

void Peer::Leave() {
  if (!std::exchange(is_closing_, true)) OnLeave();
}

void Peer::Finish() {
  Leave();
  Postpone(kLingerTime);
  watch_.AwaitTurn();
}

void Peer::Linger() {
  if (!connection_.Flush()) return Close();
  if (connection_.unsent_bytes() > 0) return watch_.AwaitWritable();
  shutdown(connection_.fd(), SHUT_WR);
  const ssize_t count = recv(connection_.fd(), shared_.scratch.data(), shared_.scratch.size(), 0);
  if (count == 0 || (count < 0 && errno != EAGAIN)) return Close();
  watch_.AwaitReadable();
}

void Peer::Close() {
  if (std::exchange(is_closed_, true)) return;
  Leave();
  shared_.loop.Post([&shared = shared_, this] { shared.peers.erase(this); });
}

bool DropStranger(Shared& shared, const std::function<bool(const Peer&)>& rivals) {
  Peer* oldest = nullptr;
  for (const auto& [peer, owner] : shared.peers) {
    if (peer->is_open() && peer->is_stranger() && rivals(*peer) &&
        (oldest == nullptr || peer->arrival_time() < oldest->arrival_time())) {
      oldest = peer;
    }
  }
  if (oldest == nullptr || net::Now() < oldest->arrival_time() + kTimeToSpeak) return false;
  oldest->Refuse("connections", "it has not said who it is, and another needs its place");
  oldest->Close();
  return true;
}

}  // namespace weft::relay
