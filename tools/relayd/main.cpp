#include <fcntl.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cstdio>
#include <filesystem>

#include <CLI/CLI.hpp>

#include "base/file.h"
#include "base/terminal_text.h"
#include "base/units.h"
#include "relay/server.h"

namespace weft::relay {
namespace {

constexpr uint16_t kMetricsPort = 7344;

struct Arguments {
  Settings settings;
  std::string listen = "localhost";
  std::string control = std::to_string(wire::kControlPort);
  std::string data = std::to_string(wire::kDataPort);
  std::string live = std::to_string(wire::viewer::kPort);
  std::string metrics;
  bool has_no_live = false;
  bool daemonizes = false;
};

using Parse = Result<uint64_t> (*)(std::string_view);

void AddQuantity(CLI::App& app, const std::string& name, Parse parse, uint64_t least, uint64_t most,
                 uint64_t& out, const std::string& help) {
  const auto format = parse == ParseSize ? FormatSize : FormatDuration;
  app.add_option_function<std::string>(
         name,
         [=, &out](const std::string& text) {
           const Result<uint64_t> value = parse(text);
           if (!value) throw CLI::ValidationError(name, value.error().message);
           if (*value < least || *value > most) {
             throw CLI::ValidationError(
                 name, fmt::format("it must be from {} to {}", format(least), format(most)));
           }
           out = *value;
         },
         help)
      ->type_name(parse == ParseSize ? "SIZE" : "TIME");
}

void AddOptions(CLI::App& app, Arguments& arguments) {
  constexpr uint64_t kDay = 86'400'000'000'000;
  Settings& settings = arguments.settings;
  const auto text = [&](const char* names, const char* type, std::string& out, const char* help) {
    // An unset variable in a script must not turn a check off.
    const auto check = [](const std::string& value) -> std::string {
      return value.empty() ? "it cannot be empty" : "";
    };
    app.add_option(names, out, help)->type_name(type)->check(check);
  };
  const auto count = [&](const char* name, uint64_t& out, const char* help) {
    app.add_option(name, out, help)->check(CLI::Range(1, 1 << 20).description(""))->type_name("N");
  };
  text("-o,--output", "DIR", settings.output, "Where to store, under HOST/SESSION (~/weft-traces)");
  text("--listen", "HOST", arguments.listen,
       "The address of the control and data ports (localhost)");
  text("-C,--control-port", "URL", arguments.control, "tcp://HOST:PORT, or a port alone (7342)");
  text("-D,--data-port", "URL", arguments.data, "The same (7343)");
  text("-L,--live-port", "URL", arguments.live, "The same, for viewers (tcp://localhost:5344)");
  app.add_flag("--no-live", arguments.has_no_live, "Open no port for viewers");
  text("--metrics", "URL", arguments.metrics,
       "Serve Prometheus's /metrics at HOST:PORT, or a port of localhost");
  text("--tls-cert", "FILE", settings.tls.cert,
       "Require TLS 1.3 of senders, and show this certificate");
  text("--tls-key", "FILE", settings.tls.key, "Its key");
  text("--tls-ca", "FILE", settings.tls.ca,
       "Require a client certificate from one of these authorities");
  text("--token-file", "FILE", settings.token_file, "Require one of these tokens, one a line");
  app.add_flag("--insecure", settings.insecure,
               "Listen beyond loopback without TLS or authentication");
  app.add_flag("-x{false},--disallow-clear{false}", settings.allows_clear,
               "Do not let senders clear their sessions");
  app.add_flag("-s,--group-output-by-session,!-p,!--group-output-by-host",
               settings.groups_by_session,
               "Store under SESSION/HOST; or HOST/SESSION, the default");
  AddQuantity(app, "--timeout", ParseDuration, 100'000'000, kDay, settings.timeout,
              "Drop a connection that is silent so long (20s)");
  AddQuantity(app, "--linger", ParseDuration, 0, kDay, settings.linger,
              "How long viewers wait for a lost sender (1m)");
  AddQuantity(app, "--max-message-size", ParseSize, 512 << 10, 64 << 20, settings.max_message,
              "(2M)");
  count("--max-connections", settings.max_connections,
        "Of all senders; a session has two (what descriptors allow, up to 8192)");
  count("--max-sender-connections", settings.max_sender_connections, "From one address (1024)");
  count("--max-sender-streams", settings.max_sender_streams, "In one session (1024)");
  AddQuantity(app, "--max-sender-disk", ParseSize, 0, uint64_t{1} << 60, settings.max_sender_disk,
              "For one host (no limit)");
  count("--max-viewers", settings.max_viewers, "(32)");
  AddQuantity(app, "--live-backlog", ParseSize, 0, uint64_t{1} << 60, settings.live_backlog,
              "A new viewer starts at the current chunk's start, unless that holds more (256M)");
  app.add_flag("-d,--daemonize,-b,--background", arguments.daemonizes,
               "Return once the ports are open, and go on in the background");
  text("--log-file", "FILE", settings.log_file,
       "Log here (standard error; with --daemonize, DIR/.log)");
  text("-P,--pid-file", "FILE", settings.pid_file, "Write the process id here");
}

Result<> Complete(Arguments& arguments) {
  Settings& settings = arguments.settings;
  std::string_view host = arguments.listen;
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (std::ranges::count(host, ':') == 1)
    return Fail("--listen takes a host alone; give the ports with -C and -D");
  WEFT_TRY_VALUE(control,
                 net::ParseEndpoint(arguments.control, {std::string(host), wire::kControlPort}));
  WEFT_TRY_VALUE(data, net::ParseEndpoint(arguments.data, {std::string(host), wire::kDataPort}));
  WEFT_TRY_VALUE(live, net::ParseEndpoint(arguments.live, *settings.live));
  settings.control = control;
  settings.data = data;
  settings.live = arguments.has_no_live ? std::nullopt : std::optional(live);
  if (!arguments.metrics.empty()) {
    WEFT_TRY_VALUE(metrics, net::ParseEndpoint(arguments.metrics, {"localhost", kMetricsPort}));
    settings.metrics = metrics;
  }
  if (settings.output.empty()) {
    const char* home = std::getenv("WEFT_HOME");
    if (home == nullptr || *home == '\0') home = std::getenv("HOME");
    if (home == nullptr) return Fail("there is no home folder; give -o DIR");
    settings.output = fmt::format("{}/weft-traces", home);
  }
  for (std::string* path :
       {&settings.output, &settings.tls.ca, &settings.tls.cert, &settings.tls.key,
        &settings.token_file, &settings.log_file, &settings.pid_file}) {
    if (!path->empty()) *path = std::filesystem::absolute(*path);
  }
  if (arguments.daemonizes && settings.log_file.empty())
    settings.log_file = settings.output + "/.log";
  return {};
}

void NotifySystemd() {
  const char* path = std::getenv("NOTIFY_SOCKET");
  sockaddr_un address{AF_UNIX};
  if (path == nullptr || std::strlen(path) >= sizeof address.sun_path) return;
  std::memcpy(address.sun_path, path, std::strlen(path) + 1);
  if (*path == '@') address.sun_path[0] = '\0';
  const ScopedFd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(fd.get(), "READY=1", 7, MSG_NOSIGNAL | MSG_DONTWAIT, reinterpret_cast<sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + std::strlen(path));
}

// Returns in the child, with the pipe on which the parent waits to hear that it is ready.
Result<ScopedFd> Daemonize() {
  int ends[2];
  const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) return FailErrno("cannot go into the background");
  close(ends[child == 0 ? 0 : 1]);
  if (char byte = 0; child > 0) _exit(read(ends[0], &byte, 1) == 1 ? 0 : 1);
  setsid();
  return ScopedFd(ends[1]);
}

Result<> Run(Arguments& arguments) {
  WEFT_TRY(Complete(arguments));
  WEFT_TRY_VALUE(parent, arguments.daemonizes ? Daemonize() : Result<ScopedFd>());
  return RunRelay(arguments.settings, [&]() -> Result<> {
    NotifySystemd();
    if (!parent) return {};
    WEFT_TRY_VALUE(nothing, OpenFile("/dev/null", O_RDWR));
    dup2(nothing.get(), STDIN_FILENO);
    dup2(nothing.get(), STDOUT_FILENO);
    if (chdir("/") != 0) return FailErrno("cannot leave the working folder");
    return WriteAll(std::exchange(parent, {}).get(), "r", "to the parent");
  });
}

Result<int> Main(int argc, char** argv) {
  CLI::App app("Stores the sessions that targets send, and serves them to live viewers.",
               "weft-relayd");
  app.set_version_flag("-V,--version", "weft-relayd (Weft) " WEFT_VERSION);
  Arguments arguments;
  AddOptions(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return Fail("{} (see weft-relayd --help)", error.what());
  }
  WEFT_TRY(Run(arguments));
  return 0;
}

}  // namespace
}  // namespace weft::relay

int main(int argc, char** argv) {
  try {
    const weft::Result<int> status = weft::relay::Main(argc, argv);
    if (!status)
      std::fprintf(stderr, "weft-relayd: %s\n", weft::Printable(status.error().message).c_str());
    return status.value_or(1);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-relayd: %s\n", error.what());
    return 1;
  }
}
