#include "ctf/repair.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/file.h"
#include "ctf/metadata.h"
#include "ctf/stream_files.h"
#include "ctf/trace.h"

namespace weft::ctf {
namespace {

namespace fs = std::filesystem;

// Is written under another name, and replaces `path` at once when it is whole.
class Replacement {
 public:
  Replacement(const std::string& folder, std::string path)
      : path_(std::move(path)), scratch_(fmt::format("{}/{}", folder, kReserveName)) {}
  Replacement(const Replacement&) = delete;
  ~Replacement() {
    if (fd_) unlink(scratch_.c_str());
  }

  Result<> Append(Bytes first, Bytes second = {}) {
    if (!fd_) {
      unlink(scratch_.c_str());
      WEFT_TRY_VALUE(fd, OpenFile(scratch_, O_WRONLY | O_CREAT | O_EXCL));
      fd_ = std::move(fd);
      if (struct stat old{}; stat(path_.c_str(), &old) == 0) fchmod(fd_.get(), old.st_mode & 0777);
    }
    WEFT_TRY(AppendWhole(fd_.get(), size_, first, second, scratch_));
    size_ += first.size() + second.size();
    return {};
  }

  Result<> Commit() {
    if (fsync(fd_.get()) != 0 || rename(scratch_.c_str(), path_.c_str()) != 0) {
      return FailErrno("cannot replace {}", path_);
    }
    fd_.Close();
    return {};
  }

 private:
  std::string path_;
  std::string scratch_;
  ScopedFd fd_;
  uint64_t size_ = 0;
};

struct StreamTotals {
  uint64_t size = 0;
  uint64_t events = 0;
  uint64_t lost = 0;
  uint64_t gaps = 0;
  uint64_t last_time = 0;
  uint64_t sequence = 0;
  std::string index{kIndexHeader};
};

// Produces the packets that a stream should have. Those before any damage come out as they were.
class StreamMender {
 public:
  using Emit = std::function<Result<>(const PacketHead&, Bytes body)>;

  StreamMender(const Trace& trace, const StreamFile& file, Emit emit)
      : trace_(trace), chunk_(trace.chunks[0]), file_(file), emit_(std::move(emit)) {
    totals.sequence = file.first_sequence.value_or(0);
  }

  Result<> Run() {
    StreamCursor cursor(file_, [this](const Damage& found, const Gap& gap) {
      damage.push_back(found);
      holes_.push_back(gap);
    });
    std::vector<uint8_t> body;
    while (const std::optional<PacketAt> packet = cursor.Next()) {
      WEFT_TRY(FillHoles());
      PacketHead head = packet->head;
      body.resize(head.size() - sizeof head);
      if (!cursor.ReadBody(*packet, body.data())) continue;
      if (head.is_gap()) totals.lost += LoadUnchecked<GapTrailer>(body.data()).lost;
      if (head.event_count > 0) {
        KeepKnownEvents(head, body);
        const uint32_t unknown = packet->head.event_count - head.event_count;
        if (unknown > 0) {
          cursor.ReportPacket(*packet, packet->offset + sizeof head + body.size(), head.end_time,
                              fmt::format("the metadata does not describe {} events", unknown));
          holes_.back().lost = unknown;
        }
        if (head.event_count == 0) continue;
      }
      WEFT_TRY(Add(head, body));
    }
    return FillHoles();
  }

  Result<> AddGap(const Gap& gap) {
    const uint64_t begin = std::max({gap.begin_time, totals.last_time, trace_.catalog.start_time});
    const bool is_open = gap.end_time == UINT64_MAX;
    const uint64_t end = std::max(begin, is_open ? trace_.catalog.end_time : gap.end_time);
    // As in ChunkWriter, no two packets begin together, if whatever follows leaves room for that.
    const uint64_t room = is_open && trace_.cut_off_time ? INT64_MAX : end;
    const uint64_t first = std::min(std::max(begin, totals.last_time + 1), room);
    PacketHead head{.process = gap.process, .begin_time = first, .end_time = first, .cpu = gap.cpu};
    WEFT_TRY(Add(head, {}));
    head.begin_time = std::min(first + 1, room);
    head.end_time = std::max(head.begin_time, end);
    totals.lost += gap.lost;
    if (gap.lost == 0) uncounted_gaps.push_back({kAnyProcess, kUnknownCpu, begin, end});
    return Add(head, AsBytes(GapTrailer{begin, end, gap.lost}));
  }

  StreamTotals totals;
  std::vector<Damage> damage;
  std::vector<Gap> uncounted_gaps;

 private:
  Result<> FillHoles() {
    for (const Gap& hole : std::exchange(holes_, {})) WEFT_TRY(AddGap(hole));
    return {};
  }

