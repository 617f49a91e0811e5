#include "ctf/chunk_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "ctf/metadata.h"

namespace weft::ctf {
namespace {

constexpr size_t kMaxGapStreams = 8;
// A gap's packets may be this late, so that many gaps at one moment need only one stream.
constexpr uint64_t kGapSlack = 1000;
constexpr size_t kMaxHeldBytes = size_t{24} << 20;
constexpr size_t kMaxUnwrittenMetadata = size_t{256} << 10;
constexpr size_t kMaxChannels = 4096;
// Given back when the disk fills, so that the loss and the end can still be recorded.
constexpr off_t kReserveSize = 32 << 10;
constexpr uint64_t kIdleAnnouncePeriod = 200'000'000;
constexpr uint64_t kMinCompactedGrowth = 64 << 10;

size_t CpuCount() {
  static const size_t kCount = std::clamp(sysconf(_SC_NPROCESSORS_ONLN), 1L, 128L);
  return kCount;
}

}  // namespace

ChunkWriter::ChunkWriter(std::string folder, std::shared_ptr<Lineage> lineage, uint64_t start_time)
    : folder_(std::move(folder)),
      reserve_path_(fmt::format("{}/{}", folder_, kReserveName)),
      lineage_(std::move(lineage)),
      metadata_(folder_, *lineage_),
      files_(folder_, *lineage_),
      start_time_(start_time),
      last_time_(start_time) {}

void ChunkWriter::Succeed(ChunkWriter& earlier) {
  static_cast<void>(earlier.Advance(0));
  metadata_.Inherit(earlier.metadata_.ClassBlocks());
  starts_settled_ = earlier.is_settled_;
}

ChunkWriter::~ChunkWriter() {
  if (!metadata_.is_open()) return;
  static_cast<void>(Advance(0));
  unlink(reserve_path_.c_str());
}

TraceNote ChunkWriter::FirstNote() const {
  TraceNote note = lineage_->trace;
  note.start_time = start_time_;
  return note;
}

Result<> ChunkWriter::HoldReserve() {
  WEFT_TRY_VALUE(fd, OpenFile(reserve_path_, O_WRONLY | O_CREAT | O_NOFOLLOW));
  errno = posix_fallocate(fd.get(), 0, kReserveSize);
  if (errno == ENOSPC || errno == EDQUOT) return FailErrno("cannot write in {}", folder_);
  return {};
}

Result<> ChunkWriter::Start() {
  const std::string index_folder = fmt::format("{}/{}", folder_, kIndexFolderName);
  std::error_code error;
  std::filesystem::create_directories(index_folder, error);
  Check(error ? Fail("cannot create {}: {}", folder_, error.message())
              : metadata_.Create(FirstNote()));
  if (metadata_.is_open()) {
    static_cast<void>(HoldReserve());
    compact_size_ = metadata_.size();
    if (std::exchange(starts_settled_, false)) static_cast<void>(Settle(start_time_));
  } else {
    rmdir(index_folder.c_str());
  }
  return Status();
}

ChunkState ChunkWriter::Save() {
  if (metadata_.is_open()) static_cast<void>(Advance(0));
  ChunkState state{folder_,        start_time_,          last_time_,
                   settled_time_,  unstored_.begin_time, unstored_.end_time,
                   unstored_.lost, metadata_.is_open(),  is_settled_ || starts_settled_};
  for (uint32_t stream = 0; stream < files_.count(); ++stream) {
    state.streams.push_back(files_[stream]);
  }
  return state;
}

Result<> ChunkWriter::Restore(ChunkState state) {
  last_time_ = state.last_time;
  settled_time_ = state.settled_time;
  CountUnstored(state.unstored_begin, state.unstored_end, state.unstored);
  if (!state.is_started) {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
    starts_settled_ = state.is_settled;
    static_cast<void>(Start());
    return {};
  }
  WEFT_TRY_VALUE(classes, metadata_.Reopen());
  written_classes_ = classes;
  compact_size_ = metadata_.size();
  WEFT_TRY(files_.Restore(std::move(state.streams)));
  for (uint32_t stream = 0; stream < files_.count(); ++stream) Enlist(stream);
  is_settled_ = true;  // As the file may say.
  Check(Resume());
  StoreUnstored();
  if (state.is_settled) static_cast<void>(Settle(last_time_));
  return {};
}

Result<> ChunkWriter::AddEmptyStream(StreamUse use) {
  if (failure_ || files_.count() > 0) return Status();
  const uint32_t stream = AddStream(0, use, start_time_);
  Check(metadata_.Flush());
  if (!failure_) {
    Check(files_.Append(stream, {.begin_time = start_time_, .end_time = start_time_}, {}));
  }
  files_.FlushIndexes();
  return Status();
}

Result<> ChunkWriter::DeclareChannel(const ChannelInfo& channel) {
  std::vector<ChannelInfo>& channels = lineage_->channels;
  if (channel.index >= kMaxChannels) return Fail("a trace has at most {} channels", kMaxChannels);
  if (channel.index > channels.size()) {
    return Fail("the channel {} is declared out of order", channel.name);
  }
  if (channel.index == channels.size()) channels.push_back(channel);
  return {};
}

// Chunks that are open together each get the declaration, and the first adds it to the lineage.
Result<> ChunkWriter::DeclareClass(uint32_t id, const EventClass& event) {
  std::vector<EventShape>& shapes = lineage_->shapes;
  if (id > shapes.size()) return Fail("the class {} is declared out of order", event.Name());
  WEFT_TRY(CheckEventClass(event));
  if (id == shapes.size()) shapes.emplace_back(event);
  return id < written_classes_ ? Status() : AddNote(ClassNote{id, event});
}

Result<> ChunkWriter::DeclareProcess(const ProcessInfo& process) {
  pids_[process.index] = process.pid;
  if (failure_ && late_notes_.size() < kReserveSize / 4) AppendBlock(late_notes_, process);
  return AddNote(process);
}

Result<> ChunkWriter::NameThread(uint32_t process, int32_t tid, const std::string& name) {
  return AddNote(ThreadNote{process, tid, name});
}

Result<> ChunkWriter::WritePacket(const Packet& packet) {
  if (packet.event_count == 0) return Status();
  if (!Knows(packet.process) || packet.begin_time > packet.end_time ||
      packet.end_time > INT64_MAX || packet.content.empty() ||
      packet.content.size() > kMaxPacketContent) {
    CountUnstored(last_time_, last_time_, packet.event_count);
    return Fail("a packet of {} events is malformed", packet.event_count);
  }
  if (!failure_) Check(Resume());
  if (failure_) {
    CountUnstored(packet.begin_time, packet.end_time, packet.event_count);
  } else if (const std::optional<uint32_t> stream = StreamForWhole(packet)) {
    Store(*stream, packet);
  } else {
    ChannelAt(packet.channel).splitter.Hold(packet);
    if (held_bytes() > kMaxHeldBytes) StoreHeld();
  }
  return Status();
}

Result<> ChunkWriter::WriteGap(const Gap& gap) {
  if (!failure_) Check(Resume());
  if (!failure_) Check(StoreGap(gap));
  if (failure_) {
    CountUnstored(gap.begin_time, gap.end_time, gap.lost);
  } else {
    lost_ += gap.lost;
  }
  return Status();
}

Result<> ChunkWriter::Advance(uint64_t time) {
  StoreHeld();
  for (const uint32_t process : std::exchange(released_, {})) pids_.erase(process);
  if (!failure_) Check(metadata_.Flush());
  files_.FlushIndexes();
  if (time > settled_time_) Announce(time);
  if (failure_) return Status();
  settled_time_ = std::max(settled_time_, time);
  if (metadata_.size() > compact_size_ + std::max(compact_size_ / 2, kMinCompactedGrowth)) {
    DropUnneededNotes();
  }
  return {};
}

// For those who follow the folder. A reader takes the time if its two copies agree.
void ChunkWriter::Announce(uint64_t time) {
  if (announced_time_ > last_time_ && time < announced_time_ + kIdleAnnouncePeriod) return;
  announced_time_ = time;
  const uint64_t twice[] = {time, time};
  if (const auto fd = OpenFile(reserve_path_, O_WRONLY | O_NOFOLLOW))
    static_cast<void>(WriteAll(fd->get(), AsBytes(twice), reserve_path_));
}

// Where files are limited, the metadata must not grow with every process that there ever was.
void ChunkWriter::DropUnneededNotes() {
  compact_size_ = metadata_.size();
  const auto is_limited = [](const ChannelInfo& c) { return c.file_size > 0 && c.file_count > 0; };
  if (lineage_->channels.empty() || !std::ranges::all_of(lineage_->channels, is_limited)) return;
  std::unordered_set<uint32_t> needed;
  for (uint32_t stream = 0; stream < files_.count(); ++stream) {
    for (const StoredFile& file : files_[stream].files) {
      needed.insert(file.processes.begin(), file.processes.end());
    }
  }
  // The file is as it was if this fails.
  static_cast<void>(metadata_.Rewrite(
      FirstNote(), [&](uint32_t process) { return Knows(process) || needed.contains(process); }));
  compact_size_ = metadata_.size();
}

Result<> ChunkWriter::RewriteMetadata() {
  WEFT_TRY(Advance(0));
  return metadata_.Rewrite(FirstNote(), [](uint32_t) { return true; });
}

EndNote ChunkWriter::Totalled(uint64_t time) const {
  EndNote end{.time = std::max(time, last_time_), .lost = unstored_.lost};
  for (uint32_t stream = 0; stream < files_.count(); ++stream) {
    end.removed_events += files_[stream].removed.events;
    end.removed_lost += files_[stream].removed.lost;
    for (const StoredFile& file : files_[stream].files) {
      end.events += file.events;
      end.lost += file.lost;
      end.gaps += file.gaps;
      if (file.size > 0) end.files.push_back({file.name, file.size});
    }
  }
  std::ranges::sort(end.files, {}, &FileSize::name);
  if (is_cut_off_) end.cut_off_time = std::max(start_time_, settled_time_);
  return end;
}

Result<> ChunkWriter::Settle(uint64_t time) {
  static_cast<void>(Advance(0));
  if (!metadata_.is_open()) return Status();
  if (is_settled_ && !HasUnstored() && time <= last_time_) return Status();
  static_cast<void>(AddEmptyStream(StreamUse::kWhole));
  unlink(reserve_path_.c_str());
  StoreUnstored();
  files_.FlushIndexes();
  std::string blocks;
  if (failure_) {
    blocks = std::exchange(late_notes_, {});
    AppendBlock(blocks, NoticeNote{"recording stopped: " + failure_->message});
    Check(metadata_.WriteNow(std::exchange(blocks, {})));
  }
  const EndNote end = Totalled(time);
  AppendBlock(blocks, end);
  const Result<> written = metadata_.WriteNow(blocks);
  Check(written);
  is_settled_ = is_settled_ || written;
  last_time_ = end.time;
  return Status();
}

void ChunkWriter::CutOff() {
  if (is_settled_) return;
  is_cut_off_ = true;
  static_cast<void>(Settle(settled_time_));
}

Result<> ChunkWriter::Resume() {
  if (!is_settled_) return {};
  std::string block;
  AppendBlock(block, ResumeNote{});
  WEFT_TRY(metadata_.WriteNow(block));
  is_settled_ = false;
  if (!failure_) static_cast<void>(HoldReserve());
  return {};
}

Result<> ChunkWriter::Close(uint64_t time) {
  if (std::exchange(is_closed_, true)) return Status();
  static_cast<void>(Settle(time));
  unlink(reserve_path_.c_str());
  metadata_.Close();
  files_.CloseDescriptors();
  return Status();
}

void ChunkWriter::Abandon() {
  is_closed_ = true;
  channels_.clear();
  metadata_.Close();
  files_.ReturnStreams(true);
}

void ChunkWriter::Refuse(const Error& error) {
  StoreHeld();
  if (!failure_) Check(metadata_.Flush());
  failure_ = error;
}

void ChunkWriter::Retry() {
  if (!failure_ || is_closed_) return;
  const bool was_settled = is_settled_;
  failure_.reset();
  if (!metadata_.is_open() && !Start()) return;
  Check(HoldReserve());
  if (!failure_) Check(metadata_.Flush());
  if (failure_) return;
  late_notes_ = {};
  if (std::exchange(dropped_notes_, false)) pids_.clear();
  StoreUnstored();
  if (was_settled) static_cast<void>(Settle(last_time_));
}

SinkTotals ChunkWriter::Totals() const {
  return {events_, lost_ + unstored_.lost, metadata_.written_bytes() + files_.written_bytes()};
}

size_t ChunkWriter::held_bytes() const {
  size_t bytes = 0;
  for (const Channel& channel : channels_) bytes += channel.splitter.held_bytes();
  return bytes;
}

Result<> ChunkWriter::Status() const {
  if (failure_) return tl::unexpected(*failure_);
  return {};
}

void ChunkWriter::Check(const Result<>& result) {
  if (!result && !failure_) failure_ = result.error();
}

Result<> ChunkWriter::AddNote(const Note& note) {
  const bool is_full = metadata_.unwritten_size() > kMaxUnwrittenMetadata;
  const bool is_vital =
      std::holds_alternative<ClassNote>(note) || std::holds_alternative<StreamNote>(note);
  if (failure_ && is_full && !is_vital) {
    dropped_notes_ = true;
    return Status();
  }
  metadata_.Add(note);
  if (is_full && !failure_) Check(metadata_.Flush());
  return Status();
}

// One that was never declared stands for the first.
ChunkWriter::Channel& ChunkWriter::ChannelAt(uint32_t index) {
  if (index >= lineage_->channels.size()) index = 0;
  while (index >= channels_.size()) {
    channels_.push_back({.splitter = PacketSplitter(std::max<size_t>(CpuCount(), 4))});
  }
  return channels_[index];
}

void ChunkWriter::Enlist(uint32_t stream) {
  const StreamCounters& counters = files_[stream].now;
  Channel& channel = ChannelAt(counters.channel);
  if (counters.use == StreamUse::kWhole) channel.whole_streams.push_back({stream});
  if (counters.use == StreamUse::kGaps) channel.gap_streams.push_back(stream);
}

uint32_t ChunkWriter::AddStream(uint32_t channel, StreamUse use, uint64_t time) {
  const uint32_t number = files_.Add(channel < lineage_->channels.size() ? channel : 0, use, time);
  Enlist(number);
  const StreamState& stream = files_[number];
  if (stream.name != fmt::format("stream_{}", stream.first.id) || stream.first.sequence != 0 ||
      stream.file_size > 0) {
    metadata_.Add(StreamNote{stream.name, stream.first.id, stream.first.sequence,
                             stream.first.discarded, stream.file_size > 0});
  }
  return number;
}

// A stream that can take the packet as it is. Of those, the one that was busy latest leaves the
// others for packets that start earlier.
std::optional<uint32_t> ChunkWriter::StreamForWhole(const Packet& packet) {
  std::vector<WholeStream>& streams = ChannelAt(packet.channel).whole_streams;
  WholeStream* best = nullptr;
  for (WholeStream& stream : streams) {
    const uint64_t last_time = files_.LastTime(stream.number);
    if (last_time > packet.begin_time) continue;
    if (stream.process == packet.process && stream.cpu == packet.cpu) return stream.number;
    if (best == nullptr || last_time > files_.LastTime(best->number)) best = &stream;
  }
  if (best == nullptr) {
    if (streams.size() >= CpuCount() + 14) return std::nullopt;
    AddStream(packet.channel, StreamUse::kWhole, packet.begin_time);
    best = &streams.back();
  }
  best->process = packet.process;
  best->cpu = packet.cpu;
  return best->number;
}

void ChunkWriter::Store(uint32_t stream, Packet packet) {
  if (!failure_) Check(metadata_.Flush());
  const uint64_t file_size = files_[stream].file_size;
  const size_t most =
      file_size > 0 ? file_size - std::min<uint64_t>(file_size, sizeof(PacketHead)) : SIZE_MAX;
  while (packet.event_count > 0) {
    const Packet piece = TakeFront(packet, lineage_->shapes, UINT64_MAX, most);
    if (!failure_) {
      Check(files_.Append(stream,
                          {.process = piece.process,
                           .event_count = piece.event_count,
                           .settled_time = settled_time_,
                           .begin_time = piece.begin_time,
                           .end_time = piece.end_time,
                           .pid = pids_[piece.process],
                           .cpu = piece.cpu},
                          piece.content));
    }
    if (failure_) {
      CountUnstored(piece.begin_time, piece.end_time, piece.event_count);
    } else {
      events_ += piece.event_count;
      last_time_ = std::max(last_time_, piece.end_time);
    }
  }
}

void ChunkWriter::StoreHeld() {
  for (uint32_t index = 0; index < channels_.size(); ++index) {
    std::vector<uint32_t>& lanes = channels_[index].lane_streams;
    channels_[index].splitter.Flush(lineage_->shapes, [&](uint32_t lane, const Packet& piece) {
      while (lane >= lanes.size())
        lanes.push_back(AddStream(index, StreamUse::kPieces, start_time_));
      Store(lanes[lane], piece);
    });
  }
}

// babeltrace2 places a loss between the ends of two packets, so a gap takes two. Where a stream has
// several files, it orders packets by their begin times and reverses those that tie, so none may.
Result<> ChunkWriter::StoreGap(const Gap& gap) {
  const std::vector<uint32_t>& streams = ChannelAt(gap.channel).gap_streams;
  if (streams.empty()) AddStream(gap.channel, StreamUse::kGaps, gap.begin_time);
  const auto last_time = [this](uint32_t stream) { return files_.LastTime(stream); };
  uint32_t stream = *std::ranges::min_element(streams, {}, last_time);
  if (last_time(stream) > gap.begin_time + kGapSlack && streams.size() < kMaxGapStreams &&
      !failure_) {
    stream = AddStream(gap.channel, StreamUse::kGaps, gap.begin_time);
  }
  // After a failure, the reserve has room for a few notes.
  if (!failure_ || metadata_.unwritten_size() < kReserveSize / 8) WEFT_TRY(metadata_.Flush());
  const GapTrailer exact{gap.begin_time, std::max(gap.begin_time, gap.end_time), gap.lost};
  const bool known = Knows(gap.process);
  const auto after = [](uint64_t time) { return std::min<uint64_t>(time + 1, INT64_MAX); };
  PacketHead head{.process = known ? gap.process : kAnyProcess,
                  .begin_time = std::max(gap.begin_time, after(last_time(stream))),
                  .pid = known ? pids_[gap.process] : 0,
                  .cpu = gap.cpu};
  head.end_time = head.begin_time;
  WEFT_TRY(files_.Append(stream, head, {}));
  head.begin_time = after(head.begin_time);
  head.end_time = std::max(head.begin_time, exact.end_time);
  WEFT_TRY(files_.Append(stream, head, AsBytes(exact), gap.lost));
  last_time_ = std::max(last_time_, exact.end_time);
  return {};
}

void ChunkWriter::StoreUnstored() {
  if (!HasUnstored()) return;
  Result<> stored = Resume();
  if (stored) stored = StoreGap(unstored_);
  Check(stored);
  if (stored) lost_ += TakeUnstored()->lost;
}

std::optional<Gap> ChunkWriter::TakeUnstored() {
  if (!HasUnstored()) return std::nullopt;
  return std::exchange(unstored_, {.process = kAnyProcess, .begin_time = UINT64_MAX});
}

void ChunkWriter::CountUnstored(uint64_t begin_time, uint64_t end_time, uint64_t count) {
  unstored_.begin_time = std::min(unstored_.begin_time, begin_time);
  unstored_.end_time = std::max(unstored_.end_time, end_time);
  unstored_.lost += count;
}

}  // namespace weft::ctf
