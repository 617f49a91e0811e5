#include "store/folder_output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "store/store.h"

namespace weft::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kArchives = "archives";

// Lets the caller own a sink whose last chunk must outlive it.
class TraceHandle final : public TraceSink {
 public:
  explicit TraceHandle(ChunkedTrace& trace) : trace_(trace) {}
  // No rotation may wait for a sink that is gone.
  ~TraceHandle() override { static_cast<void>(trace_.Close(0)); }

  Result<> DeclareChannel(const ChannelInfo& c) override { return trace_.DeclareChannel(c); }
  Result<> DeclareClass(uint32_t id, const EventClass& event) override {
    return trace_.DeclareClass(id, event);
  }
  Result<> DeclareProcess(const ProcessInfo& p) override { return trace_.DeclareProcess(p); }
  void ReleaseProcess(uint32_t process) override { trace_.ReleaseProcess(process); }
  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override {
    return trace_.NameThread(process, tid, name);
  }
  Result<> AddNotice(const std::string& text) override { return trace_.AddNotice(text); }
  Result<> WritePacket(const Packet& packet) override { return trace_.WritePacket(packet); }
  Result<> WriteGap(const Gap& gap) override { return trace_.WriteGap(gap); }
  Result<> Advance(uint64_t time) override { return trace_.Advance(time); }
  Result<> Close(uint64_t time) override { return trace_.Close(time); }
  SinkTotals Totals() const override { return trace_.Totals(); }

 private:
  ChunkedTrace& trace_;
};

bool Exists(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

std::string Numbered(const std::string& path, int number) {
  return number == 1 ? path : fmt::format("{}-{}", path, number);
}

// Leaves any file that the user has put there.
Result<> RemoveTrace(const std::string& folder) {
  std::error_code error;
  for (const fs::path& part : {fs::path(folder) / ctf::kIndexFolderName, fs::path(folder)}) {
    for (fs::directory_iterator it(part, error); !error && it != fs::directory_iterator();
         it.increment(error)) {
      const fs::path& path = it->path();
      const std::string name = path.extension() == ".idx" ? path.stem() : path.filename();
      if ((ctf::SplitNumber(name) || name == ctf::kMetadataName || name == ctf::kReserveName) &&
          unlink(path.c_str()) != 0 && errno != EISDIR) {
        return FailErrno("cannot remove {}", path.string());
      }
    }
    rmdir(part.c_str());
  }
  return {};
}

}  // namespace

FolderOutput::FolderOutput(std::string path)
    : path_(std::move(path)), epoch_offset_(ctf::MeasureEpochOffset()) {}

FolderState FolderOutput::Save() {
  FolderState state{current_, rotating_, epoch_offset_, {}, moves_, is_closed_};
  for (const auto& trace : traces_) state.traces.push_back(trace->Save());
  return state;
}

Result<> FolderOutput::Restore(FolderState state,
                               const std::function<ctf::WriterObserver*()>& next_observer) {
  current_ = state.current;
  rotating_ = std::move(state.rotating);
  epoch_offset_ = state.epoch_offset;
  moves_ = std::move(state.moves);
  static_cast<void>(MakeMoves());
  for (TraceState& trace : state.traces) {
    ChunkedTrace& restored = NewTrace(trace.subfolder, trace.note, next_observer());
    WEFT_TRY(restored.Restore(std::move(trace)));
  }
  // It may have died between two chunks that were both due.
  FinishRotations();
  return state.is_closed ? Close(0) : Result<>();
}

std::string FolderOutput::WallTime(uint64_t time) const {
  const time_t seconds = static_cast<int64_t>(time + epoch_offset_) / 1'000'000'000;
  tm parts{};
  localtime_r(&seconds, &parts);
  char text[64];
  return {text, strftime(text, sizeof text, "%Y%m%dT%H%M%S%z", &parts)};
}

std::string FolderOutput::ChunkFolder(const ChunkSpan& chunk) const {
  return chunk.id == 0 ? path_
                       : fmt::format("{}/{}-{}", path_, WallTime(chunk.begin_time), chunk.id);
}

// A folder that nobody else has. If none can be made, the writer says why and tries again.
std::string FolderOutput::ClaimFolder(const std::string& subfolder) const {
  const std::string wanted = fmt::format("{}/{}", ChunkFolder(current_), subfolder);
  std::error_code ignored;
  fs::create_directories(fs::path(wanted).parent_path(), ignored);
  for (int number = 1;; ++number) {
    std::string folder = Numbered(wanted, number);
    if (mkdir(folder.c_str(), 0777) == 0 || errno != EEXIST) return folder;
  }
}

