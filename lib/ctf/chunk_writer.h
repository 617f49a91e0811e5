// Writes one folder of CTF: a whole trace, or one chunk of a session's.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ctf/metadata_file.h"
#include "ctf/packet_splitter.h"
#include "ctf/stream_files.h"

namespace weft::ctf {

// Enough for another process to go on from here, whatever is written afterwards.
struct ChunkState {
  std::string folder;
  uint64_t start_time = 0;
  uint64_t last_time = 0;
  uint64_t settled_time = 0;
  uint64_t unstored_begin = UINT64_MAX;
  uint64_t unstored_end = 0;
  uint64_t unstored = 0;
  bool is_started = false;
  bool is_settled = false;
  std::vector<StreamState> streams;

  auto Members() {
    return std::tie(folder, start_time, last_time, settled_time, unstored_begin, unstored_end,
                    unstored, is_started, is_settled, streams);
  }
};

// Once a write has failed, every call returns that error until Retry succeeds. Packets and gaps
// that come meanwhile are counted as lost.
class ChunkWriter final : public TraceSink {
 public:
  ChunkWriter(std::string folder, std::shared_ptr<Lineage> lineage, uint64_t start_time);
  ~ChunkWriter() override;

  // Before Start: takes over the classes of the chunk before, and is whole if that is.
  void Succeed(ChunkWriter& earlier);

  // One of these comes first. Restore undoes what was written after `state` was saved, and the
  // lineage's classes and the processes are then declared again.
  Result<> Start();
  Result<> Restore(ChunkState state);
  ChunkState Save();
  // babeltrace2 refuses a trace without a stream.
  Result<> AddEmptyStream(StreamUse use);

  Result<> DeclareChannel(const ChannelInfo& channel) override;
  Result<> DeclareClass(uint32_t id, const EventClass& event) override;
  Result<> DeclareProcess(const ProcessInfo& process) override;
  void ReleaseProcess(uint32_t process) override { released_.push_back(process); }
  Result<> NameThread(uint32_t process, int32_t tid, const std::string& name) override;
  Result<> AddNotice(const std::string& text) override { return AddNote(NoticeNote{text}); }
  Result<> WritePacket(const Packet& packet) override;
  Result<> WriteGap(const Gap& gap) override;
  Result<> Advance(uint64_t time) override;
  Result<> Close(uint64_t time) override;
  SinkTotals Totals() const override;

  // Makes the folder a whole trace. Writing may go on.
  Result<> Settle(uint64_t time);
  // The same, for one whose later events may never come.
  void CutOff();
  // Stores the packets that wait for the end of a pass.
  void StoreHeld();
  void Refuse(const Error& error);
  void Retry();
  // After the lineage's clock has changed.
  Result<> RewriteMetadata();
  // The last calls. Close comes before the first, and not the second.
  void ReturnStreams() { files_.ReturnStreams(false); }
  void Abandon();
  // A loss that it could not record.
  std::optional<Gap> TakeUnstored();

  bool Knows(uint32_t process) const { return pids_.contains(process); }

  void CloseDescriptors() { files_.CloseDescriptors(); }
  size_t held_bytes() const;
  uint64_t removed_bytes() const { return files_.removed_bytes(); }

  uint64_t start_time() const { return start_time_; }
  const std::string& folder() const { return folder_; }
  const std::optional<Error>& failure() const { return failure_; }
  const StreamFiles& files() const { return files_; }

 private:
  struct WholeStream {
    uint32_t number;
    uint32_t process = kAnyProcess;
    uint32_t cpu = kUnknownCpu;
  };

  struct Channel {
    std::vector<WholeStream> whole_streams;
    PacketSplitter splitter;
    std::vector<uint32_t> lane_streams;
    std::vector<uint32_t> gap_streams;
  };

  Result<> Status() const;
  void Check(const Result<>& result);
  Result<> AddNote(const Note& note);
  TraceNote FirstNote() const;
  Result<> HoldReserve();
  Result<> Resume();
  Channel& ChannelAt(uint32_t index);
  void Enlist(uint32_t stream);
  uint32_t AddStream(uint32_t channel, StreamUse use, uint64_t time);
  std::optional<uint32_t> StreamForWhole(const Packet& packet);
  void Store(uint32_t stream, Packet packet);
  Result<> StoreGap(const Gap& gap);
  bool HasUnstored() const { return unstored_.lost > 0 || unstored_.begin_time != UINT64_MAX; }
  void StoreUnstored();
  void CountUnstored(uint64_t begin_time, uint64_t end_time, uint64_t count);
  void Announce(uint64_t time);
  void DropUnneededNotes();
  EndNote Totalled(uint64_t time) const;

  std::string folder_;
  std::string reserve_path_;
  std::shared_ptr<Lineage> lineage_;
  MetadataFile metadata_;
  std::string late_notes_;  // How processes ended after a failure, as far as the reserve has room.
  bool dropped_notes_ = false;
  uint64_t compact_size_ = 0;
  uint32_t written_classes_ = 0;  // By the writer that died.
  std::unordered_map<uint32_t, int32_t> pids_;
  std::vector<uint32_t> released_;

  StreamFiles files_;
  std::vector<Channel> channels_;

  uint64_t start_time_;
  uint64_t last_time_;
  uint64_t settled_time_ = 0;
  uint64_t announced_time_ = 0;
  uint64_t events_ = 0;
  uint64_t lost_ = 0;
  Gap unstored_{.process = kAnyProcess, .begin_time = UINT64_MAX};
  std::optional<Error> failure_;
  bool is_settled_ = false;
  bool starts_settled_ = false;
  bool is_cut_off_ = false;
  bool is_closed_ = false;
};

}  // namespace weft::ctf
