#include "consumer/stm_hardware.h"

#include <algorithm>
#include <random>
#include <unordered_set>

#include "abi/shared_word.h"
#include "capture/packing.h"
#include "consumer/board.h"
#include "recording/clock_map.h"
#include "recording/module_catalog.h"
#include "recording/proc_files.h"
#include "recording/record_contexts.h"

namespace weft::stm {
namespace {

using abi::stm::Area;
using abi::stm::Step;
using recording::MonotonicNow;

// Quick at first, so that even a short run has clock pairs that are far enough apart.
constexpr uint64_t kShortestBeat = 1'000'000;
constexpr uint64_t kLongestBeat = 250'000'000;
constexpr uint32_t kBusyEntries = 1024;
constexpr size_t kMaxNamedThreads = 4096;

uint64_t NewImageKey() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

std::string Explain(Step step, int error, const Settings& settings) {
  const std::string& path = settings.device_path;
  if (error == EPERM)
    return "it is in a sandbox, where it cannot get or write to the STM's channels";
  if (step == Step::kOpen) {
    return fmt::format("it cannot open {}: {}{}", path, std::strerror(error),
                       error == EACCES ? "; let its user write to that device" : "");
  }
  if (step == Step::kWrite)
    return fmt::format("it cannot write {}: {}", path, std::strerror(error));
  if (error == ENOSPC) return fmt::format("the policy of {} has no channel left for it", path);
  return fmt::format(
      "{} gives it no channel: {}; there is no policy for '{}', or no sink is on, so run `tracectl "
      "use-hardware stm --discard`",
      path, std::strerror(error), kPolicyNode);
}

}  // namespace

class StmHardware::Writer final : public recording::HardwareWriter {
 public:
  Writer(StmHardware& hardware, const recording::Options& options, Process process)
      : hardware_(hardware),
        options_(options),
        area_(*reinterpret_cast<Area*>(process.area.data())),
        slot_(process.slot),
        pid_(process.pid),
        notice_(std::move(process.notice)) {
    const ProcessInfo& info = process.info;
    const Settings& settings = hardware.settings_;
    note_ = {.image = NewImageKey(),
             .pid = info.pid,
             .parent_pid = info.parent_pid,
             .origin = static_cast<uint8_t>(info.origin),
             .name = info.name,
             .command = info.command,
             .start_time = info.start_time,
             .capture = probes::ContextBits(recording::CapturedContexts(options.contexts)) |
                        static_cast<uint32_t>(options.deref) << abi::stm::kDerefShift};
    is_guaranteed_ = settings.IsGuaranteed();
    const auto channels = static_cast<uint32_t>(settings.choice.channels);
    area_.setup = {.image = note_.image,
                   .clock_offset = process.monotonic_offset,
                   .transport = settings.transport,
                   .is_guaranteed = is_guaranteed_,
                   .page_size = static_cast<uint32_t>(sysconf(_SC_PAGESIZE)),
                   .max_lanes = channels != 0 ? channels : abi::stm::kMaxLanes,
                   .pid = info.pid,
                   .capture = note_.capture};
    std::ranges::copy(kPolicyNode, area_.setup.policy_node);
    settings.device_path.copy(area_.setup.device, sizeof area_.setup.device - 1);
  }

  Result<> AddModule(uint32_t index, const abi::ModuleEntry& entry,
                     const recording::Module& module) override {
    if (!hardware_.schemas_.contains(module.key)) {
      WEFT_TRY_VALUE(file, options_.module_finder->Locate(pid_, entry));
      WEFT_TRY_VALUE(image, options_.module_finder->Load(pid_, entry, file));
      const ModuleNote note = ModuleNote::Of(std::move(image));
      WEFT_TRY(hardware_.state_.Put(note));
      hardware_.schemas_[module.key] = note.Schema();
    }
    const uint64_t schema = hardware_.schemas_[module.key];
    const std::vector<probes::ProbeRef>& probes = module.table.probes();
    for (size_t i = 0; i < probes.size() && entry.first_id + i < abi::stm::kPackedIds; ++i) {
      if (probes[i].probe != nullptr)
        area_.packings[entry.first_id + i] = PackingOf(module.table, probes[i]);
    }
    area_.modules[index] = {schema, entry.flags_address, entry.first_id};
    note_.modules.push_back({schema, entry.flags_address, entry.first_id});
    abi::StoreRelaxed(area_.module_changes, static_cast<uint32_t>(note_.modules.size()));
    Beat(MonotonicNow());
    is_note_stale_ = true;
    return note_.modules.size() == 1 ? SaveNote() : Result<>();
  }