ChunkedTrace& FolderOutput::NewTrace(const std::string& subfolder, const ctf::TraceNote& note,
                                     ctf::WriterObserver* observer) {
  return *traces_.emplace_back(
      std::make_unique<ChunkedTrace>(subfolder, note, observer, [this] { FinishRotations(); }));
}

Result<ChunkedTrace*> FolderOutput::AddTrace(const std::string& subfolder,
                                             const ctf::TraceNote& note,
                                             ctf::WriterObserver* observer) {
  WEFT_TRY(CheckSubfolder(subfolder));
  if (is_closed_) return Fail("{} is closed", path_);
  if (traces_.empty()) epoch_offset_ = note.epoch_offset;
  if (current_.begin_time == 0) current_.begin_time = note.start_time;
  ChunkedTrace& trace = NewTrace(subfolder, note, observer);
  trace.BeginChunk(current_.id, ClaimFolder(subfolder),
                   current_.id == 0 ? note.start_time : current_.begin_time);
  Commit();
  return &trace;
}

Result<std::unique_ptr<TraceSink>> FolderOutput::OpenTrace(const std::string& subfolder,
                                                           uint64_t start_time,
                                                           SnapshotKey snapshot) {
  ctf::TraceNote note = ctf::DescribeTrace(start_time, snapshot);
  if (!traces_.empty()) note.epoch_offset = epoch_offset_;
  WEFT_TRY_VALUE(trace, AddTrace(subfolder, note, nullptr));
  if (std::optional<Error> failure = trace->failure()) {
    rmdir(trace->Writers()[0]->folder().c_str());
    traces_.pop_back();
    return tl::unexpected(std::move(*failure));
  }
  return std::make_unique<TraceHandle>(*trace);
}

Result<uint64_t> FolderOutput::Rotate(uint64_t time) {
  if (is_closed_) return Fail("{} is closed", path_);
  if (current_.begin_time == 0) current_.begin_time = time;
  // Chunks do not overlap, even if later events have been stored already.
  time = std::max(time, current_.begin_time + 1);
  for (const auto& trace : traces_) {
    for (ctf::ChunkWriter* writer : trace->Writers()) {
      writer->StoreHeld();
      time = std::max(time, writer->start_time() + 1);
      for (uint32_t stream = 0; stream < writer->files().count(); ++stream) {
        time = std::max(time, writer->files().LastTime(stream) + 1);
      }
    }
  }
  current_.end_time = time;
  rotating_.push_back(current_);
  current_ = {current_.id + 1, time};
  for (const auto& trace : traces_) {
    if (!trace->is_closed()) trace->BeginChunk(current_.id, ClaimFolder(trace->subfolder()), time);
  }
  const uint64_t id = current_.id - 1;
  Commit();
  FinishRotations();
  return id;
}

void FolderOutput::FinishRotations() {
  while (!rotating_.empty() && std::ranges::all_of(traces_, [this](const auto& trace) {
    return trace->advanced_time() >= rotating_.front().end_time;
  })) {
    const ChunkSpan chunk = rotating_.front();
    rotating_.pop_front();
    Archive(chunk);
  }
}

// The chunk is gathered under a hidden name, so that what appears in archives is whole.
void FolderOutput::Archive(const ChunkSpan& chunk) {
  const std::string name =
      fmt::format("{}-{}-{}", WallTime(chunk.begin_time), WallTime(chunk.end_time), chunk.id);
  std::string staging;
  FinishedRotation& rotation = finished_.emplace_back(FinishedRotation{chunk.id});
  for (int number = 1; number == 1 || Exists(rotation.location) || Exists(staging); ++number) {
    rotation.location = Numbered(fmt::format("{}/{}/{}", path_, kArchives, name), number);
    staging = Numbered(fmt::format("{}/.{}", path_, name), number);
  }
  std::vector<std::pair<ctf::WriterObserver*, Move>> moved;
  for (const auto& trace : traces_) {
    std::optional<Error> error;
    const std::string folder = trace->EndChunk(chunk.id, chunk.end_time, error);
    if (folder.empty()) continue;
    // A chunk that has lost events says so itself. One that was never created cannot.
    if (!Exists(fmt::format("{}/{}", folder, ctf::kMetadataName))) {
      rotation.error = error.value_or(Error{folder + " was removed while it was being written"});
    }
    std::string place = trace->subfolder();
    for (int number = 2;
         std::ranges::find(moves_, fmt::format("{}/{}", staging, place), &Move::to) != moves_.end();
         ++number) {
      place = Numbered(trace->subfolder(), number);
    }
    moves_.push_back({folder, fmt::format("{}/{}", staging, place)});
    moved.push_back(
        {trace->lineage().observer, {folder, fmt::format("{}/{}", rotation.location, place)}});
  }
  if (moves_.empty()) mkdir(staging.c_str(), 0777);
  moves_.push_back({staging, rotation.location});
  FinishedRotation finished = rotation;
  before_moves_();
  if (const Result<> made = MakeMoves(); !made) {
    finished.error = made.error();
    if (!finished_.empty() && finished_.back().id == finished.id) finished_.pop_back();
    finished_.push_back(finished);
    return;
  }
  for (const auto& [observer, move] : moved) {
    if (observer != nullptr) observer->OnMoved(move.from, move.to);
  }
}

