#include "consumer/set_up.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/units.h"
#include "consumer/board.h"
#include "model/macrocell.h"
#include "model/sink_file.h"

namespace weft::stm {
namespace {

constexpr uint64_t kDefaultEtrSize = uint64_t{64} << 20;
constexpr uint64_t kDefaultModelSize = uint64_t{4} << 30;
constexpr uint64_t kMinBufferSize = 4096;
constexpr uint64_t kMaxBufferSize = uint64_t{64} << 30;
constexpr uint64_t kMaxEtrSize = uint64_t{4095} << 20;  // The driver keeps the low 32 bits.
// The kernel and other processors tend to use the lowest.
constexpr uint64_t kFirstChannel = 1024;

Result<> Check(const Choice& choice) {
  if (choice.buffer_size != 0 &&
      (choice.buffer_size < kMinBufferSize || choice.buffer_size > kMaxBufferSize)) {
    return Fail("--buffer-size must be from {} to {}, with a unit, as in 64M",
                FormatSize(kMinBufferSize), FormatSize(kMaxBufferSize));
  }
  if (choice.is_model && !(choice.device.empty() && choice.sink.empty()))
    return Fail("--device and --sink name real hardware, so they do not go with --model");
  if (!choice.is_model && !choice.faults.empty()) return Fail("--model-faults goes with --model");
  WEFT_TRY(Faults::Parse(choice.faults));
  return {};
}

tl::unexpected<Error> Explained(Error error) {
  if (error.system_code == EACCES || error.system_code == EPERM || error.system_code == EROFS)
    error.message += "; setting up the STM takes root";
  if (error.system_code == EBUSY) error.message += "; the sink is busy, perhaps with perf";
  if (error.system_code == ENOMEM) error.message += "; try a smaller --buffer-size";
  return tl::unexpected(std::move(error));
}

Result<> MakeFolder(const std::string& path, Settings& settings) {
  if (mkdir(path.c_str(), 0755) == 0) {
    settings.changes.push_back({path});
    return {};
  }
  if (errno == ENODEV) {
    return Fail("cannot make the STM policy {}: the kernel has no protocol driver; {}", path,
                MissingProtocolAdvice());
  }
  return Explained(FailErrno("cannot make the STM policy {}", path).value());
}

Result<> Set(const std::string& path, const std::string& value, Settings& settings) {
  const std::string old_value = ReadAttribute(path);
  if (old_value == value) return {};
  if (const Result<> written = WriteAttribute(path, value); !written)
    return Explained(written.error());
  settings.changes.push_back({path, old_value.empty() ? "0" : old_value});
  return {};
}

Result<> MakePolicy(const Device& device, Settings& settings) {
  WEFT_TRY_VALUE(policy, FindPolicy(device));
  if (policy.empty()) {
    policy = fmt::format("{}/{}:p_basic.weft", *FindPolicyRoot(), device.name);
    WEFT_TRY(MakeFolder(policy, settings));
  }
  const std::string node = fmt::format("{}/{}", policy, kPolicyNode);
  if (access(node.c_str(), F_OK) == 0) return {};
  WEFT_TRY(MakeFolder(node, settings));

  // One master, so that a channel's number alone names it.
  uint64_t master = 0;
  std::istringstream(ReadAttribute(device.class_folder + "/masters")) >> master;
  const uint64_t count = ReadNumber(device.class_folder + "/channels");
  const bool has_few = count < 4 * kFirstChannel;
  if (!has_few || device.transport != abi::stm::Transport::kTraceHub)
    WEFT_TRY(WriteAttribute(node + "/masters", fmt::format("{0} {0}", master)));
  if (has_few) return {};
  return WriteAttribute(node + "/channels", fmt::format("{} {}", kFirstChannel, count - 1));
}

Result<> EnablePath(const Sink& sink, uint64_t buffer_size, Settings& settings) {
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  if (buffer_size != 0) {
    WEFT_TRY(Set(sink.folder + "/buffer_size",
                 fmt::format("{:#x}", (buffer_size + page - 1) / page * page), settings));
  }
  WEFT_TRY(Set(sink.folder + "/enable_sink", "1", settings));
  return Set(settings.source_folder + "/enable_source", "1", settings);
}

Result<> SetUpBoard(Settings& settings) {
  const Choice& choice = settings.choice;
  WEFT_TRY_VALUE(device, FindDevice(choice.device));
  WEFT_TRY(CheckAccess(device));
  if (device.path.size() >= sizeof abi::stm::Setup::device)
    return Fail("the path {} is too long", device.path);
  settings.transport = device.transport;
  settings.device = device.name;
  settings.device_path = device.path;
  settings.class_folder = device.class_folder;
  settings.source_folder = device.source_folder;
  if (device.source_folder.empty()) {
    if (!choice.sink.empty() || choice.buffer_size != 0)
      return Fail("{} is not CoreSight's, so Weft cannot choose or size its sink", device.name);
    return MakePolicy(device, settings);
  }

  WEFT_TRY_VALUE(sink, FindSink(device, choice.sink));
  settings.sink_kind = sink.kind;
  settings.sink = sink.name;
  settings.sink_path = sink.path;
  const bool has_size = sink.kind == SinkKind::kEtr && !sink.is_enabled;
  if (choice.buffer_size != 0 && !has_size) {
    return Fail("the size of {} cannot be set: {}; leave out --buffer-size", sink.name,
                sink.kind == SinkKind::kEtr ? "it is in use" : "only an ETR's can");
  }
  if (choice.buffer_size > kMaxEtrSize)
    return Fail("the driver of {} takes a --buffer-size of 4095M at most", sink.name);
  WEFT_TRY(MakePolicy(device, settings));
  if (choice.buffer_size != 0 || !has_size ||
      ReadNumber(sink.folder + "/buffer_size") >= kDefaultEtrSize) {
    return EnablePath(sink, choice.buffer_size, settings);
  }
  // A board without scatter-gather may not find so much in one piece.
  const uint64_t own_size = ReadNumber(sink.folder + "/buffer_size");
  const Result<> large = EnablePath(sink, kDefaultEtrSize, settings);
  return !large && large.error().system_code == ENOMEM ? EnablePath(sink, own_size, settings)
                                                       : large;
}

Result<> SetUpModel(Settings& settings, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  settings.transport = abi::stm::Transport::kModel;
  settings.device = settings.sink = "model";
  settings.sink_kind = SinkKind::kModel;
  settings.sink_path = folder + "/stm-model-sink";
  const uint64_t size = settings.choice.buffer_size;
  return SinkFile::Create(settings.sink_path, size != 0 ? size : kDefaultModelSize);
}

}  // namespace

Result<Settings> SetUp(const Choice& choice, const std::string& model_folder) {
  WEFT_TRY(Check(choice));
  Settings settings{.is_on = true, .choice = choice};
  const Result<> done = choice.is_model ? SetUpModel(settings, model_folder) : SetUpBoard(settings);
  if (done) return settings;
  static_cast<void>(Restore(settings));
  return tl::unexpected(done.error());
}

Result<> Restore(Settings& settings) {
  Result<> result;
  for (; !settings.changes.empty(); settings.changes.pop_back()) {
    const auto& [path, old_value] = settings.changes.back();
    Result<> undone;
    if (access(path.c_str(), F_OK) != 0) continue;
    if (!old_value.empty()) {
      undone = WriteAttribute(path, old_value);
    } else {
      // In configfs, these go with their folder and cannot be removed alone.
      for (const char* attribute : {"/masters", "/channels"}) unlink((path + attribute).c_str());
      if (rmdir(path.c_str()) != 0) undone = FailErrno("cannot remove the STM policy {}", path);
    }
    if (result) result = undone;
  }
  settings.is_on = false;
  return result;
}

void RemoveModelSink(const Settings& settings) {
  if (settings.sink_kind == SinkKind::kModel) unlink(settings.sink_path.c_str());
}

bool OwnsSource(const Settings& settings) {
  return std::ranges::any_of(settings.changes, [](const Change& change) {
    return change.path.ends_with("/enable_source");
  });
}

Result<Settings> TurnOn(const State& state, const Choice& choice, const std::string& model_folder,
                        bool discards) {
  WEFT_TRY(Check(choice));
  WEFT_TRY_VALUE(old, state.Load());
  if (old && !discards && old->choice.HasSameBuffer(choice) && (old->is_on || choice.is_model)) {
    old->is_on = true;
    old->choice = choice;
    WEFT_TRY(state.Save(*old));
    return *old;
  }
  WEFT_TRY_VALUE(lock, state.Exclude());
  static_cast<void>(lock);
  if (old && !discards && old->sink_kind != SinkKind::kNone && state.HasNotes()) {
    return Fail("{} has not been drained; run `tracectl stm drain -o RAW` first, or add --discard",
                old->Name());
  }
  if (!choice.is_model) WEFT_TRY(FindDevice(choice.device));  // While the old settings stand.
  if (old) {
    const Result<> restored = Restore(*old);
    RemoveModelSink(*old);
    state.Remove();
    WEFT_TRY(restored);
  }
  WEFT_TRY_VALUE(settings, SetUp(choice, model_folder));
  if (const Result<> saved = state.Save(settings); !saved) {
    static_cast<void>(Restore(settings));
    return tl::unexpected(saved.error());
  }
  return settings;
}

Result<> TurnOff(const State& state, bool discards) {
  WEFT_TRY_VALUE(settings, state.Load());
  if (!settings) return {};
  WEFT_TRY_VALUE(lock, state.Exclude());
  static_cast<void>(lock);
  Result<> restored = Restore(*settings);
  if (!discards && settings->sink_kind != SinkKind::kNone && state.HasNotes()) {
    WEFT_TRY(state.Save(*settings));
  } else {
    RemoveModelSink(*settings);
    state.Remove();
  }
  return restored;
}

}  // namespace weft::stm
