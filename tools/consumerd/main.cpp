#include <fcntl.h>
#include <getopt.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstdio>

#include "abi/daemon_paths.h"
#include "base/file.h"
#include "base/terminal_text.h"
#include "consumerd/daemon.h"
#include "consumerd/presence.h"
#include "control/paths.h"

namespace weft::consumerd {
namespace {

constexpr char kHelp[] =
    R"(Holds a user's tracing sessions and triggers. `tracectl create` starts it if needed.
Usage: weft-consumerd [OPTIONS]

Options:
  -h,--help                   Print this help message and exit
  -V,--version                Print the version and exit
  -d,--daemonize              Go into the background once ready, and log to daemon.log
  -b,--background             The same
  -l,--load PATH              Load the sessions saved in this file or folder (sessions/auto)
  -p,--pidfile FILE           Write the process id here too

SIGTERM or SIGINT finishes all traces and stops it. WEFT_HOME chooses its folder.
)";

struct Arguments {
  bool daemonize = false;
  std::string load;
  std::string pidfile;
};

Result<> Serve(const Arguments& arguments) {
  // It leaves the current folder, and its commands must not report to whoever started it.
  if (const std::string home = control::Home(); !home.empty())
    setenv(abi::kHomeVariable, home.c_str(), 1);
  unsetenv(abi::kRecorderVariable);
  const std::string manager = TakeManagerAddress();
  umask(umask(0) | 0007);  // Traces hold programs' arguments.
  // Three descriptors for each traced process.
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 1 << 18));
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  WEFT_TRY_VALUE(parent, arguments.daemonize ? StartDetaching() : ScopedFd());
  WEFT_TRY_VALUE(signals, recording::SignalWatch::Start());
  Daemon daemon(std::move(signals));
  WEFT_TRY(daemon.Start());
  if (!arguments.pidfile.empty()) {
    WEFT_TRY_VALUE(file, OpenFile(arguments.pidfile, O_WRONLY | O_CREAT | O_TRUNC));
    WEFT_TRY(WriteAll(file.get(), fmt::format("{}\n", getpid()), arguments.pidfile));
  }
  const std::string automatic = control::SavedSessionsFolder() + "/auto";
  if (!arguments.load.empty()) {
    WEFT_TRY(daemon.Load(arguments.load));
  } else if (access(automatic.c_str(), F_OK) == 0) {
    if (const Result<> loaded = daemon.Load(automatic); !loaded) Log(loaded.error().message);
  }
  if (arguments.daemonize) FinishDetaching(std::move(parent), daemon.folder());
  Log(fmt::format("weft-consumerd {} is ready in {}", WEFT_VERSION, daemon.folder()));
  // One that tracectl has started is no service, though tracectl may run in one.
  if (!manager.empty() && !arguments.daemonize) {
    if (const Result<> told = TellManagerOfReadiness(manager); !told) Log(told.error().message);
  }
  daemon.Run();
  return {};
}

int Main(int argc, char** argv) {
  static constexpr option kOptions[] = {{"help", no_argument, nullptr, 'h'},
                                        {"version", no_argument, nullptr, 'V'},
                                        {"daemonize", no_argument, nullptr, 'd'},
                                        {"background", no_argument, nullptr, 'b'},
                                        {"load", required_argument, nullptr, 'l'},
                                        {"pidfile", required_argument, nullptr, 'p'},
                                        {"no-kernel", no_argument, nullptr, 'q'},
                                        {"quiet", no_argument, nullptr, 'q'},
                                        {}};
  Arguments arguments;
  for (int letter = 0; (letter = getopt_long(argc, argv, "hVdbql:p:", kOptions, nullptr)) != -1;) {
    if (letter == 'h') return std::fputs(kHelp, stdout) < 0 ? 1 : 0;
    if (letter == 'V') return std::puts("weft-consumerd (Weft) " WEFT_VERSION) < 0 ? 1 : 0;
    if (letter == '?') return 1;
    if (letter == 'd' || letter == 'b') arguments.daemonize = true;
    if (letter == 'l') arguments.load = optarg;
    if (letter == 'p') arguments.pidfile = optarg;
  }
  const Result<> served =
      optind == argc ? Serve(arguments) : Fail("it takes no argument '{}'", argv[optind]);
  if (!served)
    std::fprintf(stderr, "weft-consumerd: %s\n", Printable(served.error().message).c_str());
  return served ? 0 : 1;
}

}  // namespace
}  // namespace weft::consumerd

int main(int argc, char** argv) {
  try {
    return weft::consumerd::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-consumerd: %s\n", error.what());
    return 1;
  }
}