  bool Service(bool flush) override {
    const uint64_t now = MonotonicNow();
    if (now >= next_beat_) Beat(now);
    const bool busy =
        hardware_.model_ && hardware_.model_->Take(area_.bus, client_) >= kBusyEntries;
    if (!flush) return busy;
    if (hardware_.model_) hardware_.model_->Flush();
    Review(now, true);
    if (const Result<> saved = SaveNote(); !saved) notice_(saved.error().message);
    return busy;
  }

  bool Finish(bool ended, std::optional<int> wait_status) override {
    bool is_paused = false;
    for (const abi::stm::Lane& lane : Lanes()) {
      const bool busy = abi::LoadAcquire(lane.busy) != 0;
      const auto flags = static_cast<uint8_t>((busy ? abi::stm::kUnsummed : 0) |
                                              (is_guaranteed_ ? abi::stm::kGuaranteed : 0));
      note_.lanes.push_back(
          {lane.channel, lane.tid, lane.tenure, lane.count, lane.sum, lane.frame_base, flags});
      is_paused |= busy;
    }
    if (hardware_.model_) {
      hardware_.model_->Take(area_.bus, client_);
      hardware_.model_->Flush();
      for (uint32_t i = 0; i < note_.lanes.size(); ++i)
        note_.lanes[i].channel = client_.ChannelOf(i);
      hardware_.model_->Release(client_);
    }
    note_.stop_time = MonotonicNow();
    note_.has_ended = ended;
    note_.wait_status = wait_status.value_or(-1);
    note_.unplaced = abi::LoadRelaxed(slot_.unplaced_lost);
    Review(note_.stop_time, !ended);
    is_note_stale_ = true;
    if (const Result<> saved = SaveNote(); !saved) notice_(saved.error().message);
    return is_paused && !ended;
  }

 private:
  std::span<const abi::stm::Lane> Lanes() const {
    // Acquire: pairs with the runtime, which gives a lane its channel first.
    return {area_.lanes, std::min(abi::LoadAcquire(area_.lane_count), abi::stm::kMaxLanes)};
  }

  void Beat(uint64_t now) {
    abi::StoreRelease(area_.beat, ++beat_);  // Pairs with LaneWriter::Mark.
    next_beat_ = now + std::clamp((now - note_.start_time) / 2, kShortestBeat, kLongestBeat);
  }

  Result<> SaveNote() {
    return std::exchange(is_note_stale_, false) ? hardware_.state_.Put(note_) : Result<>();
  }

  void Notice(const std::string& text) {
    if (std::ranges::find(note_.notices, text) != note_.notices.end()) return;
    note_.notices.push_back(text);
    is_note_stale_ = true;
    notice_(text);
  }

  void NameThread(uint32_t tid) {
    // In another pid namespace, its thread ids are not those of /proc.
    if (tid == 0 || note_.pid != pid_ || tids_.size() >= kMaxNamedThreads ||
        !tids_.insert(tid).second)
      return;
    std::string name = recording::ReadThreadName(pid_, static_cast<pid_t>(tid));
    if (name.empty() || name == note_.name) return;
    note_.threads.push_back({static_cast<int32_t>(tid), std::move(name)});
    is_note_stale_ = true;
  }

