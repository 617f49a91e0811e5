#include "export/ust_streams.h"

#include <algorithm>

namespace weft::exporting {
namespace {

constexpr size_t kPacketContentSize = size_t{256} << 10;

struct PacketStart {
  uint32_t magic = 0xc1fc1fc1;
  uint32_t stream_id = 0;
  uint64_t stream_instance_id = 0;
  uint64_t timestamp_begin = 0;
  uint64_t timestamp_end = 0;
  uint64_t content_bits = 0;
  uint64_t packet_bits = 0;
  uint64_t sequence_number = 0;
  uint64_t events_discarded = 0;
};
static_assert(sizeof(PacketStart) == 64);

}  // namespace

const std::string_view kUstPacketHeader =
    "uint32_t magic; uint32_t stream_id; uint64_t stream_instance_id;";
const std::string_view kUstPacketContext =
    "clock_time_t timestamp_begin; clock_time_t timestamp_end; uint64_t content_size; "
    "uint64_t packet_size; uint64_t packet_seq_num; uint64_t events_discarded;";

void UstStreams::Add(uint64_t time, uint64_t order, std::string_view event) {
  const auto found =
      std::ranges::find_if(streams_, [&](const Stream& s) { return s.written_until <= time; });
  Stream& stream = found != streams_.end() ? *found : streams_.emplace_back();
  stream.pending.push_back({time, order, static_cast<uint32_t>(stream.bytes.size()),
                            static_cast<uint32_t>(event.size())});
  stream.bytes += event;
  if (stream.bytes.size() >= batch_bytes_) WriteBatch(stream);
}

void UstStreams::AddLoss(uint64_t begin, uint64_t end, uint64_t lost) {
  begin = std::max(begin, losses_.written_until);
  WritePacket(losses_, begin, begin, {});
  losses_.lost += lost;
  WritePacket(losses_, begin, std::max(begin, end), {});
}

void UstStreams::WriteBatch(Stream& stream) {
  const auto earlier = [](const Pending& a, const Pending& b) {
    return std::pair(a.time, a.order) < std::pair(b.time, b.order);
  };
  if (!std::ranges::is_sorted(stream.pending, earlier)) std::ranges::sort(stream.pending, earlier);
  std::string content;
  uint64_t begin = 0;
  for (const Pending& event : stream.pending) {
    if (content.empty()) begin = event.time;
    content.append(stream.bytes, event.offset, event.size);
    if (content.size() >= kPacketContentSize || &event == &stream.pending.back()) {
      WritePacket(stream, begin, event.time, content);
      content.clear();
    }
  }
  stream.pending.clear();
  stream.bytes.clear();
}

void UstStreams::WritePacket(Stream& stream, uint64_t begin, uint64_t end,
                             std::string_view content) {
  if (!status_) return;
  if (!stream.file) {
    stream.id = files_++;
    auto file = StagedFile::Create(fmt::format("{}/channel0_{}", folder_, stream.id));
    if (!file) {
      status_ = tl::unexpected(file.error());
      return;
    }
    stream.file.emplace(std::move(*file));
  }
  const uint64_t bits = (sizeof(PacketStart) + content.size()) * 8;
  const PacketStart start{.stream_instance_id = stream.id,
                          .timestamp_begin = begin,
                          .timestamp_end = end,
                          .content_bits = bits,
                          .packet_bits = bits,
                          .sequence_number = stream.packets++,
                          .events_discarded = stream.lost};
  stream.file->buffer().append(reinterpret_cast<const char*>(&start), sizeof start).append(content);
  stream.file->Drain();
  stream.written_until = end;
  status_ = stream.file->status();
}

Result<uint64_t> UstStreams::Close() {
  // babeltrace2 refuses a trace without a stream.
  if (streams_.empty() && !losses_.file) WritePacket(losses_, 0, 0, {});
  streams_.push_back(std::move(losses_));
  uint64_t total = 0;
  for (Stream& stream : streams_) {
    WriteBatch(stream);
    if (!status_) return tl::unexpected(status_.error());
    if (!stream.file) continue;
    WEFT_TRY_VALUE(size, stream.file->Commit());
    total += size;
  }
  return total;
}

}  // namespace weft::exporting
