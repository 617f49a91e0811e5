#include "relay/server.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>

#include "base/file.h"
#include "relay/log.h"
#include "relay/peer.h"

namespace weft::relay {
namespace {

using namespace std::chrono_literals;

// For ports, viewers, and the files of the session whose turn it is.
constexpr uint64_t kSpareDescriptors = 160;
// Connections that are only being told that there is no room.
constexpr uint64_t kMaxRefusing = 32;
constexpr uint64_t kMaxScrapers = 8;
constexpr int kAcceptsAtOnce = 64;
constexpr int kLogFlags = O_WRONLY | O_CREAT | O_APPEND;

class Server {
 public:
  explicit Server(Settings settings) : shared_(std::move(settings)), settings_(shared_.settings) {}
  ~Server() { shared_.peers.clear(); }

  Result<> Start() {
    WEFT_TRY(LoadSecrets());
    WEFT_TRY(SetLimits());
    std::string ports;
    WEFT_TRY(Listen(PeerKind::kControl, "control", settings_.control, ports));
    WEFT_TRY(Listen(PeerKind::kData, "data", settings_.data, ports));
    if (settings_.live) WEFT_TRY(Listen(PeerKind::kViewer, "live", *settings_.live, ports));
    if (settings_.metrics)
      WEFT_TRY(Listen(PeerKind::kMetrics, "metrics", *settings_.metrics, ports));
    WEFT_TRY(TakeFolder());
    shared_.sessions.Tidy();
    shared_.loop.Every(100ms, [this] { Tick(); });
    shared_.loop.Every(24h, [this] { shared_.sessions.Tidy(); });
    shared_.loop.OnSignals({SIGTERM, SIGINT, SIGHUP}, [this](int number) { OnSignal(number); });
    const std::string banner = fmt::format("listening{}; storing in {}", ports, settings_.output);
    if (!settings_.log_file.empty()) WEFT_TRY(OpenFile(settings_.log_file, kLogFlags));
    if (!settings_.pid_file.empty()) {
      WEFT_TRY_VALUE(file, OpenFile(settings_.pid_file, O_WRONLY | O_CREAT | O_TRUNC));
      WEFT_TRY(WriteAll(file.get(), fmt::format("{}\n", getpid()), settings_.pid_file));
    }
    Log(banner);
    if (settings_.log_file.empty()) return {};
    WEFT_TRY(OpenLog());
    Log(banner);
    return {};
  }

  void Run() {
    shared_.loop.Run();
    for (const auto& [pointer, peer] : shared_.peers) peer->Close();
    auto& entries = shared_.sessions.entries();
    const size_t count = entries.size();
    while (!entries.empty()) shared_.sessions.Remove(entries.begin()->second, /*forget=*/false);
    Log(fmt::format("stopped; sessions that can be resumed: {}", count));
    if (ReadFile(settings_.pid_file, 100) == fmt::format("{}\n", getpid()))
      unlink(settings_.pid_file.c_str());
  }

 private:
  struct Listener {
    PeerKind kind;
    ScopedFd fd;
    std::unique_ptr<EventLoop::Watch> watch;
  };

  Result<> OpenLog() const {
    if (settings_.log_file.empty()) return {};
    WEFT_TRY_VALUE(file, OpenFile(settings_.log_file, kLogFlags));
    dup2(file.get(), STDERR_FILENO);
    return {};
  }

  Result<> LoadSecrets() {
    net::TlsContext tls;
    if (!settings_.tls.cert.empty()) {
      WEFT_TRY_VALUE(context, net::ServerTls(settings_.tls));
      tls = std::move(context);
    } else if (!settings_.tls.key.empty() || !settings_.tls.ca.empty()) {
      return Fail("--tls-key and --tls-ca need --tls-cert");
    }
    if (!settings_.token_file.empty()) {
      WEFT_TRY_VALUE(tokens, net::ReadTokens(settings_.token_file));
      shared_.token_digests.clear();
      for (const std::string& token : tokens) shared_.token_digests.insert(net::Digest(token));
    }
    shared_.tls = std::move(tls);
    return {};
  }