  void Review(uint64_t now, bool is_running) {
    uint64_t sent = 0;
    for (const abi::stm::Lane& lane : Lanes()) {
      sent += abi::LoadRelaxed(lane.count);
      if (is_running) NameThread(abi::LoadRelaxed(lane.tid));
    }
    hardware_.sent_ += sent - std::exchange(sent_, sent);
    if (const std::string trouble = hardware_.FindTrouble(now); !trouble.empty()) Notice(trouble);
    // A thread that is refused more channels may still find one that has come free.
    if (abi::LoadRelaxed(slot_.unplaced_lost) == 0) return;
    if (const uint32_t error = abi::LoadAcquire(area_.error)) {
      Notice("events are lost, since " + Explain(abi::LoadRelaxed(area_.failed_step),
                                                 static_cast<int>(error), hardware_.settings_));
    }
    if (abi::LoadRelaxed(area_.ran_out) != 0) {
      Notice(fmt::format("events are lost, since it has more threads than its {} STM channels",
                         Lanes().size()));
    }
  }

  StmHardware& hardware_;
  const recording::Options& options_;
  Area& area_;
  const abi::Slot& slot_;
  pid_t pid_;
  std::function<void(const std::string&)> notice_;
  ProcessNote note_;
  bool is_note_stale_ = false;
  bool is_guaranteed_ = false;
  Model::Client client_;
  std::unordered_set<uint32_t> tids_;
  uint32_t beat_ = 0;
  uint64_t next_beat_ = 0;
  uint64_t sent_ = 0;
};

Result<std::unique_ptr<StmHardware>> StmHardware::Start(const State& state,
                                                        const Settings& settings) {
  WEFT_TRY_VALUE(lock, state.Share());
  std::unique_ptr<StmHardware> hardware(new StmHardware(state, settings, std::move(lock)));
  if (settings.choice.is_model) {
    WEFT_TRY_VALUE(sink, SinkFile::Open(settings.sink_path));
    WEFT_TRY_VALUE(faults, Faults::Parse(settings.choice.faults));
    hardware->model_.emplace(std::move(sink), faults);
  } else if (access(settings.device_path.c_str(), F_OK) != 0) {
    return Fail("{} is gone; to record in rings again, run `tracectl use-hardware none`",
                settings.device_path);
  }
  return hardware;
}

Result<std::unique_ptr<StmHardware>> StmHardware::StartIfOn(const State& state) {
  WEFT_TRY_VALUE(settings, state.Load());
  if (!settings || !settings->is_on) return nullptr;
  return Start(state, *settings);
}

Result<std::unique_ptr<recording::HardwareWriter>> StmHardware::Open(
    const recording::Options& options, Process process) {
  if (process.area.size() < sizeof(Area))
    return Fail("it is in a sandbox or at a file size limit, and has no room for the STM's tables");
  return std::make_unique<Writer>(*this, options, std::move(process));
}

std::string StmHardware::NextStep() const {
  return settings_.sink_kind != SinkKind::kNone
             ? "`tracectl stm drain` and `tracectl stm convert` make a trace of them"
             : "`tracectl stm convert` makes a trace of a capture of them";
}

std::string StmHardware::Describe() const {
  return fmt::format("events go to {}, and not into this trace; {}", settings_.Name(), NextStep());
}

std::string StmHardware::FindTrouble(uint64_t now) {
  if (model_) {
    const std::optional<Error> error = model_->TakeError();
    return error ? "the STM model has lost events: " + error->message : "";
  }
  if (settings_.source_folder.empty() || now < next_check_) return "";
  next_check_ = now + kLongestBeat;
  // Any close of the device drops a reference, even one that was never taken.
  const std::string path = settings_.source_folder + "/enable_source";
  const bool was_off = std::exchange(seemed_off_, ReadAttribute(path) == "0");
  if (!was_off || !seemed_off_) return "";
  return WriteAttribute(path, "1") ? "the STM was turned off for a while, so events may be lost"
                                   : "the STM has been turned off, so events are lost";
}

}  // namespace weft::stm
