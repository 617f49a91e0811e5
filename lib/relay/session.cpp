#include "relay/session.h"

#include <algorithm>

#include "net/connection.h"
#include "relay/log.h"

namespace weft::relay {
namespace {

constexpr size_t kMaxTraces = 16;
constexpr size_t kMaxClasses = 1 << 20;
constexpr size_t kMaxProcesses = 1 << 16;
constexpr size_t kMaxRotationsInProgress = 64;
constexpr size_t kMaxRotationReports = 8192;
constexpr size_t kMaxThreadName = 256;
// What notes and empty chunks may add, once packets are refused.
constexpr uint64_t kQuotaSlack = 16 << 20;

constexpr uint64_t kSaveBytes = 4 << 20;
constexpr uint64_t kSaveDelay = 200'000'000;
constexpr uint64_t kIdleSaveDelay = 2'000'000'000;
// An event that was being written during a pass comes with the next.
constexpr uint64_t kLateness = 2'000'000;

Result<> SaveRecord(Checkpoint& checkpoint, const SessionRecord& record) {
  std::string bytes;
  wire::Encode(bytes, record);
  return checkpoint.Save(bytes);
}

}  // namespace

std::optional<SessionRecord> LoadRecord(Checkpoint& checkpoint) {
  const std::string bytes = checkpoint.Load().value_or("");
  Bytes rest = ctf::TextBytes(bytes);
  SessionRecord record;
  if (!wire::Decode(rest, record)) return std::nullopt;
  return record;
}

// Passes what one trace's writers do to the viewers' feeds.
class Session::Broadcast final : public ctf::WriterObserver {
 public:
  template <typename Visit>
  void Each(Visit visit) {
    std::erase_if(feeds, [](const auto& feed) { return feed.expired(); });
    for (const std::weak_ptr<LiveFeed>& feed : feeds) visit(*feed.lock());
  }

  void OnMetadata(std::string_view blocks) override {
    Each([&](LiveFeed& feed) { feed.OnMetadata(blocks); });
  }
  void OnPacket(const std::string& folder, const ctf::StoredFile& file, const ctf::PacketHead& head,
                uint64_t lost) override {
    Each([&](LiveFeed& feed) { feed.OnPacket(folder, file, head, lost); });
  }
  void OnMoved(const std::string& from, const std::string& to) override {
    Each([&](LiveFeed& feed) { feed.OnMoved(from, to); });
  }

  void Feed(Attachment& attachment, bool from_start) {
    feeds.push_back(attachment.feeds.emplace_back(
        std::make_shared<LiveFeed>(attachment.context, *trace, from_start)));
    attachment.feeds.back()->OnDelivered(delivered_time);
  }

  store::ChunkedTrace* trace = nullptr;
  std::vector<std::weak_ptr<LiveFeed>> feeds;
  uint64_t delivered_time = 0;
};

// Carries out one step. A repeated declaration that the session still knows is passed over.
struct Session::Steps {
  Session& session;
  store::FolderOutput& output;
  bool is_repeated;

  template <typename Step>
  Result<> operator()(const Step& step) {
    if constexpr (std::is_same_v<Step, wire::OpenTrace>) {
      return Open(step);
    } else if constexpr (requires { step.trace; }) {
      if (step.trace >= session.traces_.size())
        return Fail("a step names a trace that is not open");
      return Take(step, *session.traces_[step.trace]->trace);
    } else if constexpr (wire::IsStep(wire::TypeOf<Step>())) {
      return is_repeated ? Fail("a step cannot be repeated") : Take(step);
    } else {
      return Fail("a message is out of turn");
    }
  }

  Result<> Open(const wire::OpenTrace& step) {
    if (is_repeated && step.trace < session.traces_.size()) return {};
    if (step.trace != session.traces_.size()) return Fail("a trace is opened out of order");
    if (step.trace >= kMaxTraces) return Fail("a session has at most {} traces", kMaxTraces);
    if (step.note.version != ctf::kFormatVersion || step.note.start_time > INT64_MAX) {
      return Fail(
          "its traces have format version {}, and this relay writes {}; upgrade the older end",
          step.note.version, ctf::kFormatVersion);
    }
    auto broadcast = std::make_unique<Broadcast>();
    WEFT_TRY_VALUE(trace, output.AddTrace(step.subfolder, step.note, broadcast.get()));
    broadcast->trace = trace;
    for (const std::weak_ptr<Attachment>& weak : session.attachments_) {
      if (const auto attachment = weak.lock()) broadcast->Feed(*attachment, true);
    }
    session.traces_.push_back(std::move(broadcast));
    session.save_time_ = 0;
    return {};
  }

