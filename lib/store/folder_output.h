// A session's folder, with what a relay needs beyond SessionOutput.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "schema/session_output.h"
#include "store/chunked_trace.h"

namespace weft::store {

struct ChunkSpan {
  uint64_t id = 0;
  uint64_t begin_time = 0;
  uint64_t end_time = 0;

  auto Members() { return std::tie(id, begin_time, end_time); }
};

// A step that cannot be undone, and can be repeated.
struct Move {
  std::string from;
  std::string to;  // Empty to remove it.

  auto Members() { return std::tie(from, to); }
};

struct FolderState {
  ChunkSpan current;
  std::deque<ChunkSpan> rotating;
  int64_t epoch_offset = 0;
  std::vector<TraceState> traces;
  std::vector<Move> moves;  // Which may not have been made yet.
  bool is_closed = false;

  auto Members() { return std::tie(current, rotating, epoch_offset, traces, moves, is_closed); }
};

class FolderOutput final : public SessionOutput {
 public:
  // `path` is absolute, and exists.
  explicit FolderOutput(std::string path);

  // Restore undoes whatever was written after Save, but not the making and moving of folders. So
  // `before_moves` is called first, to save the state again.
  void OnMoves(std::function<void()> before_moves) { before_moves_ = std::move(before_moves); }
  FolderState Save();
  Result<> Restore(FolderState state, const std::function<ctf::WriterObserver*()>& next_observer);

  // For a trace of another machine. `note` has its start time.
  Result<ChunkedTrace*> AddTrace(const std::string& subfolder, const ctf::TraceNote& note,
                                 ctf::WriterObserver* observer);
  Result<> Regenerate(int64_t epoch_offset);
  uint64_t next_rotation() const { return current_.id; }
  const std::vector<std::unique_ptr<ChunkedTrace>>& traces() const { return traces_; }

  size_t rotations_in_progress() const { return rotating_.size(); }

  Result<std::unique_ptr<TraceSink>> OpenTrace(const std::string& subfolder, uint64_t start_time,
                                               SnapshotKey snapshot) override;
  Result<uint64_t> Rotate(uint64_t time) override;
  std::vector<FinishedRotation> TakeFinishedRotations() override;
  Result<> Clear(uint64_t time) override;
  Result<> Settle(uint64_t time) override;
  Result<> Regenerate() override { return Regenerate(ctf::MeasureEpochOffset()); }
  Result<> Close(uint64_t time) override;
  bool IsPending() const override { return !rotating_.empty(); }
  std::string Trouble() const override;
  std::string Location() const override { return path_; }

 private:
  std::string WallTime(uint64_t time) const;
  std::string ChunkFolder(const ChunkSpan& chunk) const;
  std::string ClaimFolder(const std::string& subfolder) const;
  ChunkedTrace& NewTrace(const std::string& subfolder, const ctf::TraceNote& note,
                         ctf::WriterObserver* observer);
  void FinishRotations();
  void Archive(const ChunkSpan& chunk);
  void Commit();
  Result<> MakeMoves();

  std::string path_;
  int64_t epoch_offset_;
  ChunkSpan current_;
  std::deque<ChunkSpan> rotating_;
  std::vector<std::unique_ptr<ChunkedTrace>> traces_;
  std::vector<FinishedRotation> finished_;
  std::vector<Move> moves_;
  std::function<void()> before_moves_ = [] {};
  bool is_closed_ = false;
};

}  // namespace weft::store
