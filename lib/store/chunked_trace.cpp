#include "store/chunked_trace.h"

#include <algorithm>

#include "store/store.h"

namespace weft::store {
namespace {

constexpr uint64_t kRetryPeriod = 1'000'000'000;

}  // namespace

ChunkedTrace::ChunkedTrace(std::string subfolder, const ctf::TraceNote& note,
                           ctf::WriterObserver* observer, std::function<void()> on_advance)
    : subfolder_(std::move(subfolder)),
      lineage_(std::make_shared<ctf::Lineage>(ctf::Lineage{.trace = note, .observer = observer})),
      on_advance_(std::move(on_advance)) {}

TraceState ChunkedTrace::Save() {
  std::vector<ChunkSlotState> chunks;
  chunks.reserve(chunks_.size());
  for (const Chunk& chunk : chunks_)
    chunks.push_back({chunk.id, chunk.floor, chunk.writer->Save()});
  return {subfolder_,
          lineage_->trace,
          lineage_->channels,
          lineage_->idle_streams,
          lineage_->next_stream_id,
          std::move(chunks),
          Totals(),
          advanced_time_,
          cleared_time_,
          is_closed_};
}

Result<> ChunkedTrace::Restore(TraceState state) {
  lineage_->channels = std::move(state.channels);
  lineage_->idle_streams = std::move(state.idle_streams);
  lineage_->next_stream_id = state.next_stream_id;
  retired_ = state.totals;
  advanced_time_ = state.advanced_time;
  cleared_time_ = state.cleared_time;
  is_closed_ = state.is_closed;
  for (ChunkSlotState& chunk : state.chunks) {
    retired_.lost -= chunk.writer.unstored;  // The writer counts these again.
    auto writer =
        std::make_unique<ctf::ChunkWriter>(chunk.writer.folder, lineage_, chunk.writer.start_time);
    WEFT_TRY(writer->Restore(std::move(chunk.writer)));
    chunks_.push_back({chunk.id, chunk.floor, std::move(writer)});
  }
  return {};
}

void ChunkedTrace::StartNewest() {
  if (!std::exchange(has_unstarted_, false)) return;
  ctf::ChunkWriter& writer = *chunks_.back().writer;
  static_cast<void>(writer.Start());
  if (refusal_) writer.Refuse(*refusal_);
}

// Every chunk declares every class so far: babeltrace2 reads them all with one chunk's metadata.
void ChunkedTrace::BeginChunk(uint64_t id, std::string folder, uint64_t time) {
  const bool is_first = chunks_.empty();
  auto writer = std::make_unique<ctf::ChunkWriter>(std::move(folder), lineage_, time);
  if (!is_first) writer->Succeed(*chunks_.back().writer);
  chunks_.push_back({id, is_first && id == 0 ? 0 : time, std::move(writer)});
  has_unstarted_ = true;
}

void ChunkedTrace::Retire(ctf::ChunkWriter& writer) {
  const SinkTotals totals = writer.Totals();
  retired_.events += totals.events;
  retired_.lost += totals.lost;
  retired_.bytes += totals.bytes;
  retired_removed_bytes_ += writer.removed_bytes();
}

std::string ChunkedTrace::EndChunk(uint64_t id, uint64_t time, std::optional<Error>& error) {
  if (chunks_.empty() || chunks_.front().id != id) return {};
  const std::unique_ptr<ctf::ChunkWriter> writer = std::move(chunks_.front().writer);
  chunks_.pop_front();
  if (const Result<> closed = writer->Close(time); !closed) error = closed.error();
  writer->ReturnStreams();
  if (const std::optional<Gap> unstored = writer->TakeUnstored())
    static_cast<void>(WriteGap(*unstored));
  Retire(*writer);
  return writer->folder();
}

std::string ChunkedTrace::Clear(uint64_t time) {
  Chunk& chunk = chunks_.back();
  cleared_time_ = std::max(time, chunk.floor);
  const auto old = std::exchange(
      chunk.writer,
      std::make_unique<ctf::ChunkWriter>(chunk.writer->folder(), lineage_, cleared_time_));
  chunk.writer->Succeed(*old);
  Retire(*old);
  old->Abandon();
  has_unstarted_ = true;
  return old->folder();
}

Result<> ChunkedTrace::Settle(uint64_t time) {
  return chunks_.empty() ? Result<>() : chunks_.back().writer->Settle(time);
}

Result<> ChunkedTrace::Regenerate(int64_t epoch_offset) {
  lineage_->trace.epoch_offset = epoch_offset;
  return chunks_.empty() ? Result<>() : chunks_.back().writer->RewriteMetadata();
}

void ChunkedTrace::Refuse(std::optional<Error> error) {
  if (!error && !refusal_) return;
  refusal_ = std::move(error);
  for (const Chunk& chunk : chunks_) {
    if (refusal_) {
      chunk.writer->Refuse(*refusal_);
    } else {
      chunk.writer->Retry();
    }
  }
}

Result<> ChunkedTrace::DeclareChannel(const ChannelInfo& channel) {
  WEFT_TRY(CheckName(channel.name, "channel"));
  return chunks_.empty() ? Result<>() : chunks_.back().writer->DeclareChannel(channel);
}

Result<> ChunkedTrace::DeclareClass(uint32_t id, const EventClass& event) {
  if (id != lineage_->shapes.size()) {
    return Fail("the class {} is declared out of order", event.Name());
  }
  WEFT_TRY(CheckEventClass(event));
  for (const Chunk& chunk : chunks_) static_cast<void>(chunk.writer->DeclareClass(id, event));
  return {};
}

// A chunk declares the processes that start, end or have events in it.
Result<> ChunkedTrace::DeclareProcess(const ProcessInfo& process) {
  processes_.Declare(process);
  for (const Chunk& chunk : chunks_) {
    if (chunk.writer->Knows(process.index)) {
      static_cast<void>(chunk.writer->DeclareProcess(process));
    } else if (&chunk == &chunks_.back()) {
      Introduce(*chunk.writer, process.index);
    }
  }
  return {};
}

void ChunkedTrace::Introduce(ctf::ChunkWriter& writer, uint32_t process) const {
  if (writer.Knows(process)) return;
  const auto found = processes_.entries().find(process);
  if (found == processes_.entries().end()) return;
  static_cast<void>(writer.DeclareProcess(found->second.info));
  for (const auto& [tid, name] : found->second.threads) {
    static_cast<void>(writer.NameThread(process, tid, name));
  }
}

void ChunkedTrace::ReleaseProcess(uint32_t process) {
  processes_.Release(process);
  for (const Chunk& chunk : chunks_) chunk.writer->ReleaseProcess(process);
}

Result<> ChunkedTrace::NameThread(uint32_t process, int32_t tid, const std::string& name) {
  processes_.NameThread(process, tid, name);
  for (const Chunk& chunk : chunks_) {
    if (chunk.writer->Knows(process))
      static_cast<void>(chunk.writer->NameThread(process, tid, name));
  }
  return {};
}

Result<> ChunkedTrace::AddNotice(const std::string& text) {
  if (!chunks_.empty()) static_cast<void>(chunks_.back().writer->AddNotice(text));
  return {};
}

Result<> ChunkedTrace::WritePacket(const Packet& packet) {
  if (is_closed_ || chunks_.empty()) return Fail("{} is closed", subfolder_);
  if (packet.begin_time > packet.end_time || packet.end_time > INT64_MAX) {
    return Fail("a packet of {} events is malformed", packet.event_count);
  }
  Packet rest = packet;
  const auto take_before = [&](uint64_t time) {
    return ctf::TakeFront(rest, lineage_->shapes, time, SIZE_MAX);
  };
  // Their chunk is finished, and may be gone.
  if (const uint64_t floor = chunks_.front().floor; rest.begin_time < floor) {
    if (const uint32_t late = take_before(floor).event_count; late != 0)
      WEFT_TRY(WriteGap({rest.process, rest.cpu, floor, floor, late, rest.channel}));
  }
  for (size_t i = 0; i < chunks_.size() && rest.event_count > 0; ++i) {
    const bool is_last = i + 1 == chunks_.size();
    if (is_last && rest.begin_time < cleared_time_) take_before(cleared_time_);
    if (rest.event_count == 0) break;
    const Packet piece = take_before(is_last ? UINT64_MAX : chunks_[i + 1].floor);
    if (piece.event_count == 0) continue;
    ctf::ChunkWriter& writer = *chunks_[i].writer;
    Introduce(writer, piece.process);
    if (Result<> written = writer.WritePacket(piece); !written && !writer.failure()) return written;
  }
  return {};
}

// A gap that spans a rotation is counted where it ends.
Result<> ChunkedTrace::WriteGap(const Gap& gap) {
  if (chunks_.empty()) return {};
  const auto found = std::find_if(chunks_.rbegin(), chunks_.rend() - 1,
                                  [&](const Chunk& chunk) { return chunk.floor <= gap.end_time; });
  const bool is_last = found == chunks_.rbegin();
  if (is_last && gap.end_time >= found->floor && gap.end_time < cleared_time_ &&
      cleared_time_ > found->floor) {
    return {};
  }
  Gap inside = gap;
  inside.begin_time = std::max({gap.begin_time, found->floor, is_last ? cleared_time_ : 0});
  inside.begin_time = std::min<uint64_t>(inside.begin_time, INT64_MAX);
  inside.end_time = std::clamp<uint64_t>(gap.end_time, inside.begin_time, INT64_MAX);
  Introduce(*found->writer, gap.process);
  static_cast<void>(found->writer->WriteGap(inside));
  return {};
}

Result<> ChunkedTrace::Advance(uint64_t time) {
  const bool retries = !refusal_ && time >= retry_time_;
  if (retries) retry_time_ = time + kRetryPeriod;
  for (const Chunk& chunk : chunks_) {
    if (retries) chunk.writer->Retry();
    static_cast<void>(chunk.writer->Advance(time));
    // So that babeltrace2 can read the session while this chunk is still without events.
    if (!lineage_->channels.empty() && time > chunk.writer->start_time()) {
      static_cast<void>(chunk.writer->AddEmptyStream(ctf::StreamUse::kWhole));
    }
  }
  advanced_time_ = std::max(advanced_time_, time);
  on_advance_();
  return {};
}

// The chunk stays open until the session ends, or rotates.
Result<> ChunkedTrace::Close(uint64_t time) {
  if (std::exchange(is_closed_, true)) return {};
  Result<> settled = Settle(time);
  on_advance_();
  return settled;
}

SinkTotals ChunkedTrace::Totals() const {
  SinkTotals sum = retired_;
  for (const Chunk& chunk : chunks_) {
    const SinkTotals totals = chunk.writer->Totals();
    sum.events += totals.events;
    sum.lost += totals.lost;
    sum.bytes += totals.bytes;
  }
  return sum;
}

uint64_t ChunkedTrace::RemovedBytes() const {
  uint64_t sum = retired_removed_bytes_;
  for (const Chunk& chunk : chunks_) sum += chunk.writer->removed_bytes();
  return sum;
}

std::optional<Error> ChunkedTrace::failure() const {
  for (const Chunk& chunk : chunks_) {
    if (chunk.writer->failure()) return chunk.writer->failure();
  }
  return std::nullopt;
}

std::vector<ctf::ChunkWriter*> ChunkedTrace::Writers() const {
  std::vector<ctf::ChunkWriter*> writers;
  writers.reserve(chunks_.size());
  for (const Chunk& chunk : chunks_) writers.push_back(chunk.writer.get());
  return writers;
}

}  // namespace weft::store
