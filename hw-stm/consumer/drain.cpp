#include "consumer/drain.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "consumer/board.h"
#include "consumer/set_up.h"
#include "ctf/lineage.h"
#include "model/formatter.h"
#include "model/sink_file.h"
#include "recording/clock_map.h"

namespace weft::stm {
namespace {

// An ETB10 starts over at each read, so it is read in one. None is this deep.
constexpr size_t kMaxEtbSize = 16 << 20;
constexpr std::string_view kBarrier = "\xff\xff\xff\x7f\xff\xff\xff\x7f";

Result<> CheckReplaceable(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0))
    return {};
  if (S_ISREG(status.st_mode)) {
    WEFT_TRY_VALUE(fd, OpenFile(path, O_RDONLY));
    if (HasFileHead(fd.get(), path).value_or(true)) return {};
  }
  return Fail(
      "{} is in the way, and is not a capture or a schema of Weft's; remove it, or choose another "
      "-o",
      path);
}

// Nothing if it has captured nothing since it was last read.
Result<ScopedFd> OpenSink(const Settings& settings) {
  Result<ScopedFd> fd = OpenFile(settings.sink_path, O_RDONLY);
  const int code = fd ? 0 : fd.error().system_code;
  if (code == EINVAL) return ScopedFd();
  if (code == EBUSY) {
    return Fail(
        "the sink {} is busy: another program is reading it, or perf is using it; try again "
        "when that has ended",
        settings.sink_path);
  }
  if (code == EACCES) return Fail("{}; draining the sink takes root", fd.error().message);
  return fd;
}

}  // namespace

SourceNote DescribeSource(const Settings& settings) {
  const ctf::TraceNote machine = ctf::DescribeTrace(0);
  SourceNote note{.device = settings.device,
                  .sink = settings.sink,
                  .is_model = settings.choice.is_model,
                  .trace_id = kModelTraceId,
                  .host = machine.host,
                  .boot_id = {machine.boot_id.begin(), machine.boot_id.end()},
                  .epoch_offset = machine.epoch_offset};
  if (note.is_model) return note;
  note.trace_id = ReadNumber(settings.source_folder + "/traceid");
  note.masters_differ = ReadAttribute(settings.class_folder + "/hw_override") == "0";
  note.tcsr = ReadNumber(settings.source_folder + "/mgmt/tcsr");
  note.spfeat2r = ReadNumber(settings.source_folder + "/mgmt/spfeat2r");
  return note;
}

Result<> CheckOutput(const std::string& path) {
  WEFT_TRY(CheckReplaceable(path));
  if (access(path.c_str(), F_OK) == 0) WEFT_TRY(CheckReplaceable(path + ".old"));
  // A sink can be read only once.
  const std::string folder = std::filesystem::path(path).parent_path() / ".";
  if (path.empty() || faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) != 0)
    return FailErrno("cannot write {}", path);
  return {};
}

Result<> MoveAside(const std::string& path) {
  WEFT_TRY(CheckOutput(path));
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && status.st_size > 0 &&
                            rename(path.c_str(), (path + ".old").c_str()) != 0) {
    return FailErrno("cannot move {0} to {0}.old", path);
  }
  return {};
}

