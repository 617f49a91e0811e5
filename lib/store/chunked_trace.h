// One trace of a session, written into one chunk after another.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "ctf/chunk_writer.h"
#include "store/process_table.h"

namespace weft::store {

struct ChunkSlotState {
  uint64_t id = 0;
  uint64_t floor = 0;
  ctf::ChunkState writer;

  auto Members() { return std::tie(id, floor, writer); }
};

struct TraceState {
  std::string subfolder;
  ctf::TraceNote note;
  std::vector<ChannelInfo> channels;
  std::vector<ctf::StreamCounters> idle_streams;
  uint64_t next_stream_id = 0;
  std::vector<ChunkSlotState> chunks;
  SinkTotals totals;
  uint64_t advanced_time = 0;
  uint64_t cleared_time = 0;
  bool is_closed = false;

  auto Members() {
    return std::tie(subfolder, note, channels, idle_streams, next_stream_id, chunks, totals,
                    advanced_time, cleared_time, is_closed);
  }
};

// Errors of the disk are not returned, except by Settle and Close: see `failure`.
class ChunkedTrace final : public TraceSink {
 public:
  // `on_advance` is called when chunks may have become finished.
  ChunkedTrace(std::string subfolder, const ctf::TraceNote& note, ctf::WriterObserver* observer,
               std::function<void()> on_advance);

  // Its classes and processes are then declared again.
  Result<> Restore(TraceState state);
  TraceState Save();

  // Events from `time` on go to `folder`. The first chunk takes earlier ones too.
  void BeginChunk(uint64_t id, std::string folder, uint64_t time);
  // Closes the oldest chunk if it is `id`, and returns its folder, or else nothing.
  std::string EndChunk(uint64_t id, uint64_t time, std::optional<Error>& error);
  // Replaces the newest chunk with an empty one, and returns the folder, for the caller to empty.
  std::string Clear(uint64_t time);
  // BeginChunk and Clear write nothing until this.
  void StartNewest();
  Result<> Settle(uint64_t time);
  Result<> Regenerate(int64_t epoch_offset);
  // Counts events as lost, until it is called without an error.
  void Refuse(std::optional<Error> error);

  Result<> DeclareChannel(const ChannelInfo& channel) override;
  Result<> DeclareClass(uint32_t id, const EventClass& event) override;
  Result<> DeclareProcess(const ProcessInfo& process) override;
  void ReleaseProcess(uint32_t process) override;
  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override;
  Result<> AddNotice(const std::string& text) override;
  Result<> WritePacket(const Packet& packet) override;
  Result<> WriteGap(const Gap& gap) override;
  Result<> Advance(uint64_t time) override;
  Result<> Close(uint64_t time) override;
  // Of all chunks, even those that were cleared.
  SinkTotals Totals() const override;

  std::optional<Error> failure() const;
  uint64_t advanced_time() const { return is_closed_ ? UINT64_MAX : advanced_time_; }
  bool is_closed() const { return is_closed_; }
  const std::string& subfolder() const { return subfolder_; }
  const ctf::Lineage& lineage() const { return *lineage_; }
  std::shared_ptr<const ctf::Lineage> shared_lineage() const { return lineage_; }
  bool Has(uint32_t process) const { return processes_.entries().contains(process); }
  size_t process_count() const { return processes_.entries().size(); }
  // Those that are open, the oldest first.
  std::vector<ctf::ChunkWriter*> Writers() const;
  uint64_t RemovedBytes() const;

 private:
  struct Chunk {
    uint64_t id;
    uint64_t floor;  // It has no event before this.
    std::unique_ptr<ctf::ChunkWriter> writer;
  };

  void Introduce(ctf::ChunkWriter& writer, uint32_t process) const;
  void Retire(ctf::ChunkWriter& writer);

  std::string subfolder_;
  std::shared_ptr<ctf::Lineage> lineage_;
  std::function<void()> on_advance_;
  std::deque<Chunk> chunks_;
  ProcessTable processes_;
  SinkTotals retired_;
  uint64_t retired_removed_bytes_ = 0;
  uint64_t advanced_time_ = 0;
  uint64_t cleared_time_ = 0;
  uint64_t retry_time_ = 0;
  std::optional<Error> refusal_;
  bool is_closed_ = false;
  bool has_unstarted_ = false;
};

}  // namespace weft::store