  // Cuts the packet before the first event whose class is not in the metadata.
  void KeepKnownEvents(PacketHead& head, std::vector<uint8_t>& body) const {
    const uint8_t* next = body.data();
    const uint8_t* const end = next + body.size();
    uint64_t time = head.begin_time;
    uint32_t count = 0;
    for (EventHeader header; count < head.event_count; ++count) {
      const uint8_t* fields = ReadEventHeader(next, end, time, header);
      if (fields == nullptr || header.time < time || header.time > head.end_time ||
          header.class_id >= chunk_.class_indexes.size() ||
          chunk_.class_indexes[header.class_id] == kUndeclared) {
        break;
      }
      const uint8_t* fields_end =
          trace_.shapes[chunk_.class_indexes[header.class_id]].Skip(fields, end);
      if (fields_end == nullptr) break;
      next = fields_end;
      time = header.time;
    }
    if (count < head.event_count) head.end_time = time;
    head.event_count = count;
    body.resize(next - body.data());
  }

  Result<> Add(PacketHead head, Bytes body) {
    head.uuid = file_.uuid;
    head.stream = file_.number;
    head.sequence = totals.sequence++;
    head.discarded = file_.first_discarded + totals.lost;
    SealPacket(head, body);
    AppendIndexEntry(totals.index, totals.size, head);
    totals.size += head.size();
    totals.events += head.event_count;
    totals.gaps += head.is_gap() ? 1 : 0;
    totals.last_time = head.end_time;
    return emit_(head, body);
  }

  const Trace& trace_;
  const Chunk& chunk_;
  const StreamFile& file_;
  Emit emit_;
  std::vector<Gap> holes_;
};

class TraceMender {
 public:
  TraceMender(const Trace& trace, Metadata metadata, bool dry_run)
      : trace_(trace), chunk_(trace.chunks[0]), metadata_(std::move(metadata)), dry_run_(dry_run) {
    report_.mended.assign(trace.damage.begin(), trace.damage.end());
    if (const EndNote* end = metadata_.End()) {
      old_end_ = *end;
      end_.removed_events = end->removed_events;
      end_.removed_lost = end->removed_lost;
    }
  }

  // The metadata goes last. Until then the trace reads as damaged, and a second run finds each
  // stream either as it was or mended.
  Result<RepairReport> Run() {
    for (const StreamFile& file : chunk_.streams) WEFT_TRY(MendStream(file));
    WEFT_TRY(CountTheRest());
    end_.time = std::max(end_.time, trace_.catalog.end_time);
    end_.cut_off_time = trace_.cut_off_time;
    std::ranges::sort(end_.files, {}, &FileSize::name);
    if (!dry_run_ && (!report_.mended.empty() || old_end_->files != end_.files)) {
      WEFT_TRY(RewriteMetadata());
    }
    if (!dry_run_) unlink(fmt::format("{}/{}", chunk_.folder, kReserveName).c_str());
    report_.events = end_.events;
    report_.lost = end_.lost;
    if (end_.cut_off_time) report_.cut_off_after = *end_.cut_off_time - trace_.catalog.start_time;
    return report_;
  }

 private:
  Result<> MendStream(const StreamFile& file) {
    // Damage at the end is mended in place, so that a full disk does not need room for a copy.
    std::string tail;
    uint64_t sound_size = 0;
    bool needs_copy = false;
    StreamMender first(trace_, file, [&](const PacketHead& head, Bytes body) -> Result<> {
      if (first.damage.empty()) {
        sound_size += head.size();
        return {};
      }
      needs_copy = needs_copy || head.event_count > 0;
      if (needs_copy) return {};
      for (const Bytes part : {AsBytes(head), body}) tail.append(part.begin(), part.end());
      return {};
    });
    WEFT_TRY(first.Run());
    std::ranges::copy(first.damage, std::back_inserter(report_.mended));
    std::ranges::copy(first.uncounted_gaps, std::back_inserter(uncounted_gaps_));

    if (!first.damage.empty() && !dry_run_) {
      unlink(file.index_path.c_str());
      // Nothing sound, not even a gap, may be overwritten in place.
      if (needs_copy || first.totals.gaps > first.damage.size()) {
        Replacement copy(chunk_.folder, file.path);
        WEFT_TRY(StreamMender(trace_, file, [&](const PacketHead& head, Bytes body) {
                   return copy.Append(AsBytes(head), body);
                 }).Run());
        WEFT_TRY(copy.Commit());
      } else {
        WEFT_TRY_VALUE(fd, OpenFile(file.path, O_WRONLY | O_CREAT | O_NOFOLLOW));
        WEFT_TRY(AppendWhole(fd.get(), sound_size, TextBytes(tail), {}, file.path));
        if (ftruncate(fd.get(), static_cast<off_t>(first.totals.size)) != 0) {
          return FailErrno("cannot shorten {}", file.path);
        }
      }
    }
    return AddStream(file, first.totals);
  }

  Result<> AddStream(const StreamFile& file, const StreamTotals& totals) {
    if (totals.size > 0) end_.files.push_back({file.name, totals.size});
    end_.events += totals.events;
    end_.lost += totals.lost;
    end_.gaps += totals.gaps;
    end_.time = std::max(end_.time, totals.last_time);
    if (totals.size == 0 || ReadFile(file.index_path, totals.index.size()) == totals.index)
      return {};
    ++report_.indexes_rebuilt;
    if (dry_run_) return {};
    mkdir(fmt::format("{}/{}", chunk_.folder, kIndexFolderName).c_str(), 0777);
    Replacement index(chunk_.folder, file.index_path);
    WEFT_TRY(index.Append(TextBytes(totals.index)));
    return index.Commit();
  }

