#include "attach/checkup.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/rseq.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <filesystem>

#include "attach/probe_spec.h"
#include "attach/program.h"
#include "base/file.h"
#include "functions/binary.h"
#include "recording/clock_map.h"

namespace weft::attach {
namespace {

using enum Finding::State;

std::string FirstLine(const std::string& text) { return text.substr(0, text.find('\n')); }
std::string Setting(const char* path) { return FirstLine(ReadFile(path).value_or("")); }

// What it prints. That is the error, too, unless it exits with 0.
Result<std::string> Run(std::vector<const char*> words) {
  const ScopedFd output(memfd_create("weft-doctor", MFD_CLOEXEC));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, output.get(), fd);
  words.push_back(nullptr);
  pid_t child = 0;
  errno =
      posix_spawn(&child, words[0], &actions, nullptr, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (errno != 0 || waitpid(child, &status, 0) != child)
    return FailErrno("cannot run {}", words[0]);
  std::string text =
      FirstLine(ReadFile(fmt::format("/proc/self/fd/{}", output.get())).value_or(""));
  if (status != 0) return Fail("{}", text);
  return text;
}

Finding CheckCompiler() {
  std::error_code ignored;
  const std::string wrapper =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / "weft-cc";
  const Result<std::string> compiled =
      Run({wrapper.c_str(), "-S", "-o", "-", "-include", "weft/trace.h", "-x", "c", "/dev/null"});
  if (!compiled) {
    return {kMissing, "compiler", compiled.error().message,
            "install weft-cc and a Clang that Weft has a plugin for, such as Debian's clang-19; "
            "--probe needs neither"};
  }
  return {kOk, "compiler",
          Run({wrapper.c_str(), "--version"}).value_or("Clang") + " loads the plugin"};
}

Finding CheckRseq() {
  if (__rseq_size != 0)
    return {kOk, "rseq", "glibc has registered it, so compiled-in probes take no lock"};
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  const bool is_turned_off = tunables != nullptr && std::strstr(tunables, "rseq=0") != nullptr;
  return {kLimited, "rseq", "it is not registered, so compiled-in probes are slower",
          is_turned_off ? "take glibc.pthread.rseq=0 out of GLIBC_TUNABLES"
                        : "use Linux 4.18 or later with CONFIG_RSEQ, outside valgrind and "
                          "qemu-user, and let seccomp allow rseq"};
}

Finding CheckClock() {
  const std::string source =
      Setting("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  if (recording::ClockMap().clock() == abi::Clock::kCycleCounter)
    return {kOk, "clock",
            fmt::format("the kernel uses {}, so probes read the cycle counter", source)};
  return {kLimited, "clock",
          fmt::format("the kernel uses {}, so each event asks it for the time, which is slower",
                      source.empty() ? "an unknown clock" : source),
          "if the cycle counter is stable, choose it in "
          "/sys/devices/system/clocksource/clocksource0/current_clocksource"};
}

Finding CheckReads() {
  char from = 1, to = 0;
  const iovec local{&to, 1}, remote{&from, 1};
  if (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == 1)
    return {kOk, "pointers", "process_vm_readv works, so probes can follow them"};
  return {kLimited, "pointers",
          fmt::format("process_vm_readv fails ({}), so compiled-in probes show little of the heap",
                      std::strerror(errno)),
          "let seccomp allow it, on a kernel with CONFIG_CROSS_MEMORY_ATTACH"};
}

Finding CheckChildren() {
  if (Setting("/proc/sys/kernel/yama/ptrace_scope") != "3")
    return {kOk, "children", "ptrace can hold a command's children until they are probed"};
  return {kLimited, "children", "Yama forbids ptrace, so --probe misses a command's children",
          "use --all-processes, or boot with kernel.yama.ptrace_scope below 3"};
}

Finding CheckDebugFiles() {
  Result<std::optional<FoundFile>> libc = FindFile({"libc"}, getpid());
  if (libc && *libc) {
    const auto binary = functions::Binary::Open(std::move((*libc)->fd), (*libc)->path, "");
    if (binary && (*binary)->dwarf() != nullptr)
      return {kOk, "debug info", "libc has it, so its functions have types"};
  }
  return {kLimited, "debug info", "libc has none, so its functions need a typed prototype",
          "install its debug package, such as Debian's libc6-dbg"};
}

Result<> LoadProgram() {
  WEFT_TRY_VALUE(program, Program::Start({}, 0, false));
  return program->FinishLoading();
}

bool CheckAttaching(std::vector<Finding>& findings) {
  utsname system{};
  uname(&system);
  const Result<KernelFeatures> features = ProbeKernel();
  if (!features && features.error().system_code == EPERM) {
    const std::string& message = features.error().message;
    findings.push_back(
        {kMissing, "privileges",
         "--probe and -k need the privilege to load BPF programs; compiled-in probes need none",
         message.substr(message.find(": ") + 2)});
    findings.push_back({kLimited, "kernel",
                        fmt::format("Linux {} cannot be tried without that", system.release),
                        "run `sudo tracectl doctor`"});
    return false;
  }
  const Result<> loaded = LoadProgram();
  if (!loaded) {
    findings.push_back({kMissing, "kernel", loaded.error().message,
                        "use Linux 5.15 or later with CONFIG_BPF_EVENTS, CONFIG_UPROBE_EVENTS and "
                        "CONFIG_DEBUG_INFO_BTF"});
    return false;
  }
  findings.push_back({kOk, "privileges", "BPF programs can be loaded"});
  findings.push_back(
      {kOk, "kernel", fmt::format("Linux {} takes Weft's BPF program", system.release)});
  findings.push_back(features->has_multi_links
                         ? Finding{kOk, "uprobes", "multi-uprobe links attach thousands at once"}
                         : Finding{kLimited, "uprobes",
                                   "each is a perf event, and takes tens of milliseconds to remove",
                                   "probe few functions at a time, or use Linux 6.10 or later and "
                                   "leave WEFT_ATTACH unset"});
  if (!features->can_sleep)
    findings.push_back({kLimited, "paging",
                        "attached probes cannot read memory that is not resident",
                        "use Linux 6.0 or later"});
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    findings.push_back({kLimited, "BTF",
                        "attached probes cannot read thread-local operands or pthread_id",
                        "mount /sys, and make /sys/kernel/btf/vmlinux readable"});
  return true;
}

}  // namespace

Checkup CheckMachine() {
  Checkup checkup{{CheckCompiler(), CheckRseq(), CheckClock(), CheckReads()}};
  checkup.can_build = checkup.findings[0].state == kOk;
  checkup.can_attach = CheckAttaching(checkup.findings);
  checkup.findings.push_back(CheckChildren());
  checkup.findings.push_back(CheckDebugFiles());
  return checkup;
}

}  // namespace weft::attach
