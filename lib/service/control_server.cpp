#include "service/control_server.h"

#include <sys/epoll.h>

#include <algorithm>

#include "abi/daemon_paths.h"

namespace weft::service {
namespace {

using recording::MonotonicNow;

constexpr size_t kMaxClients = 256;
// Watchers stay for as long as they like, and must leave room for commands.
constexpr size_t kMaxWatchers = 192;
constexpr size_t kMaxUnsentNotifications = size_t{1} << 20;
constexpr uint64_t kSilenceTime = 30'000'000'000;

Answer Refusal(std::string why) { return {{control::Status::kError, std::move(why)}}; }

}  // namespace

Result<> ControlServer::Listen(Handle handle) {
  handle_ = std::move(handle);
  WEFT_TRY_VALUE(listener,
                 discovery::Listener::Open(poller_, folder_, abi::kControlSocketName, SOCK_STREAM,
                                           0600, std::bind_front(&ControlServer::Accept, this)));
  listener_ = std::move(listener);
  return {};
}

void ControlServer::Accept(ScopedFd socket, const ucred& peer) {
  const auto refuse = [&socket](const std::string& why) {
    const std::string line = control::EncodeReply(Refusal(why).reply) + "\n";
    send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL);
  };
  if (peer.uid != geteuid() && peer.uid != 0)
    return refuse(
        fmt::format("this daemon is user {}'s; set WEFT_HOME to a folder of your own", geteuid()));
  if (clients_.size() >= kMaxClients) {
    const auto silent = std::ranges::find_if(
        clients_, [](const Client& client) { return !client.is_watcher && !client.answer; });
    if (silent == clients_.end())
      return refuse(fmt::format("the daemon has {} clients already", kMaxClients));
    clients_.erase(silent);
  }
  Client& client = clients_.emplace_back(Client{std::move(socket), MonotonicNow()});
  client.watch = poller_.Add(client.socket.get(), [this, &client] { Receive(client); });
}

// A client sends one request. Whatever else it sends is ignored.
void ControlServer::Receive(Client& client) {
  char buffer[65536];
  const ssize_t count = recv(client.socket.get(), buffer, sizeof buffer, 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) {
    client.watch = {};
    // One that has only shut its own half still gets its reply.
    client.is_done = client.is_done || !client.answer || client.is_watcher;
    return;
  }
  if (client.answer || client.is_watcher || client.is_done) return;
  const std::string_view more(buffer, count);
  const size_t end = more.find('\n');
  client.received += more.substr(0, end);
  if (client.received.size() >= control::kMaxRequestSize) {
    client.answer =
        Refusal(fmt::format("the request is over the limit of {} bytes", control::kMaxRequestSize));
  } else if (end != std::string_view::npos) {
    Serve(client);
  }
  if (client.answer || client.is_watcher) client.received = std::string();
}

void ControlServer::Serve(Client& client) {
  const Result<control::Request> request = control::DecodeRequest(client.received);
  if (!request || !std::holds_alternative<control::Watch>(request->order)) {
    client.answer = request ? handle_(*request) : Refusal(request.error().message);
  } else if (watcher_count_ >= kMaxWatchers) {
    client.answer = Refusal(fmt::format("the daemon has {} watchers already", kMaxWatchers));
  } else {
    client.is_watcher = true;
    ++watcher_count_;
    client.unsent = control::EncodeReply({}) + "\n";
  }
}

void ControlServer::Send(const std::string& line) {
  for (Client& client : clients_) {
    if (!client.is_watcher) continue;
    if (client.dropped != 0 || client.unsent.size() > kMaxUnsentNotifications) {
      ++client.dropped;
    } else {
      client.unsent.append(line).append("\n");
    }
  }
}

bool ControlServer::Advance(Client& client, uint64_t now) {
  if (client.answer &&
      (!client.answer->is_ready || client.answer->is_ready(client.answer->reply))) {
    client.unsent = control::EncodeReply(client.answer->reply) + "\n";
    client.answer.reset();
    client.is_done = true;
    client.active_time = now;
  }
  if (client.dropped != 0 && client.unsent.size() < kMaxUnsentNotifications / 2) {
    client.unsent += sessions::Notification("notifications-dropped", now)
                         .Add("count", std::exchange(client.dropped, 0))
                         .Json() +
                     "\n";
  }
  if (!client.unsent.empty()) {
    const ssize_t count =
        send(client.socket.get(), client.unsent.data(), client.unsent.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return false;
    if (count > 0) client.active_time = now;
    client.unsent.erase(0, std::max<ssize_t>(count, 0));
    client.watch.SetEvents(client.unsent.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT);
  }
  if (client.is_done && client.unsent.empty()) return false;
  return (client.is_watcher && !client.is_done) || client.answer ||
         now < client.active_time + kSilenceTime;
}

void ControlServer::Tick(uint64_t now) {
  clients_.remove_if([&](Client& client) {
    if (Advance(client, now)) return false;
    if (std::exchange(client.is_watcher, false)) --watcher_count_;
    return true;
  });
}

bool ControlServer::HasWaitingClients() const {
  return std::ranges::any_of(clients_,
                             [](const Client& client) { return client.answer.has_value(); });
}

}  // namespace weft::service
