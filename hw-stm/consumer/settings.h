// What `tracectl use-hardware stm` has set up. Members are only ever appended.
#pragma once

#include <vector>

#include "abi/stm_area.h"
#include "capture/chunk_file.h"

namespace weft::stm {

// What a user may ask for. Zero and empty mean the default.
struct Choice {
  bool HasSameBuffer(const Choice& other) const {
    return is_model == other.is_model && device == other.device && sink == other.sink &&
           buffer_size == other.buffer_size;
  }
  bool operator==(const Choice&) const = default;

  bool is_model = false;
  std::string device;
  std::string sink;
  uint64_t buffer_size = 0;
  std::string mode;  // "guaranteed" or "invariant"
  uint64_t channels = 0;
  std::string faults;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(is_model, device, sink, buffer_size, mode, channels, faults);
  }
};

// Something that has been done to sysfs or configfs.
struct Change {
  std::string path;
  std::string old_value;  // Empty for a folder that was made.

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(path, old_value);
  }
};

enum class SinkKind : uint8_t {
  kNone,  // A trace port, or hardware that is not CoreSight: nothing here can read it.
  kEtb10,
  kEtb,
  kEtf,
  kEtr,
  kModel,
};

struct Settings {
  static constexpr Tag kTag = Tag::kSettings;

  bool IsGuaranteed() const;
  // "the STM (stm0, into tmc_etr0)"
  std::string Name() const;

  bool is_on = false;  // If not, it is kept only because the sink has not been drained.
  Choice choice;
  abi::stm::Transport transport = abi::stm::Transport::kWrite;
  std::string device;
  std::string device_path;
  std::string class_folder;
  std::string source_folder;  // Empty unless it is CoreSight's.
  SinkKind sink_kind = SinkKind::kNone;
  std::string sink;
  std::string sink_path;
  std::vector<Change> changes;

  template <typename Archive>
  void Transfer(Archive& archive) {
    archive(is_on, choice, transport, device, device_path, class_folder, source_folder, sink_kind,
            sink, sink_path, changes);
  }
};

inline constexpr char kPolicyNode[] = "weft";

inline bool Settings::IsGuaranteed() const {
  if (!choice.mode.empty()) return choice.mode == "guaranteed";
  return choice.is_model && choice.faults.find("drop=") == std::string::npos;
}

inline std::string Settings::Name() const {
  if (choice.is_model) return "the software model of an STM";
  return fmt::format("the STM ({}{}{})", device, sink.empty() ? "" : ", into ", sink);
}

}  // namespace weft::stm
