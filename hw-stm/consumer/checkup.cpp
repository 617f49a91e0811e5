#include "consumer/checkup.h"

#include <fcntl.h>

#include "consumer/board.h"

namespace weft::stm {
namespace {

using Grade = Finding::State;

// An error's next step follows its first semicolon.
Finding Missing(std::string topic, const Error& error) {
  const size_t split = error.message.find("; ");
  return {Grade::kMissing, std::move(topic), error.message.substr(0, split),
          split == std::string::npos ? "" : error.message.substr(split + 2)};
}

Finding CheckDevice(const Device& device) {
  if (const Result<> allowed = CheckAccess(device); !allowed)
    return Missing("stm", allowed.error());
  if (device.transport != abi::stm::Transport::kWrite)
    return {Grade::kOk, "stm", fmt::format("{}, whose ports can be mapped", device.name)};
  return {
      Grade::kLimited, "stm",
      fmt::format("{} has no ports that Weft knows, so each event takes a write()", device.name)};
}

Finding CheckPolicy(const Device& device) {
  const Result<std::string> policy = FindPolicy(device);
  if (!policy) return Missing("stm-policy", policy.error());
  if (!policy->empty()) return {Grade::kOk, "stm-policy", *policy};
  if (!HasBasicProtocol()) {
    return {Grade::kMissing, "stm-policy",
            "the kernel has no stm_p_basic, so no policy can be made and no channel had",
            MissingProtocolAdvice()};
  }
  if (faccessat(AT_FDCWD, FindPolicyRoot()->c_str(), W_OK, AT_EACCESS) != 0) {
    return {Grade::kLimited, "stm-policy", "there is none, and only root can make one",
            "run `tracectl use-hardware stm` as root"};
  }
  return {Grade::kOk, "stm-policy", "one can be made"};
}

Finding CheckSink(const Device& device) {
  if (device.source_folder.empty()) {
    return {Grade::kLimited, "stm-sink", fmt::format("{} is not CoreSight's", device.name),
            "capture its output by other means, for `tracectl stm convert`"};
  }
  const Result<Sink> sink = FindSink(device, "");
  if (!sink) return Missing("stm-sink", sink.error());
  if (sink->kind == SinkKind::kEtr) return {Grade::kOk, "stm-sink", sink->name};
  return {Grade::kLimited, "stm-sink",
          sink->name + (sink->kind == SinkKind::kNone
                            ? " is a trace port, which takes a probe to read"
                            : " is on the chip, and holds only the last few thousand events")};
}

}  // namespace

std::vector<Finding> CheckBoard(const State& state) {
  std::vector<Finding> findings;
  const Result<std::optional<Settings>> settings = state.Load();
  const bool is_on = settings && *settings && (*settings)->is_on;
  if (const Result<Device> device =
          FindDevice(is_on && !(*settings)->choice.is_model ? (*settings)->device : "")) {
    findings = {CheckDevice(*device), CheckPolicy(*device), CheckSink(*device)};
  } else {
    findings.push_back({Grade::kLimited, "stm", "there is no STM, which only `use-hardware` needs",
                        "on a board that has one, run `modprobe coresight-stm`; or try `tracectl "
                        "stm selftest --model`"});
  }
  if (!settings) findings.push_back(Missing("hardware", settings.error()));
  if (is_on) {
    findings.push_back({Grade::kOk, "hardware",
                        fmt::format("recordings go to {}, until `tracectl use-hardware none`",
                                    (*settings)->Name())});
  }
  return findings;
}

}  // namespace weft::stm