  Result<> Take(const wire::DeclareChannel& step, store::ChunkedTrace& trace) {
    if (step.channel.index >= session.settings_.max_sender_streams) {
      return Fail("it has more channels than its limit of {} streams (--max-sender-streams)",
                  session.settings_.max_sender_streams);
    }
    return trace.DeclareChannel(step.channel);
  }

  Result<> Take(const wire::DeclareClass& step, store::ChunkedTrace& trace) {
    if (is_repeated && step.note.id < trace.lineage().shapes.size()) return {};
    if (step.note.id >= kMaxClasses)
      return Fail("a trace has at most {} event classes", kMaxClasses);
    return trace.DeclareClass(step.note.id, step.note.event);
  }

  static Result<> Take(const wire::DeclareProcess& step, store::ChunkedTrace& trace) {
    if (!trace.Has(step.process.index) && trace.process_count() >= kMaxProcesses)
      return Fail("a trace has at most {} processes at a time", kMaxProcesses);
    return trace.DeclareProcess(step.process);
  }

  static Result<> Take(const wire::ReleaseProcess& step, store::ChunkedTrace& trace) {
    trace.ReleaseProcess(step.process);
    return {};
  }

  static Result<> Take(const wire::NameThread& step, store::ChunkedTrace& trace) {
    return trace.NameThread(step.process, step.tid, step.name.substr(0, kMaxThreadName));
  }

  static Result<> Take(const wire::AddNotice& step, store::ChunkedTrace& trace) {
    return trace.AddNotice(step.text);
  }

  Result<> Take(const wire::WritePacket& step, store::ChunkedTrace& trace) {
    if (!trace.Has(step.packet.process) || step.packet.content.empty() ||
        step.packet.content.size() > kMaxPacketContent) {
      return Fail("a packet of {} events is malformed", step.packet.event_count);
    }
    session.FollowLimits();
    return trace.WritePacket(step.packet);
  }

  static Result<> Take(const wire::WriteGap& step, store::ChunkedTrace& trace) {
    return trace.WriteGap(step.gap);
  }

  Result<> Take(const wire::Advance& step, store::ChunkedTrace& trace) {
    const uint64_t time = std::min<uint64_t>(step.time, INT64_MAX);
    session.FollowLimits();
    WEFT_TRY(trace.Advance(time));
    session.Deliver(step.trace, time - std::min(time, kLateness));
    return {};
  }

  Result<> Take(const wire::CloseTrace& step, store::ChunkedTrace& trace) {
    static_cast<void>(
        trace.Close(std::min<uint64_t>(step.time, INT64_MAX)));  // The status says why.
    session.traces_[step.trace]->Each([](LiveFeed& feed) { feed.OnEnd(); });
    return {};
  }

  Result<> Take(const wire::Rotate& step) {
    if (step.time > INT64_MAX) return Fail("a rotation has an impossible time");
    if (output.rotations_in_progress() >= kMaxRotationsInProgress)
      return Fail("a session has at most {} rotations in progress", kMaxRotationsInProgress);
    if (session.record_.rotations.size() >= kMaxRotationReports)
      return Fail("it has not heard of its last {} rotations", kMaxRotationReports);
    session.record_.rotation_offset = step.id - output.next_rotation();
    WEFT_TRY(output.Rotate(step.time));
    return {};
  }

  Result<> Take(const wire::Clear& step) {
    if (!session.settings_.allows_clear)
      return Complain(Fail("this relay does not clear sessions (--disallow-clear)"));
    return Complain(output.Clear(std::min<uint64_t>(step.time, INT64_MAX)));
  }

  Result<> Take(const wire::Settle& step) {
    const uint64_t time = std::min<uint64_t>(step.time, INT64_MAX);
    static_cast<void>(output.Settle(time));  // The status says why.
    for (uint32_t trace = 0; trace < session.traces_.size(); ++trace) session.Deliver(trace, time);
    return {};
  }

  Result<> Take(const wire::Regenerate& step) {
    return Complain(output.Regenerate(step.epoch_offset));
  }

  Result<> Take(const wire::Close& step) {
    session.record_.is_closed = true;
    static_cast<void>(Complain(output.Close(std::min<uint64_t>(step.time, INT64_MAX))));
    session.EndViewing();
    return {};
  }

