#include "relay/live_feed.h"

#include <fcntl.h>

#include <algorithm>

#include "base/file.h"
#include "ctf/metadata.h"

namespace weft::relay {
namespace {

using wire::viewer::Index;
using wire::viewer::IndexStatus;

constexpr size_t kMaxMetadataReply = 256 << 10;
constexpr size_t kMaxUnsentMetadata = 8 << 20;
constexpr size_t kMaxSegments = 20'000;
constexpr uint64_t kBeaconStep = 4096;
constexpr uint64_t kNoSource = UINT64_MAX;

uint64_t LostIn(const ctf::PacketHead& head, std::string_view body) {
  return head.event_count == 0 && body.size() == sizeof(ctf::GapTrailer)
             ? LoadUnchecked<ctf::GapTrailer>(ctf::TextBytes(body).data()).lost
             : 0;
}

}  // namespace

LiveFeed::LiveFeed(std::shared_ptr<Context> context, const store::ChunkedTrace& trace,
                   bool from_start)
    : context_(std::move(context)),
      lineage_(trace.shared_lineage()),
      path_(fmt::format("{}/{}", context_->path, trace.subfolder())),
      metadata_id_((*context_->next_id)++),
      has_ended_(trace.is_closed()) {
  pacer_id_ = AddStream(kNoSource, "pacer");
  streams_[pacer_id_].floor = context_->paced_time;
  ctf::AppendBlock(metadata_, lineage_->trace);
  for (const ctf::ChunkWriter* writer : trace.Writers()) {
    OnMetadata(ReadFile(fmt::format("{}/{}", writer->folder(), ctf::kMetadataName)).value_or(""));
    for (uint32_t number = 0; from_start && number < writer->files().count(); ++number) {
      const ctf::StreamState& stream = writer->files()[number];
      for (const ctf::StoredFile& file : stream.files) {
        StreamOf(stream.now.id, stream.name)
            .segments.push_back({writer->folder(), file.name, stream.now.last_time, 0, file.size,
                                 file.first_sequence, file.events + file.lost});
        ++segments_;
      }
    }
  }
  metadata_limit_ = metadata_.size() + kMaxUnsentMetadata;
}

uint64_t LiveFeed::AddStream(uint64_t source, std::string name) {
  const uint64_t id = (*context_->next_id)++;
  streams_[id] = {.source = source, .name = fmt::format("{}_{}", name, id)};
  ids_by_source_[source] = id;
  context_->has_new_streams = true;
  return id;
}

LiveFeed::Stream& LiveFeed::StreamOf(uint64_t source, std::string_view file_name) {
  if (const auto found = ids_by_source_.find(source); found != ids_by_source_.end()) {
    return streams_[found->second];
  }
  Stream& stream = streams_[AddStream(source, std::string(file_name.substr(0, 200)))];
  stream.floor = streams_[pacer_id_].floor;
  return stream;
}

void LiveFeed::OnMetadata(std::string_view blocks) {
  if (is_overrun_) return;
  for (const ctf::Block& block : ctf::SplitBlocks(blocks)) {
    if (block.kind == "class") {
      // Each chunk repeats them.
      if (!class_checksums_.insert(ctf::Checksum(ctf::TextBytes(block.text))).second) continue;
      if (block.text.find('[') < static_cast<size_t>(block.json.data() - block.text.data()))
        ++classes_;
    } else if (!context_->wants_notes ||
               (block.kind != "process" && block.kind != "thread" && block.kind != "notice")) {
      continue;
    }
    metadata_ += block.text;
  }
  is_overrun_ = metadata_.size() > metadata_limit_;
}

void LiveFeed::OnPacket(const std::string& folder, const ctf::StoredFile& file,
                        const ctf::PacketHead& head, uint64_t lost) {
  if (is_overrun_) return;
  std::deque<Segment>& segments = StreamOf(head.stream, file.name).segments;
  const uint64_t offset = file.size - head.size();
  if (segments.empty() || offset == 0 || segments.back().end != offset) {
    segments.push_back({folder, file.name, 0, offset, offset, head.sequence});
    is_overrun_ = ++segments_ > kMaxSegments;
  }
  segments.back().end = file.size;
  segments.back().end_time = head.end_time;
  segments.back().unread += head.event_count + lost;
}

void LiveFeed::OnMoved(const std::string& from, const std::string& to) {
  for (auto& [id, stream] : streams_) {
    for (Segment& segment : stream.segments) {
      if (segment.folder == from) segment.folder = to;
    }
  }
}

void LiveFeed::OnCutOff() {
  if (has_ended_ || !context_->wants_notes) return;
  ctf::EndNote end{.time = delivered_time_};
  end.cut_off_time = delivered_time_;
  ctf::AppendBlock(metadata_, end);
}

void LiveFeed::AnnounceStreams(std::vector<wire::viewer::StreamRecord>& records) {
  if (!std::exchange(is_announced_, true))
    records.push_back({metadata_id_, metadata_id_, true, path_, "metadata"});
  for (auto& [id, stream] : streams_) {
    if (std::exchange(stream.is_announced, true)) continue;
    stream.classes_known = classes_sent_;
    records.push_back({id, metadata_id_, false, path_, stream.name});
  }
}

std::string LiveFeed::TakeMetadata() {
  if (metadata_.empty()) return {};
  const std::string_view text =
      std::string_view(metadata_).substr(metadata_sent_, kMaxMetadataReply);
  std::string packet = wire::viewer::MetadataPacket(lineage_->trace.uuid, text);
  metadata_sent_ += text.size();
  if (metadata_sent_ == metadata_.size()) {
    metadata_ = {};
    metadata_sent_ = 0;
    metadata_limit_ = kMaxUnsentMetadata;
    classes_sent_ = classes_;
    // The viewer opens a trace's first streams only now.
    if (!std::exchange(has_sent_metadata_, true)) {
      for (auto& [id, stream] : streams_) stream.classes_known = classes_;
    }
  }
  return packet;
}

// Returns false if none is left. A file may have been removed, or its name given to another.
bool LiveFeed::ReadPacket(Stream& stream, ctf::PacketHead& head, std::string& body) {
  while (!stream.segments.empty() && stream.missed == 0) {
    Segment& segment = stream.segments.front();
    const Result<ScopedFd> fd =
        OpenFile(ctf::StreamPath(segment.folder, segment.name), O_RDONLY | O_NONBLOCK);
    const auto offset = static_cast<off_t>(segment.offset);
    bool is_read = segment.offset < segment.end && fd &&
                   pread(fd->get(), &head, sizeof head, offset) == sizeof head &&
                   ctf::IsSound(head) && head.stream == stream.source &&
                   head.sequence == segment.sequence && head.end_time <= segment.end_time;
    if (is_read) {
      body.resize(head.size() - sizeof head);
      is_read = pread(fd->get(), body.data(), body.size(),
                      offset + static_cast<off_t>(sizeof head)) == std::ssize(body) &&
                ctf::Checksum(ctf::TextBytes(body)) == head.body_checksum;
    }
    if (is_read) {
      segment.offset += head.size();
      ++segment.sequence;
      segment.unread -= std::min(segment.unread, head.event_count + LostIn(head, body));
    } else {
      stream.missed = segment.unread;
    }
    if (!is_read || segment.offset >= segment.end) {
      stream.segments.pop_front();
      --segments_;
    }
    if (is_read) return true;
  }
  return false;
}

// Gives `time` to the events that are earlier.
void LiveFeed::Delay(ctf::PacketHead& head, std::string& body, uint64_t time) const {
  std::string delayed;
  const auto* next = reinterpret_cast<const uint8_t*>(body.data());
  const uint8_t* const end = next + body.size();

  uint64_t previous = head.begin_time;
  for (EventHeader header; head.event_count > 0 && next != end; previous = header.time) {
    const uint8_t* const fields = ReadEventHeader(next, end, previous, header);
    if (fields == nullptr || header.class_id >= lineage_->shapes.size()) break;
    const uint8_t* const fields_end = lineage_->shapes[header.class_id].Skip(fields, end);
    if (fields_end == nullptr) break;
    uint8_t start[kLongEventHeaderSize];
    delayed.append(start, WriteEventHeader(start, header.class_id, std::max(header.time, time),
                                           std::max(previous, time), header.tid, header.frame));
    delayed.append(fields, fields_end);
    next = fields_end;
  }
  body = delayed.append(next, end);
  head.begin_time = time;
  head.end_time = std::max(head.end_time, time);
}

// The viewer's streams are its own: each starts at zero, and misses no number.
Index LiveFeed::Serve(uint64_t id, ctf::PacketHead head, std::string_view body) {
  Stream& stream = streams_[id];
  stream.discarded += LostIn(head, body);
  stream.floor = head.end_time;
  head.uuid = lineage_->trace.uuid;
  head.stream = id;
  head.sequence = stream.sequence++;
  head.discarded = stream.discarded;
  ctf::SealPacket(head, ctf::TextBytes(body));
  stream.offset += stream.packet.size();
  stream.packet.assign(reinterpret_cast<const char*>(&head), sizeof head).append(body);
  const uint32_t flags = (metadata_.empty() ? 0 : wire::viewer::kNewMetadata) |
                         (context_->has_new_streams ? wire::viewer::kNewStream : 0);
  return {IndexStatus::kOk,  flags,           stream.offset, head.packet_bits,
          head.content_bits, head.begin_time, head.end_time, head.discarded};
}

// Only a packet can carry news of streams or metadata.
Index LiveFeed::ServeEmpty(uint64_t id) {
  const uint64_t time = streams_[id].floor;
  return Serve(id, {.begin_time = time, .end_time = time}, {});
}

// babeltrace2 2.0.4 makes room for the lengths of sequences when it opens a stream, and writes past
// that room for a class that came later. So such a stream hands its packets to a new one, and holds
// the viewer's time until that is known.
Index LiveFeed::Replace(uint64_t id) {
  if (classes_sent_ == classes_) {
    const uint64_t successor = AddStream(streams_[id].source, "stream");
    Stream& stream = streams_[id];
    stream.successor = successor;
    streams_[successor].floor = stream.floor;
    streams_[successor].segments = std::exchange(stream.segments, {});
  }
  return ServeEmpty(id);
}

Index LiveFeed::Idle(uint64_t id) {
  Stream& stream = streams_[id];
  stream.offset += std::exchange(stream.packet, {}).size();
  stream.has_begun_gap = false;
  if (has_ended_) return {IndexStatus::kHungUp};
  // babeltrace2 warns of beacons that have the same time.
  const uint64_t steps = delivered_time_ / kBeaconStep;
  if (steps > 0)
    stream.floor = std::max(stream.floor, (steps - 1) * kBeaconStep + id % kBeaconStep);
  if (stream.source == kNoSource)
    context_->paced_time = std::max(context_->paced_time, stream.floor);
  return {.status = stream.floor == 0 ? IndexStatus::kRetry : IndexStatus::kInactive,
          .end_time = stream.floor};
}

Index LiveFeed::NextIndex(uint64_t id) {
  const auto found = streams_.find(id);
  if (found == streams_.end()) return {};
  Stream& stream = found->second;
  if (id == pacer_id_) return context_->has_new_streams ? ServeEmpty(id) : Idle(id);
  if (stream.successor != 0) {
    const auto successor = streams_.find(stream.successor);
    if (successor != streams_.end() && !successor->second.is_announced) return ServeEmpty(id);
    streams_.erase(found);
    return {IndexStatus::kHungUp};
  }
  if (!context_->wants_notes && stream.classes_known < classes_ && !stream.segments.empty() &&
      stream.missed == 0) {
    return Replace(id);
  }
  // A loss is counted from the packet before it, which may have gone to the stream that this
  // replaces.
  if (stream.sequence == 0 && stream.floor > 0) return ServeEmpty(id);

  ctf::PacketHead head;
  std::string body;
  if (ReadPacket(stream, head, body)) {
    if (head.begin_time < stream.floor) Delay(head, body, stream.floor);
    stream.has_begun_gap = body.empty();
    return Serve(id, head, body);
  }
  if (stream.missed == 0) return Idle(id);
  if (!std::exchange(stream.has_begun_gap, true)) return ServeEmpty(id);
  stream.has_begun_gap = false;
  const ctf::GapTrailer gap{stream.floor, stream.floor, std::exchange(stream.missed, 0)};
  return Serve(id, {.begin_time = stream.floor, .end_time = stream.floor},
               {reinterpret_cast<const char*>(&gap), sizeof gap});
}

std::string_view LiveFeed::PacketBytes(uint64_t id, uint64_t offset, uint32_t size) const {
  const auto found = streams_.find(id);
  if (found == streams_.end()) return {};
  const Stream& stream = found->second;
  if (offset < stream.offset || offset - stream.offset >= stream.packet.size()) return {};
  return std::string_view(stream.packet).substr(offset - stream.offset, size);
}

}  // namespace weft::relay
