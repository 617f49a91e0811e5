#include "sessions/session.h"

#include <algorithm>
#include <cmath>

#include "control/paths.h"
#include "recording/pace.h"
#include "sessions/checks.h"

namespace weft::sessions {
namespace {

using control::Domain;
using recording::MonotonicNow;

constexpr size_t kMaxNotices = 20;
constexpr size_t kMaxSendingSnapshots = 4;
constexpr size_t kMaxRememberedRotations = 256;
constexpr uint64_t kShortestTimer = 1'000'000;

std::string SubfolderOf(Domain domain) {
  return domain == Domain::kUser ? fmt::format("ust/uid/{}/{}-bit", geteuid(), 8 * sizeof(void*))
                                 : "kernel";
}

uint64_t MemoryLimitOf(const control::ChannelConfig& channel) {
  const uint64_t ring = RingSizeOf(channel);
  return ring != 0 ? ring : kDefaultBudget / std::clamp(sysconf(_SC_NPROCESSORS_ONLN), 1L, 32L);
}

}  // namespace

Session::Session(control::SessionConfig config, const Surroundings& surroundings)
    : config_(std::move(config)), surroundings_(surroundings) {
  config_.active = false;
  if (config_.snapshot_output) last_output_id_ = config_.snapshot_output->id;
}

Result<std::shared_ptr<Session>> Session::Create(control::SessionConfig config,
                                                 const Surroundings& surroundings) {
  std::shared_ptr<Session> session(new Session(std::move(config), surroundings));
  const control::SessionConfig& own = session->config_;
  WEFT_TRY_VALUE(output, surroundings.open_output(
                             own, own.is_snapshot ? control::Destination() : own.destination));
  session->output_ = std::move(output);
  return session;
}

Result<> Session::OpenTraces() {
  for (const control::ChannelConfig& channel : config_.channels) {
    if (traces_.contains(channel.domain)) continue;
    if (config_.is_snapshot) {
      Trace& trace =
          traces_.try_emplace(channel.domain, std::make_unique<FlightMemory>()).first->second;
      trace.memory = static_cast<FlightMemory*>(trace.store.get());
      continue;
    }
    WEFT_TRY_VALUE(sink, output_->OpenTrace(SubfolderOf(channel.domain), MonotonicNow()));
    traces_.try_emplace(channel.domain, std::move(sink));
  }
  std::map<Domain, uint32_t> counts;
  for (const control::ChannelConfig& channel : config_.channels) {
    Trace& trace = traces_.at(channel.domain);
    const uint32_t index = channels_.emplace_back(Channel{counts[channel.domain]++}).index;
    (void)trace.counter.DeclareChannel(
        {index, channel.name, channel.file_size, channel.file_count});
    if (trace.memory == nullptr) continue;
    trace.memory->SetLimit(index, MemoryLimitOf(channel),
                           channel.domain == Domain::kUser && channel.overwrite.value_or(false));
  }
  has_started_ = true;
  return {};
}

void Session::EndSource(Channel& channel) {
  if (channel.source == nullptr) return;
  channel.source->Finish();
  for (std::string& line : channel.source->Doubts()) fresh_notices_.push_back({std::move(line)});
  channel.source = nullptr;
}

Result<> Session::Apply(const control::SessionConfig& config) {
  for (size_t i = 0; i < channels_.size(); ++i) {
    Channel& channel = channels_[i];
    const control::ChannelConfig& wanted = config.channels[i];
    const control::Trackers& trackers = config.TrackersOf(wanted.domain);
    if (!config.active || !wanted.enabled) {
      EndSource(channel);
    } else if (channel.source != nullptr) {
      WEFT_TRY(channel.source->Update(wanted, trackers));
    } else {
      const ChannelSetup setup{.config = wanted,
                               .trackers = trackers,
                               .index = channel.index,
                               .declarations = traces_.at(wanted.domain).declarations,
                               .is_flight_recorder = config.is_snapshot,
                               .may_use_hardware = !config.is_snapshot,
                               .on_notice = [this](const Error& notice) { Notice(notice); }};
      WEFT_TRY_VALUE(source, surroundings_.domains.Of(wanted.domain).Start(setup));
      channel.source = std::move(source);
    }
  }
  return {};
}

Result<> Session::Reconfigure(control::SessionConfig config) {
  if (Result<> applied = Apply(config); !applied) {
    (void)Apply(config_);
    return applied;
  }
  if (config.rotation_period != config_.rotation_period || config.active != config_.active)
    next_rotation_ = MonotonicNow() + config.rotation_period;
  if (config.rotation_size != config_.rotation_size) bytes_at_rotation_ = ConsumedBytes();
  config_ = std::move(config);
  return {};
}

Result<> Session::Start() {
  if (config_.channels.empty())
    return Fail("{} has nothing to record; first run `tracectl enable-event`", name());
  if (!has_started_) WEFT_TRY(OpenTraces());
  control::SessionConfig started = config_;
  started.active = true;
  if (const Result<> applied = Reconfigure(std::move(started)); !applied) {
    (void)output_->Settle(MonotonicNow());
    return Fail("cannot start {}: {}", name(), applied.error().message);
  }
  has_rotated_since_stop_ = false;
  return {};
}

void Session::Stop() {
  if (!std::exchange(config_.active, false)) return;
  for (Channel& channel : channels_) EndSource(channel);
  Flush(false);
  if (const Result<> settled = output_->Settle(MonotonicNow()); !settled) Notice(settled.error());
}

void Session::Close() {
  Stop();
  const uint64_t now = MonotonicNow();
  for (auto& [domain, trace] : traces_) (void)trace.store->Close(now);  // The output says why.
  channels_.clear();
  traces_.clear();
  if (const Result<> closed = output_->Close(now); !closed) Notice(closed.error());
  Service(now);
}

void Session::Flush(bool collect) {
  const uint64_t now = MonotonicNow();
  for (const Channel& channel : channels_) {
    if (channel.source != nullptr && collect) channel.source->Collect();
    if (channel.source != nullptr && !collect) channel.source->Service(true);
  }
  for (auto& [domain, trace] : traces_) (void)trace.store->Advance(now);  // Trouble says why.
  next_flush_ = now + FlushPeriod();
}

Result<> Session::Clear() {
  const uint64_t now = MonotonicNow();
  Flush(true);
  WEFT_TRY(output_->Clear(now));
  for (auto& [domain, trace] : traces_) {
    if (trace.memory != nullptr) trace.memory->Clear();
    trace.counter.ResetLosses();
  }
  bytes_at_rotation_ = ConsumedBytes();
  return config_.active || !has_started_ ? Result<>() : output_->Settle(MonotonicNow());
}

Result<uint64_t> Session::Rotate() {
  if (config_.is_snapshot || config_.destination.is_nowhere())
    return Fail("{} writes no trace to rotate", name());
  if (!has_started_) return Fail("{} has not been started, so there is nothing to rotate", name());
  if (has_rotated_since_stop_) return Fail("{} has been rotated since it was stopped", name());
  WEFT_TRY_VALUE(id, output_->Rotate(MonotonicNow()));
  surroundings_.on_rotation_start(*this, id);
  Flush(false);
  bytes_at_rotation_ = ConsumedBytes();
  has_rotated_since_stop_ = !config_.active;
  if (!config_.active) WEFT_TRY(output_->Settle(MonotonicNow()));
  return id;
}

Result<> Session::RegenerateMetadata() {
  if (!has_started_) return Fail("{} has not been started, so it has no metadata yet", name());
  return output_->Regenerate();
}

Result<Snapshot> Session::TakeSnapshot(const control::SnapshotOutput& overrides,
                                       const std::string& cause) {
  if (!config_.is_snapshot) return Fail("{} was not created with --snapshot", name());
  if (!has_started_) return Fail("{} has not been started, so there is nothing to record", name());
  WEFT_TRY(CheckSnapshotOutput(overrides));
  control::SnapshotOutput target =
      config_.snapshot_output.value_or(control::SnapshotOutput{0, "snapshot"});
  if (!overrides.name.empty()) target.name = overrides.name;
  if (!overrides.destination.is_nowhere()) target.destination = overrides.destination;
  if (overrides.max_size != 0) target.max_size = overrides.max_size;
  if (target.destination.is_nowhere())
    return Fail("{} has no snapshot output; give a folder, or run `tracectl snapshot add-output`",
                name());

  if (sending_snapshots_.size() >= kMaxSendingSnapshots && target.destination.is_relay())
    return Fail("{} snapshots are still on their way to a relay: {}", kMaxSendingSnapshots,
                Trouble());

  const uint64_t flush_time = MonotonicNow();
  Flush(true);
  const uint64_t now = MonotonicNow();
  WEFT_TRY_VALUE(opened, surroundings_.open_output(config_, target.destination));
  const std::shared_ptr<SessionOutput> output = std::move(opened);
  const std::string folder =
      fmt::format("{}-{}-{}", target.name, control::TimeStamp(), snapshot_count_++);
  uint64_t total = 0;
  for (const auto& [domain, trace] : traces_) total += trace.memory->bytes();
  for (const auto& [domain, trace] : traces_) {
    const double share = static_cast<double>(trace.memory->bytes()) / static_cast<double>(total);
    const uint64_t start =
        trace.memory->StartTime(std::ceil(static_cast<double>(target.max_size) * share), now);
    WEFT_TRY_VALUE(sink, output->OpenTrace(folder + "/" + SubfolderOf(domain), start,
                                           {trace.memory->key(), flush_time}));
    trace.memory->Replay(*sink, start);
    WEFT_TRY(sink->Close(now));
  }
  if (const std::string trouble = output->Trouble();
      !target.destination.is_relay() && !trouble.empty())
    return Fail("the snapshot is not whole: {}", trouble);
  WEFT_TRY(output->Close(now));
  Snapshot snapshot{output, folder, cause};
  sending_snapshots_.push_back(snapshot);
  AnnounceSnapshots();
  return snapshot;
}

void Session::AnnounceSnapshots() {
  std::erase_if(sending_snapshots_, [this](const Snapshot& snapshot) {
    if (snapshot.output->IsPending()) return false;
    if (const std::string trouble = snapshot.output->Trouble(); !trouble.empty()) {
      surroundings_.log(fmt::format("{}: {} is not whole: {}", name(), snapshot.folder, trouble));
    } else {
      surroundings_.on_snapshot_stored(*this, snapshot);
    }
    return true;
  });
}

uint64_t Session::FlushPeriod() const {
  uint64_t period = recording::kFlushPeriod;
  if (config_.live_timer != 0) period = std::min(period, config_.live_timer / 2);
  for (const control::ChannelConfig& channel : config_.channels) {
    if (channel.switch_timer != 0) period = std::min(period, channel.switch_timer);
  }
  return std::max(period, kShortestTimer);
}

uint64_t Session::NextDeadline() const {
  if (!config_.active) return UINT64_MAX;
  uint64_t deadline =
      config_.rotation_period != 0 ? std::min(next_flush_, next_rotation_) : next_flush_;
  for (const control::ChannelConfig& channel : config_.channels) {
    if (channel.read_timer != 0) deadline = std::min(deadline, last_service_ + channel.read_timer);
  }
  return deadline;
}

bool Session::Service(uint64_t now) {
  last_service_ = now;
  AnnounceSnapshots();
  // Events stay in the rings, so that a program which is to block does so for a slow relay too.
  const auto blocks = [](const control::ChannelConfig& channel) {
    return channel.blocking_timeout != 0;
  };
  const bool holds_back = std::ranges::any_of(config_.channels, blocks) && output_->IsCongested();
  if (holds_back) next_flush_ = std::max(next_flush_, now + kShortestTimer);
  const bool flush = now >= next_flush_;
  bool busy = false;
  for (const Channel& channel : channels_) {
    if (channel.source != nullptr && !holds_back) busy |= channel.source->Service(flush);
  }
  if (flush) {
    next_flush_ = now + FlushPeriod();
    const std::string before = Trouble();  // Advancing tries again, and may leave no sign of it.
    for (auto& [domain, trace] : traces_) {
      if (!config_.active) break;
      (void)trace.store->Advance(now);  // Trouble says why.
      if (trace.memory != nullptr) trace.memory->AgeReleased();
    }
    const std::string trouble = Trouble();
    if (trouble.empty() && !before.empty() && !config_.destination.is_relay() &&
        (notices_.empty() || notices_.back() != before)) {
      Notice({before});
    }
    if (std::exchange(trouble_, trouble) != trouble)
      surroundings_.log(fmt::format("{}: {}", name(), trouble.empty() ? "storing again" : trouble));
  }

  const bool is_due = config_.rotation_period != 0 && now >= next_rotation_;
  if (config_.active &&
      (is_due || (config_.rotation_size != 0 &&
                  ConsumedBytes() - bytes_at_rotation_ >= config_.rotation_size))) {
    if (const Result<uint64_t> rotated = Rotate(); !rotated) Notice(rotated.error());
    bytes_at_rotation_ = ConsumedBytes();
    // In step with the clock, unless it has fallen a whole period behind.
    if (is_due) next_rotation_ += config_.rotation_period;
    if (is_due && next_rotation_ <= now) next_rotation_ = now + config_.rotation_period;
  }
  for (FinishedRotation& rotation : output_->TakeFinishedRotations()) {
    if (rotation.error) Notice(*rotation.error);
    if (rotations_.size() >= kMaxRememberedRotations) rotations_.pop_front();
    surroundings_.on_rotation_end(*this, rotations_.emplace_back(std::move(rotation)));
  }
  return busy;
}

void Session::AddDescriptors(std::vector<pollfd>& descriptors) const {
  for (const Channel& channel : channels_) {
    if (channel.source != nullptr) channel.source->AddDescriptors(descriptors);
  }
}

size_t Session::SlotCount() const {
  size_t count = 0;
  for (const Channel& channel : channels_) {
    if (channel.source != nullptr) count += channel.source->process_count();
  }
  return count;
}

control::SessionState Session::State() const {
  control::SessionState state{.config = config_,
                              .location = config_.is_snapshot || config_.destination.is_nowhere()
                                              ? ""
                                              : output_->Location(),
                              .trouble = Trouble(),
                              .notices = {notices_.begin(), notices_.end()}};
  for (const auto& [domain, trace] : traces_) state.unstored += trace.counter.Unstored();
  state.channels.resize(config_.channels.size());
  for (size_t i = 0; i < channels_.size(); ++i) {
    state.channels[i] = traces_.at(config_.channels[i].domain).counter.Of(channels_[i].index);
    if (channels_[i].source != nullptr)
      state.channels[i].processes = channels_[i].source->process_count();
  }
  return state;
}

uint64_t Session::ConsumedBytes() const {
  uint64_t bytes = 0;
  for (size_t i = 0; i < channels_.size(); ++i)
    bytes += traces_.at(config_.channels[i].domain).counter.Of(channels_[i].index).bytes;
  return bytes;
}

std::optional<recording::BufferUsage> Session::Usage(Domain domain,
                                                     const std::string& channel) const {
  for (size_t i = 0; i < channels_.size(); ++i) {
    if (config_.channels[i].domain == domain && config_.channels[i].name == channel &&
        channels_[i].source != nullptr) {
      return channels_[i].source->Usage();
    }
  }
  return std::nullopt;
}

bool Session::IsPending() const { return output_->IsPending() || !sending_snapshots_.empty(); }

std::string Session::Trouble() const {
  return sending_snapshots_.empty() ? output_->Trouble()
                                    : sending_snapshots_.front().output->Trouble();
}

const FinishedRotation* Session::FindRotation(uint64_t id) const {
  if (id == UINT64_MAX) return rotations_.empty() ? nullptr : &rotations_.back();
  const auto found = std::ranges::find(rotations_, id, &FinishedRotation::id);
  return found != rotations_.end() ? &*found : nullptr;
}

void Session::Notice(const Error& notice) {
  surroundings_.log(fmt::format("{}: {}", name(), notice.message));
  if (notices_.size() >= kMaxNotices) notices_.pop_front();
  notices_.push_back(notice.message);
  if (fresh_notices_.size() < kMaxNotices) fresh_notices_.push_back(notice);
}

}  // namespace weft::sessions
