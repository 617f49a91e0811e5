#include "consumer/board.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/format.h>

#include "base/file.h"

namespace weft::stm {
namespace {

namespace fs = std::filesystem;
using abi::stm::Transport;

constexpr char kCoreSightDevices[] = "/sys/bus/coresight/devices";

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::vector<std::string> List(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string LinkedName(const std::string& path) {
  std::error_code error;
  return fs::read_symlink(path, error).filename();
}

Device DescribeDevice(const std::string& name) {
  const std::string root = BoardRoot();
  Device device{name, fmt::format("{}/dev/{}", root, name),
                fmt::format("{}/sys/class/stm/{}", root, name)};
  // The ports of unknown hardware may have any layout, so its driver does the storing.
  if (const std::string source = fmt::format("{}{}/{}", root, kCoreSightDevices, name);
      Exists(source + "/enable_source")) {
    device.source_folder = source;
    device.transport = Transport::kCoreSight;
  } else if (LinkedName(device.class_folder + "/device/driver") == "sth") {
    device.transport = Transport::kTraceHub;
  }
  return device;
}

// Older kernels named sinks by address, as in 20070000.etr.
SinkKind KindOf(const Sink& sink) {
  const auto has = [&sink](const char* part) { return sink.name.find(part) != std::string::npos; };
  if (!Exists(sink.path)) return SinkKind::kNone;
  if (has("etr")) return SinkKind::kEtr;
  if (has("etf")) return SinkKind::kEtf;
  return has("tmc") || Exists(sink.folder + "/mgmt/rsz") ? SinkKind::kEtb : SinkKind::kEtb10;
}

// With `name` itself. Kernels before 5.8 show no connections.
void AddDownstream(const std::string& name, std::set<std::string>& reached) {
  if (name.empty() || !reached.insert(name).second) return;
  const std::string folder =
      fmt::format("{}{}/{}/connections", BoardRoot(), kCoreSightDevices, name);
  for (const std::string& link : List(folder)) {
    if (link.starts_with("out:"))
      AddDownstream(LinkedName(fmt::format("{}/{}", folder, link)), reached);
  }
}

}  // namespace

std::string BoardRoot() {
  const char* root = secure_getenv("WEFT_STM_ROOT");
  std::error_code error;
  return root == nullptr || root[0] == '\0' ? "" : fs::absolute(root, error);
}

std::string ReadAttribute(const std::string& path) {
  std::string text = ReadFile(path, 1 << 16).value_or("");
  text.erase(text.find_last_not_of(" \r\n") + 1);
  return text;
}

uint64_t ReadNumber(const std::string& path) {
  return std::strtoull(ReadAttribute(path).c_str(), nullptr, 0);
}

Result<> WriteAttribute(const std::string& path, const std::string& value) {
  const ScopedFd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  const std::string line = value + "\n";
  if (!fd || write(fd.get(), line.data(), line.size()) != static_cast<ssize_t>(line.size()))
    return FailErrno("cannot write {} to {}", value, path);
  return {};
}

Result<Device> FindDevice(const std::string& name) {
  const std::vector<std::string> names = List(BoardRoot() + "/sys/class/stm");
  if (names.empty()) {
    return Fail(
        "there is no STM in {}/sys/class/stm; on a board that has one, run `modprobe "
        "coresight-stm`; without one, try the software model with --model",
        BoardRoot());
  }
  if (!name.empty()) {
    if (std::ranges::find(names, name) != names.end()) return DescribeDevice(name);
    return Fail("there is no STM called '{}'; this machine has {}", name, fmt::join(names, ", "));
  }
  for (const std::string& one : names) {
    if (Device device = DescribeDevice(one); device.transport != Transport::kWrite) return device;
  }
  return DescribeDevice(names[0]);
}

Result<> CheckAccess(const Device& device) {
  if (faccessat(AT_FDCWD, device.path.c_str(), R_OK | W_OK, AT_EACCESS) == 0) return {};
  if (errno == ENOENT) {
    return Fail("{} is missing, though the kernel has that STM; in a container, pass the device in",
                device.path);
  }
  return Fail("cannot use {}: {}; run as root, or have a udev rule give it to your group",
              device.path, std::strerror(errno));
}

Result<Sink> FindSink(const Device& device, const std::string& name) {
  std::set<std::string> reached;
  AddDownstream(device.name, reached);
  std::vector<Sink> sinks;
  std::vector<std::string> names;
  for (const std::string& one : List(BoardRoot() + kCoreSightDevices)) {
    Sink sink{one, fmt::format("{}/dev/{}", BoardRoot(), one),
              fmt::format("{}{}/{}", BoardRoot(), kCoreSightDevices, one)};
    if (!Exists(sink.folder + "/enable_sink") || (reached.size() > 1 && !reached.contains(one)))
      continue;
    sink.kind = KindOf(sink);
    sink.is_enabled = ReadNumber(sink.folder + "/enable_sink") != 0;
    sinks.push_back(std::move(sink));
    names.push_back(one);
  }
  if (sinks.empty()) {
    return Fail(
        "{} leads to no sink; run `modprobe -a coresight-tmc coresight-funnel "
        "coresight-replicator`, or coresight-etb10 on an older board",
        device.name);
  }
  const Sink& best = *std::ranges::max_element(
      sinks, {}, [](const Sink& sink) { return std::pair(sink.is_enabled, sink.kind); });
  if (name.empty()) return best;
  const auto named = std::ranges::find(sinks, name, &Sink::name);
  if (named == sinks.end())
    return Fail("{} leads to no sink called '{}', but to {}", device.name, name,
                fmt::join(names, ", "));
  if (best.is_enabled && !named->is_enabled) {
    return Fail("{} is busy with the sink {}; use that, or write 0 to {}/enable_sink", device.name,
                best.name, best.folder);
  }
  return *named;
}

Result<std::string> FindPolicyRoot() {
  std::string folder = BoardRoot() + "/sys/kernel/config/stp-policy";
  if (Exists(folder)) return folder;
  return Fail(
      "no STM policy can be made, since {} is missing; run `mount -t configfs none "
      "/sys/kernel/config`",
      folder);
}

Result<std::string> FindPolicy(const Device& device) {
  WEFT_TRY_VALUE(root, FindPolicyRoot());
  // DEVICE[:PROTOCOL].LABEL
  for (const std::string& name : List(root)) {
    const std::string stem = name.substr(0, name.rfind('.'));
    if (stem.substr(0, stem.find(':')) != device.name) continue;
    std::string folder = fmt::format("{}/{}", root, name);
    const std::string protocol = ReadAttribute(folder + "/protocol");
    // Stores to a mapped page pass by the protocol.
    if (protocol.empty() || protocol == "p_basic" || device.transport != Transport::kWrite)
      return folder;
    return Fail("{} has a policy with the protocol {}, and Weft needs p_basic; remove {}",
                device.name, protocol, folder);
  }
  return "";
}

std::string MissingProtocolAdvice() {
  return "run `modprobe stm_p_basic`; Debian's arm64 kernels lack that module, so there, build it "
         "with CONFIG_STM_PROTO_BASIC=m";
}

bool HasBasicProtocol() {
  utsname names{};
  uname(&names);
  const std::string modules = fmt::format("{}/lib/modules/{}/modules.", BoardRoot(), names.release);
  return Exists(BoardRoot() + "/sys/module/stm_p_basic") ||
         std::ranges::any_of(std::array{"builtin", "dep"}, [&modules](const char* list) {
           return ReadFile(modules + list).value_or("").find("/stm_p_basic.") != std::string::npos;
         });
}

}  // namespace weft::stm
