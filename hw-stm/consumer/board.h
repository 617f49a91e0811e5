// What sysfs and configfs say of a machine's trace hardware. Nothing here opens the STM's device:
// closing it would drop a reference to the source, and could end somebody else's trace.
#pragma once

#include "consumer/settings.h"

namespace weft::stm {

// WEFT_STM_ROOT, where /sys and /dev are looked for. Usually empty.
std::string BoardRoot();

// Without its newline. Empty if it cannot be read.
std::string ReadAttribute(const std::string& path);
uint64_t ReadNumber(const std::string& path);
Result<> WriteAttribute(const std::string& path, const std::string& value);

struct Device {
  std::string name;
  std::string path;
  std::string class_folder;
  std::string source_folder;  // Empty unless it is CoreSight's.
  abi::stm::Transport transport = abi::stm::Transport::kWrite;
};

struct Sink {
  std::string name;
  std::string path;
  std::string folder;
  SinkKind kind = SinkKind::kNone;
  bool is_enabled = false;
};

// The best there is, if `name` is empty.
Result<Device> FindDevice(const std::string& name);
Result<> CheckAccess(const Device& device);
// One that the device leads to: the one that is in use, or else the largest kind.
Result<Sink> FindSink(const Device& device, const std::string& name);

// Where policies are made.
Result<std::string> FindPolicyRoot();
// The folder of the device's one policy, or empty. It is an error if that will not do.
Result<std::string> FindPolicy(const Device& device);
// Why no policy can be made for want of the protocol, and what to do.
std::string MissingProtocolAdvice();
// Whether the kernel has the protocol, or can load it.
bool HasBasicProtocol();

}  // namespace weft::stm