  // A session has two connections, and a descriptor for each trace.
  Result<> SetLimits() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, 1 << 20);
    setrlimit(RLIMIT_NOFILE, &limit);
    const uint64_t spare =
        std::min<uint64_t>(kSpareDescriptors + settings_.max_viewers, limit.rlim_cur / 2);
    const uint64_t most = (limit.rlim_cur - spare) / 3 * 2;
    if (settings_.max_connections > most) {
      return Fail(
          "a limit of {} descriptors allows at most {} connections; raise it, or lower "
          "--max-connections",
          limit.rlim_cur, most);
    }
    if (settings_.max_connections == 0) settings_.max_connections = std::min<uint64_t>(most, 8192);
    return {};
  }

  Result<> TakeFolder() {
    std::error_code error;
    std::filesystem::create_directories(settings_.output, error);
    if (!error) settings_.output = std::filesystem::canonical(settings_.output, error);
    if (error)
      return Fail("cannot use the output folder {}: {}", settings_.output, error.message());
    const std::string state = settings_.output + "/.state";
    if (mkdir(state.c_str(), 0700) != 0 && errno != EEXIST)
      return FailErrno("cannot write in {}", settings_.output);
    WEFT_TRY_VALUE(lock, OpenFile(state + "/lock", O_WRONLY | O_CREAT, 0600));
    if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      return Fail("another weft-relayd stores in {}; choose another folder with -o",
                  settings_.output);
    }
    lock_ = std::move(lock);
    return {};
  }

  Result<> CheckExposure(PeerKind kind, std::string_view name, const net::Address& address) const {
    if (address.IsLoopback() || settings_.insecure || kind == PeerKind::kMetrics) return {};
    const std::string where = address.ToEndpoint().Text();
    if (kind == PeerKind::kViewer) {
      return Fail(
          "anybody who reaches the live port {} could read every live session; keep it on "
          "loopback and forward it with ssh, or give --insecure",
          where);
    }
    if (shared_.tls && (!settings_.tls.ca.empty() || !settings_.token_file.empty())) return {};
    return Fail(
        "the {} port {} is beyond loopback, and so needs TLS (--tls-cert, --tls-key) with "
        "--token-file or client certificates (--tls-ca); or give --insecure",
        name, where);
  }

  Result<> Listen(PeerKind kind, std::string_view name, const net::Endpoint& endpoint,
                  std::string& ports) {
    WEFT_TRY_VALUE(addresses, net::Resolve(endpoint));
    // As a machine's own name often does, in /etc/hosts.
    if (kind == PeerKind::kControl && endpoint.host != "localhost" &&
        endpoint.host != addresses[0].ToEndpoint().host &&
        std::ranges::all_of(addresses, &net::Address::IsLoopback)) {
      Log(
          fmt::format("{} is a loopback address here, so other machines cannot connect; for them, "
                      "give --listen an address, or 0.0.0.0",
                      endpoint.host));
    }
    std::optional<Error> unavailable;
    uint16_t port = endpoint.port;
    const size_t before = listeners_.size();
    for (net::Address& address : addresses) {
      WEFT_TRY(CheckExposure(kind, name, address));
      // Its place is the same in both families.
      reinterpret_cast<sockaddr_in*>(address.get())->sin_port = htons(port);
      ScopedFd fd(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      const int on = 1;
      if (!fd || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
          bind(fd.get(), address.get(), address.size) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
        const int code = errno;
        unavailable = Error{fmt::format("cannot listen on the {} port {}: {}", name,
                                        address.ToEndpoint().Text(), std::strerror(code))};
        if (code == EADDRNOTAVAIL || code == EAFNOSUPPORT || (endpoint.port == 0 && port != 0))
          continue;
        return tl::unexpected(*unavailable);
      }
      getsockname(fd.get(), address.get(), &address.size);
      port = address.ToEndpoint().port;
      Listener& listener = listeners_.emplace_back(Listener{kind, std::move(fd)});
      listener.watch = std::make_unique<EventLoop::Watch>(shared_.loop, listener.fd.get(),
                                                          [this, &listener] { Accept(listener); });
      listener.watch->AwaitReadable();
    }
    if (listeners_.size() == before) return tl::unexpected(*unavailable);
    ports += fmt::format("{} {} {}", ports.empty() ? " on" : ",", name,
                         net::Endpoint{endpoint.host, port}.Text());
    return {};
  }

  void Accept(Listener& listener) {
    for (int i = 0; i < kAcceptsAtOnce; ++i) {
      net::Address remote;
      ScopedFd fd(
          accept4(listener.fd.get(), remote.get(), &remote.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (fd) {
        Admit(listener.kind, std::move(fd), remote.ToEndpoint());
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
        return LogRefusal("a connection", std::strerror(errno));  // Until a tick.
      } else {
        break;
      }
    }
    listener.watch->AwaitReadable();
  }

  // Senders that pass here may still be told that there is no room, once they can be spoken to.
  Result<> MakeRoom(PeerKind kind, const std::string& host) {
    const auto is_full = [this](uint64_t most, const std::function<bool(const Peer&)>& rivals) {
      const uint64_t count = std::ranges::count_if(shared_.peers, [&](const auto& peer) {
        return !peer.second->is_closed() && rivals(*peer.second);
      });
      return count >= most && !DropStranger(shared_, rivals);
    };
    if (!IsSender(kind)) {
      const bool is_viewer = kind == PeerKind::kViewer;
      if (!is_full(is_viewer ? settings_.max_viewers : kMaxScrapers,
                   [kind](const Peer& peer) { return peer.kind() == kind; })) {
        return {};
      }
      return Fail("there are too many {}", is_viewer ? "viewers (--max-viewers)" : "scrapers");
    }
    if (is_full(settings_.max_sender_connections + kMaxRefusing, [&](const Peer& peer) {
          return IsSender(peer.kind()) && peer.remote().host == host;
        })) {
      return Fail("it has too many connections (--max-sender-connections)");
    }
    if (is_full(settings_.max_connections + kMaxRefusing,
                [](const Peer& peer) { return IsSender(peer.kind()); })) {
      return Fail("there are too many connections (--max-connections)");
    }
    return {};
  }

  void Admit(PeerKind kind, ScopedFd fd, const net::Endpoint& remote) {
    if (const Result<> room = MakeRoom(kind, remote.host); !room) {
      ++shared_.counters.refusals["connections"];
      return LogRefusal(remote.Text(), room.error().message);
    }
    std::unique_ptr<Peer> peer = IsSender(kind) ? MakeSender(shared_, kind, std::move(fd), remote)
                                 : kind == PeerKind::kViewer
                                     ? MakeViewer(shared_, std::move(fd), remote)
                                     : MakeScraper(shared_, std::move(fd), remote);
    peer->Start();
    Peer* const key = peer.get();
    shared_.peers.emplace(key, std::move(peer));
  }

  void Tick() {
    const uint64_t now = net::Now();
    for (const auto& [pointer, peer] : shared_.peers) peer->Tick(now);
    for (Listener& listener : listeners_) listener.watch->AwaitReadable();
    auto& entries = shared_.sessions.entries();
    for (auto next = entries.begin(); next != entries.end();) {
      SessionEntry& entry = (next++)->second;
      // Each holds descriptors, which those who are here need more.
      const bool is_crowded = entries.size() > settings_.max_connections / 2;
      if (entry.control != nullptr || (now < entry.left_time + settings_.linger && !is_crowded))
        continue;
      if (!entry.session->record().is_closed)
        Log(entry.session->record().folder + ": its sender has not come back; it still can");
      shared_.sessions.Remove(entry, /*forget=*/false);
    }
  }

  void OnSignal(int number) {
    if (number != SIGHUP) return shared_.loop.Stop();
    if (const Result<> opened = OpenLog(); !opened) Log(opened.error().message);
    const Result<> loaded = LoadSecrets();
    Log(loaded ? "read the certificates and tokens again"
               : loaded.error().message + "; the earlier ones stay in use");
  }

  Shared shared_;
  Settings& settings_;
  std::list<Listener> listeners_;
  ScopedFd lock_;
};

}  // namespace

Result<> RunRelay(Settings settings, const std::function<Result<>()>& on_ready) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  Server server(std::move(settings));
  WEFT_TRY(server.Start());
  WEFT_TRY(on_ready());
  server.Run();
  return {};
}

}  // namespace weft::relay