// A new chunk is saved before it has files, or a restored session would find them in its way.
void FolderOutput::Commit() {
  before_moves_();
  for (const auto& trace : traces_) trace->StartNewest();
}

Result<> FolderOutput::MakeMoves() {
  const std::vector<Move> moves = std::exchange(moves_, {});
  for (const Move& move : moves) {
    if (move.to.empty()) {
      WEFT_TRY(RemoveTrace(move.from));
      continue;
    }
    if (!Exists(move.from)) continue;
    std::error_code ignored;
    fs::create_directories(fs::path(move.to).parent_path(), ignored);
    if (rename(move.from.c_str(), move.to.c_str()) != 0) {
      return FailErrno("cannot move {} to {}", move.from, move.to);
    }
    fs::path emptied = fs::path(move.from).parent_path();
    while (emptied.native().size() > path_.size() && rmdir(emptied.c_str()) == 0) {
      emptied = emptied.parent_path();
    }
  }
  return {};
}

std::vector<FinishedRotation> FolderOutput::TakeFinishedRotations() {
  return std::exchange(finished_, {});
}

Result<> FolderOutput::Clear(uint64_t time) {
  for (const auto& trace : traces_) {
    if (trace->is_closed()) continue;
    moves_.push_back({trace->Clear(time)});
  }
  before_moves_();
  Result<> removed = MakeMoves();
  for (const auto& trace : traces_) trace->StartNewest();
  return removed;
}

Result<> FolderOutput::Settle(uint64_t time) {
  Result<> result;
  for (const auto& trace : traces_) {
    if (trace->is_closed()) continue;
    if (Result<> settled = trace->Settle(time); !settled) result = std::move(settled);
  }
  return result;
}

Result<> FolderOutput::Regenerate(int64_t epoch_offset) {
  epoch_offset_ = epoch_offset;
  for (const auto& trace : traces_) WEFT_TRY(trace->Regenerate(epoch_offset));
  return {};
}

Result<> FolderOutput::Close(uint64_t time) {
  if (std::exchange(is_closed_, true)) return {};
  if (current_.id != 0 && current_.end_time != 0) return {};  // Restored, and archived already.
  for (const auto& trace : traces_) static_cast<void>(trace->Close(time));
  FinishRotations();
  std::optional<Error> error;
  if (current_.id == 0) {
    for (const auto& trace : traces_) trace->EndChunk(0, time, error);
  } else {
    for (const auto& trace : traces_) {
      if (trace->failure()) error = trace->failure();
    }
    current_.end_time = std::max({time, current_.begin_time, uint64_t{1}});
    Archive(current_);
    if (!finished_.empty() && finished_.back().error) error = finished_.back().error;
  }
  if (error) return tl::unexpected(*error);
  return {};
}

std::string FolderOutput::Trouble() const {
  for (const auto& trace : traces_) {
    if (const std::optional<Error> failure = trace->failure()) return failure->message;
  }
  return {};
}

Result<std::unique_ptr<SessionOutput>> OpenFolder(const std::string& path) {
  if (path.empty()) return Fail("the output folder's name is empty");
  std::error_code error;
  fs::path folder = fs::absolute(path, error);
  while (!folder.has_filename() && folder.has_relative_path()) folder = folder.parent_path();
  if (!error) fs::create_directories(folder, error);
  if (error) return Fail("cannot create {}: {}", path, error.message());
  if (faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    return FailErrno("cannot write in {}", path);
  }
  return std::make_unique<FolderOutput>(folder);
}

}  // namespace weft::store
