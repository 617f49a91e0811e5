// Answers one HTTP request with the relay's figures, in Prometheus's text format.

#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "relay/peer.h"

namespace weft::relay {
namespace {

constexpr size_t kMaxRequest = 8192;

class Exposition {
 public:
  void Begin(std::string_view name, std::string_view help) {
    name_ = name;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
  }
  // No label's value comes from the network.
  void Add(std::string_view label, std::string_view value, uint64_t number) {
    text += fmt::format("{}{{{}=\"{}\"}} {}\n", name_, label, value, number);
  }
  template <typename Number>
  void One(std::string_view name, std::string_view help, Number number) {
    Begin(name, help);
    text += fmt::format("{} {}\n", name, number);
  }

  std::string text;

 private:
  std::string_view name_;
};

void AddProcess(Exposition& out) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  out.One("process_cpu_seconds_total", "Processor time.",
          seconds(usage.ru_utime) + seconds(usage.ru_stime));
  const std::string pages = ReadFile("/proc/self/statm").value_or("0 0");
  out.One("process_resident_memory_bytes", "Resident memory.",
          std::strtoll(pages.c_str() + pages.find(' '), nullptr, 10) * sysconf(_SC_PAGESIZE));
  std::error_code error;
  out.One("process_open_fds", "Open descriptors.",
          std::distance(std::filesystem::directory_iterator("/proc/self/fd", error), {}));
}

std::string Describe(Shared& shared) {
  Exposition out;
  const SinkTotals totals = shared.sessions.Totals();
  const Counters& counters = shared.counters;
  out.One("weft_relay_events_stored_total", "Events written to files.", totals.events);
  out.One("weft_relay_events_lost_total", "Events counted lost, here or at their senders.",
          totals.lost);
  out.One("weft_relay_stored_bytes_total", "Bytes written to traces.", totals.bytes);
  out.One("weft_relay_received_bytes_total", "Bytes of messages from senders.",
          counters.received_bytes);
  out.One("weft_relay_viewer_bytes_total", "Bytes sent to viewers.", counters.viewer_bytes);
  out.One("weft_relay_sessions_begun_total", "Sessions begun.", counters.sessions);
  out.One("weft_relay_resumptions_total", "Times that a sender came back.", counters.resumptions);
  out.One("weft_relay_buffered_bytes", "Bytes received and not yet written.",
          shared.partial_bytes + shared.held_bytes);

  const auto& entries = shared.sessions.entries();
  const size_t connected = std::ranges::count_if(
      entries, [](const auto& entry) { return entry.second.data != nullptr; });
  out.Begin("weft_relay_sessions", "Sessions in memory.");
  out.Add("state", "connected", connected);
  out.Add("state", "waiting", entries.size() - connected);
  out.One("weft_relay_sessions_in_trouble", "Sessions that cannot be stored just now.",
          std::ranges::count_if(
              entries, [](const auto& entry) { return entry.second.session->is_in_trouble(); }));
  out.Begin("weft_relay_connections", "Open connections.");
  for (const auto& [name, kind] :
       {std::pair("control", PeerKind::kControl), std::pair("data", PeerKind::kData),
        std::pair("live", PeerKind::kViewer)}) {
    out.Add("port", name, std::ranges::count(shared.peers, kind, [](const auto& peer) {
              return peer.second->kind();
            }));
  }
  out.Begin("weft_relay_refusals_total", "Connections that the relay ended.");
  for (const char* reason :
       {"connections", "memory", "protocol", "session", "timeout", "tls", "token", "viewer"}) {
    const auto found = counters.refusals.find(reason);
    out.Add("reason", reason, found != counters.refusals.end() ? found->second : 0);
  }
  AddProcess(out);
  return out.text;
}

class Scraper final : public Peer {
 public:
  Scraper(Shared& shared, ScopedFd fd, const net::Endpoint& remote)
      : Peer(shared, PeerKind::kMetrics, std::move(fd), remote) {}

 private:
  Result<bool> Serve() override {
    uint8_t room[1024];
    WEFT_TRY_VALUE(count, connection().Read(room));
    request_.append(room, room + count);
    if (request_.size() > kMaxRequest) {
      Reply("431 Request Header Fields Too Large", "");
    } else if (request_.find("\r\n\r\n") == std::string::npos &&
               request_.find("\n\n") == std::string::npos) {
      return count > 0;
    } else if (request_.starts_with("GET /metrics ") || request_.starts_with("GET /metrics?")) {
      Reply("200 OK", Describe(shared()));
    } else {
      Reply("404 Not Found", "There is only GET /metrics.\n");
    }
    return false;
  }

  void Reply(std::string_view status, std::string_view body) {
    Send(
        fmt::format("HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                    "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
                    status, body.size(), body));
    Finish();
  }

  std::string request_;
};

}  // namespace

std::unique_ptr<Peer> MakeScraper(Shared& shared, ScopedFd fd, const net::Endpoint& remote) {
  return std::make_unique<Scraper>(shared, std::move(fd), remote);
}

}  // namespace weft::relay