  // Sending the step again would not help.
  Result<> Complain(const Result<>& result) {
    session.complaint_ = result ? "" : result.error().message;
    return {};
  }
};

Session::Session(const Settings& settings, Folders& folders, Checkpoint checkpoint,
                 SessionRecord record)
    : settings_(settings),
      folders_(folders),
      checkpoint_(std::move(checkpoint)),
      record_(std::move(record)),
      output_(std::make_unique<store::FolderOutput>(folders.Absolute(record_.folder))) {
  folders_.BeginUse(record_.folder);
}

Session::~Session() {
  EndViewing();
  folders_.EndUse(record_.folder);
}

Result<std::unique_ptr<Session>> Session::Open(const Settings& settings, Folders& folders,
                                               Checkpoint checkpoint, SessionRecord record) {
  if (folders.IsLost(record.folder, record.owner))
    return tl::unexpected(Error{"its folder has been removed or moved", ENOENT});
  auto session =
      std::make_unique<Session>(settings, folders, std::move(checkpoint), std::move(record));
  auto& traces = session->traces_;
  WEFT_TRY(session->output_->Restore(std::move(session->record_.output), [&] {
    return traces.emplace_back(std::make_unique<Broadcast>()).get();
  }));
  for (size_t i = 0; i < traces.size(); ++i) traces[i]->trace = session->output_->traces()[i].get();
  session->counted_usage_ = static_cast<int64_t>(session->Totals().bytes);
  session->record_.is_put_away = false;
  session->output_->OnMoves([&self = *session] { self.Save(); });
  session->Save();
  if (!session->save_trouble_.empty()) return Fail("{}", session->save_trouble_);
  return session;
}

Result<> Session::Apply(const wire::Frame& frame) {
  if (has_lost_folder_) return {};  // It comes again.
  WEFT_TRY_VALUE(message, wire::DecodeMessage(frame));
  const bool is_repeated = (frame.flags() & wire::kRepeated) != 0;
  if (record_.is_closed) return is_repeated ? Result<>() : Fail("the session is closed");
  const uint8_t type = frame.type();
  if (type != wire::TypeOf<wire::Advance>() && type <= wire::TypeOf<wire::Rotate>()) {
    WEFT_TRY(folders_.CheckQuota(record_.host, kQuotaSlack));
  }
  // Counted first, since the step itself may save a checkpoint.
  const uint64_t before = std::exchange(record_.steps, record_.steps + (is_repeated ? 0 : 1));
  const uint64_t saves_before = status_.stored;
  if (Result<> done = std::visit(Steps{*this, *output_, is_repeated}, message); !done) {
    record_.steps = before;
    return done;
  }
  if (is_repeated) return {};
  wants_declarations_ = false;
  unsaved_bytes_ += frame.bytes.size();
  const uint64_t delay = type > wire::TypeOf<wire::Advance>() || status_.stored != saves_before ? 0
                         : type == wire::TypeOf<wire::Advance>() ? kIdleSaveDelay
                                                                 : kSaveDelay;
  save_time_ = std::min(save_time_, net::Now() + delay);
  return {};
}

// Past a limit, events are counted lost, as on a full disk.
void Session::FollowLimits() {
  Result<> allowed;
  if (settings_.max_sender_disk > 0) {
    auto usage = static_cast<int64_t>(Totals().bytes);
    for (const auto& broadcast : traces_)
      usage -= static_cast<int64_t>(broadcast->trace->RemovedBytes());
    folders_.AddUsage(record_.host, usage - std::exchange(counted_usage_, usage));
    allowed = folders_.CheckQuota(record_.host);
  }
  if (allowed && stream_count() > settings_.max_sender_streams) {
    allowed =
        Fail("the session has more than {} streams (--max-sender-streams); rotate or clear it",
             settings_.max_sender_streams);
  }
  if (allowed && !is_refusing_) return;
  is_refusing_ = !allowed;
  for (const auto& broadcast : traces_) {
    broadcast->trace->Refuse(allowed ? std::nullopt : std::optional(allowed.error()));
  }
}

void Session::Commit(bool hurry) {
  if (save_time_ != UINT64_MAX) {
    // A checkpoint in the middle of a pass makes the packets that are held take more streams.
    const bool is_holding = held_bytes() > 0;
    const uint64_t most = std::min(is_holding ? UINT64_MAX : kSaveBytes, sender_budget_ / 5);
    if (hurry || unsaved_bytes_ >= most ||
        net::Now() >= save_time_ + (is_holding ? kIdleSaveDelay : 0))
      Save();
  }
  // With hundreds of senders, there are no descriptors to spare between turns.
  for (const auto& broadcast : traces_) {
    for (ctf::ChunkWriter* writer : broadcast->trace->Writers()) writer->CloseDescriptors();
  }
}

void Session::Save() {
  has_lost_folder_ = has_lost_folder_ || folders_.IsLost(record_.folder, record_.owner);
  if (has_lost_folder_) return;
  for (const FinishedRotation& rotation : output_->TakeFinishedRotations()) {
    const uint64_t id = rotation.id + record_.rotation_offset;
    // One that failed after it was saved comes again.
    std::erase_if(record_.rotations, [id](const auto& report) { return report.id == id; });
    record_.rotations.push_back({id, rotation.location.substr(settings_.output.size() + 1),
                                 rotation.error.value_or(Error{}).message});
  }
  record_.output = output_->Save();
  const Result<> saved = SaveRecord(checkpoint_, record_);
  record_.output = {};
  save_trouble_ = saved ? "" : saved.error().message;
  save_time_ = saved ? UINT64_MAX : net::Now() + kSaveDelay;
  unsaved_bytes_ = 0;
  has_new_status_ = true;

  std::string trouble = !saved ? save_trouble_ : output_->Trouble();
  if (trouble.empty()) trouble = complaint_;
  if (trouble != status_.trouble)
    Log(fmt::format("{}: {}", record_.folder, trouble.empty() ? "storing again" : trouble));
  status_.trouble = std::move(trouble);
  if (!saved) return;
  status_.stored = record_.steps;
  status_.rotations = record_.rotations;
  status_.totals.clear();
  for (const auto& broadcast : traces_) status_.totals.push_back(broadcast->trace->Totals());
}

void Session::PutAway() {
  Save();
  const bool is_saved = save_trouble_.empty() && !has_lost_folder_;
  for (const auto& broadcast : traces_) {
    broadcast->Each([](LiveFeed& feed) { feed.OnCutOff(); });
    for (ctf::ChunkWriter* writer : broadcast->trace->Writers()) writer->CutOff();
  }
  EndViewing();
  // The files are now past the checkpoint, which changes only in saying that they need no mending.
  if (std::optional<SessionRecord> record = is_saved ? LoadRecord(checkpoint_) : std::nullopt) {
    record->is_put_away = true;
    static_cast<void>(SaveRecord(checkpoint_, *record));
  }
}

void Session::ConfirmRotations(uint64_t seen) {
  const auto is_seen = [seen](const wire::RotationReport& report) { return report.id < seen; };
  std::erase_if(record_.rotations, is_seen);
  std::erase_if(status_.rotations, is_seen);
}

std::optional<wire::Status> Session::TakeStatus(bool again) {
  if (!std::exchange(has_new_status_, false) && !again) return std::nullopt;
  return status_;
}

std::shared_ptr<Attachment> Session::Attach(uint64_t& next_id, bool wants_notes, bool from_start) {
  uint64_t backlog = 0;
  for (const auto& broadcast : traces_) {
    for (const ctf::ChunkWriter* writer : broadcast->trace->Writers()) {
      for (uint32_t stream = 0; stream < writer->files().count(); ++stream) {
        for (const ctf::StoredFile& file : writer->files()[stream].files) backlog += file.size;
      }
    }
  }
  auto attachment = std::make_shared<Attachment>(Attachment{std::make_shared<LiveFeed::Context>(
      LiveFeed::Context{&next_id, wants_notes, record_.folder})});
  for (const auto& broadcast : traces_)
    broadcast->Feed(*attachment, from_start || backlog <= settings_.live_backlog);
  viewer_count();
  attachments_.push_back(attachment);
  return attachment;
}

void Session::Deliver(uint32_t trace, uint64_t time) {
  Broadcast& broadcast = *traces_[trace];
  broadcast.delivered_time = std::max(broadcast.delivered_time, time);
  broadcast.Each([time](LiveFeed& feed) { feed.OnDelivered(time); });
}

void Session::EndViewing() {
  for (const auto& broadcast : traces_) broadcast->Each([](LiveFeed& feed) { feed.OnEnd(); });
  for (const std::weak_ptr<Attachment>& weak : std::exchange(attachments_, {})) {
    if (const auto attachment = weak.lock()) attachment->has_ended = true;
  }
}

size_t Session::viewer_count() {
  std::erase_if(attachments_, [](const auto& attachment) { return attachment.expired(); });
  return attachments_.size();
}

size_t Session::held_bytes() const {
  size_t bytes = 0;
  for (const auto& broadcast : traces_) {
    for (const ctf::ChunkWriter* writer : broadcast->trace->Writers())
      bytes += writer->held_bytes();
  }
  return bytes;
}

size_t Session::stream_count() const {
  size_t count = 0;
  for (const auto& broadcast : traces_) {
    const std::vector<ctf::ChunkWriter*> writers = broadcast->trace->Writers();
    if (!writers.empty()) count += writers.back()->files().count();
  }
  return count;
}

SinkTotals Session::Totals() const {
  SinkTotals sum;
  for (const auto& broadcast : traces_) {
    const SinkTotals totals = broadcast->trace->Totals();
    sum = {sum.events + totals.events, sum.lost + totals.lost, sum.bytes + totals.bytes};
  }
  return sum;
}

}  // namespace weft::relay
