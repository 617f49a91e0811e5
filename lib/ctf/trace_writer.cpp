#include "ctf/trace_writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <random>

#include "base/file.h"
#include "ctf/metadata.h"
#include "ctf/packet_splitter.h"
#include "ctf/stream_files.h"
#include "schema/event_shape.h"

namespace weft::ctf {
namespace {

constexpr size_t kMaxGapStreams = 8;
constexpr size_t kMaxHeldBytes = size_t{24} << 20;
constexpr size_t kMaxUnwrittenMetadata = size_t{256} << 10;
// Given back when the disk fills, so that the loss and the end can still be recorded.
constexpr off_t kReserveSize = 32 << 10;

int64_t Now(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

// The tightest of several samples, since any one may be interrupted.
int64_t MeasureEpochOffset() {
  int64_t offset = 0;
  int64_t tightest = INT64_MAX;
  for (int i = 0; i < 10; ++i) {
    const int64_t before = Now(CLOCK_MONOTONIC);
    const int64_t real = Now(CLOCK_REALTIME);
    const int64_t width = Now(CLOCK_MONOTONIC) - before;
    if (width >= tightest) continue;
    tightest = width;
    offset = real - (before + width / 2);
  }
  return offset;
}

TraceNote DescribeTrace(uint64_t start_time) {
  TraceNote trace{.start_time = start_time, .epoch_offset = MeasureEpochOffset()};
  std::random_device random;
  for (uint8_t& byte : trace.uuid) byte = random();
  trace.uuid[6] = (trace.uuid[6] & 0x0f) | 0x40;
  trace.uuid[8] = (trace.uuid[8] & 0x3f) | 0x80;
  trace.boot_id =
      ParseUuid(ReadFile("/proc/sys/kernel/random/boot_id").value_or("")).value_or(trace.uuid);
  if (utsname names{}; uname(&names) == 0) trace.host = names.nodename;
  return trace;
}

size_t CpuCount() { return std::clamp(sysconf(_SC_NPROCESSORS_ONLN), 1L, 128L); }

class TraceWriter final : public TraceSink {
 public:
  TraceWriter(const std::string& folder, const TraceNote& trace, ScopedFd metadata)
      : metadata_path_(fmt::format("{}/{}", folder, kMetadataName)),
        reserve_path_(fmt::format("{}/{}", folder, kReserveName)),
        metadata_(std::move(metadata)),
        files_(folder, trace.uuid),
        max_whole_streams_(CpuCount() + 14),
        splitter_(std::max<size_t>(CpuCount(), 4)),
        last_time_(trace.start_time) {
    AppendBlock(unwritten_metadata_, trace);
  }

  ~TraceWriter() override {
    if (metadata_) static_cast<void>(Advance(0));
    unlink(reserve_path_.c_str());
  }

  Result<> Start() {
    WEFT_TRY(FlushMetadata());
    // babeltrace2 refuses a trace without a stream.
    gap_streams_.push_back(files_.Add());
    WEFT_TRY(
        files_.Append(gap_streams_[0], {.begin_time = last_time_, .end_time = last_time_}, {}));
    files_.FlushIndexes();
    if (const auto reserve = OpenFile(reserve_path_, O_WRONLY | O_CREAT | O_EXCL)) {
      posix_fallocate(reserve->get(), 0, kReserveSize);
    }
    return {};
  }

  Result<> DeclareClass(uint32_t id, const EventClass& event) override {
    if (id != shapes_.size()) return Fail("the class {} is declared out of order", event.Name());
    WEFT_TRY(CheckEventClass(event));
    shapes_.emplace_back(event);
    return AddNote(ClassNote{id, event});
  }

  Result<> DeclareProcess(const ProcessInfo& process) override {
    if (process.index > pids_.size()) {
      return Fail("process {} is declared out of order", process.pid);
    }
    if (process.index == pids_.size()) pids_.emplace_back();
    pids_[process.index] = process.pid;
    if (failure_ && late_notes_.size() < kReserveSize / 4) AppendBlock(late_notes_, process);
    return AddNote(process);
  }

  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override {
    return AddNote(ThreadNote{process, tid, name});
  }

  Result<> AddNotice(const std::string& text) override { return AddNote(NoticeNote{text}); }

  Result<> WritePacket(const Packet& packet) override {
    if (packet.event_count == 0) return Status();
    if (packet.process >= pids_.size() || packet.begin_time > packet.end_time ||
        packet.content.empty() || packet.content.size() > kMaxPacketContent) {
      CountUnstored(packet.begin_time, packet.end_time, packet.event_count);
      return Fail("a packet of {} events is malformed", packet.event_count);
    }
    if (const std::optional<uint32_t> stream = StreamForWhole(packet)) {
      Store(*stream, packet);
    } else {
      splitter_.Hold(packet);
      if (splitter_.held_bytes() > kMaxHeldBytes) StoreHeld();
    }
    return Status();
  }

  Result<> WriteGap(const Gap& gap) override {
    if (gap.lost == 0) return Status();
    if (!failure_) Check(FlushMetadata());
    if (!failure_) Check(StoreGap(gap));
    if (failure_) {
      CountUnstored(gap.begin_time, gap.end_time, gap.lost);
    } else {
      lost_ += gap.lost;
    }
    return Status();
  }

  Result<> Advance(uint64_t time) override {
    StoreHeld();
    if (!failure_) Check(FlushMetadata());
    files_.FlushIndexes();
    if (!failure_) settled_time_ = std::max(settled_time_, time);
    return Status();
  }

  Result<> Close(uint64_t time) override {
    if (!metadata_) return Status();
    static_cast<void>(Advance(time));
    unlink(reserve_path_.c_str());
    if (unstored_.lost > 0) Check(StoreGap(unstored_));
    files_.FlushIndexes();
    if (failure_) {
      unwritten_metadata_ = late_notes_;
      AppendBlock(unwritten_metadata_, NoticeNote{"recording stopped: " + failure_->message});
      Check(FlushMetadata());
      unwritten_metadata_.clear();
    }
    AppendBlock(unwritten_metadata_, EndNote{.time = std::max(time, last_time_),
                                             .events = events_,
                                             .lost = Totals().lost,
                                             .gaps = gaps_,
                                             .stream_sizes = files_.Sizes()});
    Check(FlushMetadata());
    metadata_.Close();
    return Status();
  }

  SinkTotals Totals() const override {
    return {events_, lost_ + unstored_.lost,
            metadata_size_ + files_.stream_bytes() + files_.index_bytes()};
  }

 private:
  struct WholeStream {
    uint32_t number;
    uint32_t process;
    uint32_t cpu;
  };

  Result<> Status() const {
    if (failure_) return tl::unexpected(*failure_);
    return {};
  }

  void Check(const Result<>& result) {
    if (!result && !failure_) failure_ = result.error();
  }

  Result<> AddNote(const Note& note) {
    if (failure_) return Status();
    AppendBlock(unwritten_metadata_, note);
    if (unwritten_metadata_.size() > kMaxUnwrittenMetadata) Check(FlushMetadata());
    return Status();
  }

  Result<> FlushMetadata() {
    WEFT_TRY(AppendWhole(metadata_.get(), metadata_size_, TextBytes(unwritten_metadata_), {},
                         metadata_path_));
    metadata_size_ += unwritten_metadata_.size();
    unwritten_metadata_.clear();
    return {};
  }

  // A stream that can take the packet as it is. Of those, the one that was busy latest leaves the
  // others for packets that start earlier.
  std::optional<uint32_t> StreamForWhole(const Packet& packet) {
    WholeStream* best = nullptr;
    for (WholeStream& stream : whole_streams_) {
      const uint64_t last_time = files_.LastTime(stream.number);
      if (last_time > packet.begin_time) continue;
      if (stream.process == packet.process && stream.cpu == packet.cpu) return stream.number;
      if (best == nullptr || last_time > files_.LastTime(best->number)) best = &stream;
    }
    if (best == nullptr) {
      if (whole_streams_.size() >= max_whole_streams_) return std::nullopt;
      best = &whole_streams_.emplace_back(WholeStream{.number = files_.Add()});
    }
    best->process = packet.process;
    best->cpu = packet.cpu;
    return best->number;
  }

  void Store(uint32_t stream, const Packet& packet) {
    if (!failure_) Check(FlushMetadata());
    if (!failure_) {
      Check(files_.Append(stream,
                          {.process = packet.process,
                           .event_count = packet.event_count,
                           .settled_time = settled_time_,
                           .begin_time = packet.begin_time,
                           .end_time = packet.end_time,
                           .pid = pids_[packet.process],
                           .cpu = packet.cpu},
                          packet.content));
    }
    if (failure_) {
      CountUnstored(packet.begin_time, packet.end_time, packet.event_count);
      return;
    }
    events_ += packet.event_count;
    last_time_ = std::max(last_time_, packet.end_time);
  }

  void StoreHeld() {
    splitter_.Flush(shapes_, [this](uint32_t lane, const Packet& piece) {
      while (lane >= lane_streams_.size()) lane_streams_.push_back(files_.Add());
      Store(lane_streams_[lane], piece);
    });
  }

  // babeltrace2 places a loss between the ends of two packets, so a gap takes two.
  Result<> StoreGap(const Gap& gap) {
    const auto last_time = [this](uint32_t stream) { return files_.LastTime(stream); };
    uint32_t stream = *std::ranges::min_element(gap_streams_, {}, last_time);
    if (last_time(stream) > gap.begin_time && gap_streams_.size() < kMaxGapStreams && !failure_) {
      stream = gap_streams_.emplace_back(files_.Add());
    }
    const GapTrailer exact{gap.begin_time, std::max(gap.begin_time, gap.end_time), gap.lost};
    const bool known = gap.process < pids_.size();
    PacketHead head{.process = known ? gap.process : kAnyProcess,
                    .begin_time = std::max(gap.begin_time, last_time(stream)),
                    .pid = known ? pids_[gap.process] : 0,
                    .cpu = gap.cpu};
    head.end_time = head.begin_time;
    WEFT_TRY(files_.Append(stream, head, {}));
    head.end_time = std::max(head.begin_time, exact.end_time);
    WEFT_TRY(files_.Append(stream, head, AsBytes(exact), gap.lost));
    ++gaps_;
    last_time_ = std::max(last_time_, exact.end_time);
    return {};
  }

  void CountUnstored(uint64_t begin_time, uint64_t end_time, uint64_t count) {
    unstored_.begin_time = std::min(unstored_.begin_time, begin_time);
    unstored_.end_time = std::max(unstored_.end_time, end_time);
    unstored_.lost += count;
  }

  std::string metadata_path_;
  std::string reserve_path_;
  ScopedFd metadata_;
  std::string unwritten_metadata_;
  std::string late_notes_;  // How processes ended after a failure, as far as the reserve has room.
  uint64_t metadata_size_ = 0;
  std::vector<EventShape> shapes_;
  std::vector<int32_t> pids_;

  // Each stream has one use. Were they shared, whole packets would take the streams that were
  // added for pieces, and each pass would have to add more.
  StreamFiles files_;
  std::vector<WholeStream> whole_streams_;
  size_t max_whole_streams_;
  PacketSplitter splitter_;
  std::vector<uint32_t> lane_streams_;
  std::vector<uint32_t> gap_streams_;

  uint64_t last_time_;
  uint64_t settled_time_ = 0;
  uint64_t events_ = 0;
  uint64_t lost_ = 0;
  uint64_t gaps_ = 0;
  Gap unstored_{.process = kAnyProcess, .begin_time = UINT64_MAX};
  std::optional<Error> failure_;
};

}  // namespace

Result<std::unique_ptr<TraceSink>> CreateTraceWriter(const std::string& folder,
                                                     uint64_t start_time) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return Fail("cannot create {}: {}", folder, error.message());
  const std::string metadata_path = fmt::format("{}/{}", folder, kMetadataName);
  const std::string index_folder = fmt::format("{}/{}", folder, kIndexFolderName);
  WEFT_TRY_VALUE(metadata, OpenFile(metadata_path, O_WRONLY | O_CREAT | O_EXCL));
  WEFT_TRY(LockForWriting(metadata.get(), metadata_path));

  auto writer =
      std::make_unique<TraceWriter>(folder, DescribeTrace(start_time), std::move(metadata));
  const Result<> started = mkdir(index_folder.c_str(), 0777) == 0
                               ? writer->Start()
                               : Result<>(FailErrno("cannot create {}", index_folder));
  if (!started) {
    // Half a trace would only be in the way of the next try.
    unlink(metadata_path.c_str());
    rmdir(index_folder.c_str());
    return tl::unexpected(started.error());
  }
  return writer;
}

}  // namespace weft::ctf