Result<> Drain::Write(std::string_view chunks) {
  if (!fd_) {
    WEFT_TRY(MoveAside(path_));
    WEFT_TRY_VALUE(fd, OpenFile(path_, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
    fd_ = std::move(fd);
    WEFT_TRY(WriteAll(fd_.get(), FileHead(), path_));
  }
  WEFT_TRY(WriteAll(fd_.get(), std::exchange(before_data_, {}), path_));
  return WriteAll(fd_.get(), chunks, path_);
}

Result<> Drain::SaveNotes(Notes notes) {
  std::erase_if(notes.processes, [this](const auto& entry) {
    const auto known = saved_.processes.find(entry.first);
    return known != saved_.processes.end() &&
           abi::Encoder::Encode(known->second) == abi::Encoder::Encode(entry.second);
  });
  before_data_ += notes.Encode();
  for (const auto& [schema, module] : notes.modules) saved_.modules[schema];
  for (auto& [image, process] : notes.processes) saved_.processes[image] = std::move(process);
  return fd_ ? Write("") : Result<>();
}

Result<> Drain::SaveData(std::string_view bytes) {
  for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kDataChunkSize))) {
    chunk_.clear();
    if (std::exchange(is_dump_start_, false)) {
      AppendNote(chunk_, DumpNote{recording::MonotonicNow()});
      has_wrapped_ |= bytes.starts_with(kBarrier);
    }
    AppendChunk(chunk_, Tag::kData, bytes.substr(0, kDataChunkSize));
    WEFT_TRY(Write(chunk_));
    bytes_ += std::min(bytes.size(), kDataChunkSize);
  }
  return {};
}

Result<> Drain::ReadSink(const Settings& settings) {
  if (settings.sink_kind == SinkKind::kModel) {
    WEFT_TRY_VALUE(sink, SinkFile::Open(settings.sink_path));
    return sink.Drain(kDataChunkSize, [this](std::string_view piece) { return SaveData(piece); });
  }
  // The source stays on until the sink is ours: turning it on again empties the buffer.
  WEFT_TRY_VALUE(fd, OpenSink(settings));
  if (!fd) return {};
  const std::string source = settings.source_folder + "/enable_source";
  const bool is_etb10 = settings.sink_kind == SinkKind::kEtb10;
  if (is_etb10 && OwnsSource(settings)) WEFT_TRY(WriteAttribute(source, "0"));

  Result<> saved;
  std::string piece(is_etb10 ? kMaxEtbSize : kDataChunkSize, '\0');
  for (bool is_at_end = false; saved && !is_at_end;) {
    size_t size = 0;
    while (!is_at_end && size < piece.size()) {
      const ssize_t count = read(fd.get(), &piece[size], piece.size() - size);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) saved = FailErrno("cannot read {}", settings.sink_path);
      size += std::max<ssize_t>(count, 0);
      is_at_end = count <= 0 || is_etb10;
    }
    if (Result<> written = SaveData({piece.data(), size}); saved) saved = std::move(written);
  }
  fd.Close();

  // An STM that has just been turned on starts with a sync, without which nothing can be decoded.
  if (OwnsSource(settings)) {
    if (!is_etb10) static_cast<void>(WriteAttribute(source, "0"));
    if (Result<> restarted = WriteAttribute(source, "1"); saved) saved = std::move(restarted);
  }
  return saved;
}

Result<> Drain::Dump(const Settings& settings) {
  // A process that has stopped by now has all its events in the sink.
  WEFT_TRY_VALUE(before, state_.ReadNotes(saved_));
  if (!saved_.source) before.source = saved_.source = DescribeSource(settings);
  WEFT_TRY(SaveNotes(std::move(before)));
  is_dump_start_ = true;
  WEFT_TRY(ReadSink(settings));

  // One that has stopped since may have some in the next dump.
  WEFT_TRY_VALUE(after, state_.ReadNotes(saved_));
  for (auto& [image, process] : after.processes) {
    if (const auto known = saved_.processes.find(image);
        known != saved_.processes.end() && known->second.is_final()) {
      continue;
    }
    process.stop_time = 0;
    process.lanes.clear();
  }
  return SaveNotes(std::move(after));
}

void Drain::Finish() const {
  for (const auto& [image, process] : saved_.processes) {
    if (process.is_final()) state_.ForgetProcess(image);
  }
  const Result<ScopedFd> alone = state_.Exclude();
  const Result<Notes> left = alone ? state_.ReadNotes(saved_) : Notes();
  // With no recorder at work, a process that was saved and has not stopped has lost its own.
  if (alone && left && std::ranges::all_of(left->processes, [this](const auto& entry) {
        return !entry.second.is_final() && saved_.processes.contains(entry.first);
      })) {
    state_.ForgetNotes();
  }
}

}  // namespace weft::stm