  // A closed trace has its totals, which tell how many events went with headers that cannot be
  // read. They get a stream of their own, as does a trace left with none, which babeltrace2 would
  // refuse.
  Result<> CountTheRest() {
    const uint64_t had = old_end_ ? old_end_->events + old_end_->lost : 0;
    Gap rest{kAnyProcess, kUnknownCpu, 0, UINT64_MAX, had - std::min(had, end_.events + end_.lost)};
    if (rest.lost == 0 && !end_.files.empty()) return {};
    if (!uncounted_gaps_.empty()) {
      rest.begin_time = std::ranges::min(uncounted_gaps_, {}, &Gap::begin_time).begin_time;
      rest.end_time = std::ranges::max(uncounted_gaps_, {}, &Gap::end_time).end_time;
    }
    // Other chunks of a session's trace have the low numbers.
    uint64_t number = metadata_.Streams().empty() ? 0 : metadata_.trace.start_time;
    for (const StreamFile& other : chunk_.streams) number = std::max(number, other.number + 1);
    const std::string name = fmt::format("stream_{}", number);
    const StreamFile file{name, StreamPath(chunk_.folder, name), IndexPath(chunk_.folder, name),
                          metadata_.trace.uuid, number};
    Replacement stream(chunk_.folder, file.path);
    StreamMender mender(trace_, file, [&](const PacketHead& head, Bytes body) {
      return dry_run_ ? Result<>() : stream.Append(AsBytes(head), body);
    });
    WEFT_TRY(mender.AddGap(rest));
    if (!dry_run_) WEFT_TRY(stream.Commit());
    return AddStream(file, mender.totals);
  }

  Result<> RewriteMetadata() {
    std::string text;
    AppendBlock(text, metadata_.trace);
    for (const auto& declared : metadata_.classes) AppendBlock(text, *declared);
    std::set<uint32_t> declared;
    for (const Note& note : metadata_.notes) {
      if (const auto* process = std::get_if<ProcessInfo>(&note)) declared.insert(process->index);
      if (!std::holds_alternative<EndNote>(note) && !std::holds_alternative<ResumeNote>(note) &&
          !std::holds_alternative<UnknownNote>(note)) {
        AppendBlock(text, note);
      }
    }
    // The reader knew these from their packets alone.
    for (const auto& [index, in_catalog] : chunk_.process_indexes) {
      if (declared.contains(index)) continue;
      ProcessInfo process = trace_.catalog.processes[in_catalog];
      process.index = index;
      AppendBlock(text, process);
    }
    AppendBlock(text, NoticeNote{"this trace was repaired"});
    AppendBlock(text, end_);
    Replacement file(chunk_.folder, fmt::format("{}/{}", chunk_.folder, kMetadataName));
    WEFT_TRY(file.Append(TextBytes(text)));
    return file.Commit();
  }

  const Trace& trace_;
  const Chunk& chunk_;
  Metadata metadata_;
  bool dry_run_;
  std::optional<EndNote> old_end_;
  EndNote end_;
  std::vector<Gap> uncounted_gaps_;
  RepairReport report_;
};

std::vector<std::string> StrayFiles(const Chunk& chunk) {
  const std::string& folder = chunk.folder;
  std::set<std::string> streams;
  for (const StreamFile& file : chunk.streams) streams.insert(file.name);
  std::vector<std::string> stray;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    const std::string name = it->path().filename();
    std::error_code ignored;
    if (it->is_regular_file(ignored) && !name.starts_with('.') && name != kMetadataName &&
        !streams.contains(name) && !FindStream({}, name)) {
      stray.push_back(it->path());
    }
  }
  return stray;
}

}  // namespace

Result<RepairReport> RepairTrace(const std::string& folder, bool dry_run) {
  if (IsBeingWritten(folder)) return Fail("{} is still being written; let that finish", folder);
  WEFT_TRY_VALUE(trace, OpenTrace(folder));
  const std::string path = fmt::format("{}/{}", folder, kMetadataName);
  WEFT_TRY_VALUE(text, ReadMetadata(folder));
  WEFT_TRY_VALUE(metadata, ParseMetadata(text));
  // A file that cannot be read just now must not be taken for a damaged one.
  for (const StreamFile& file : trace.chunks[0].streams) {
    if (file.size > 0) WEFT_TRY(OpenFile(file.path, O_RDONLY));
  }
  const Result<ScopedFd> lock = OpenFile(path, dry_run ? O_RDONLY : O_WRONLY);
  if (lock && !dry_run) WEFT_TRY(LockForWriting(lock->get(), path));
  WEFT_TRY_VALUE(report, TraceMender(trace, std::move(metadata), dry_run).Run());
  report.stray_files = StrayFiles(trace.chunks[0]);
  return report;
}

}  // namespace weft::ctf
