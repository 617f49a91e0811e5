#include "wire/viewer_protocol.h"

#include <algorithm>

namespace weft::wire::viewer {
namespace {

constexpr size_t kHeaderSize = 16;
constexpr size_t kHostSize = 64;
constexpr size_t kNameSize = 255;
constexpr size_t kPathSize = 4096;
constexpr uint32_t kMetadataMagic = 0x75D11D57;
constexpr size_t kMetadataHeaderSize = 37;

size_t PayloadSize(Command command) {
  if (command == Command::kListSessions || command == Command::kCreateSession) return 0;
  const bool is_long =
      command == Command::kConnect || command == Command::kAttach || command == Command::kGetPacket;
  return is_long ? 20 : 8;
}

void PutText(std::string& out, std::string_view text, size_t size) {
  text = text.substr(0, size - 1);
  out.append(text).append(size - text.size(), '\0');
}

std::string GetText(Bytes& in, size_t size) {
  const Bytes field = in.first(size);
  in = in.subspan(size);
  return {field.begin(), std::ranges::find(field, 0)};
}

}  // namespace

std::string EncodeRequest(const Request& request) {
  const size_t size = PayloadSize(request.command);
  std::string out;
  Put<uint64_t>(out, size);
  Put(out, request.command);
  Put<uint32_t>(out, 0);
  Put(out, request.id);
  Put(out, request.offset);
  Put(out, request.number);
  out.resize(kHeaderSize + size);
  return out;
}

Result<std::optional<Request>> TakeRequest(Bytes& bytes) {
  if (bytes.size() < kHeaderSize) return std::nullopt;
  Bytes in = bytes;
  // LTTng's relay goes by the command alone, so some viewers state a wrong size, or none.
  GetUnchecked<uint64_t>(in);
  Request request{GetUnchecked<Command>(in)};
  GetUnchecked<uint32_t>(in);
  if (request.command < Command::kConnect || request.command > Command::kDetach) {
    return Fail("it does not speak LTTng's live protocol");
  }
  const size_t size = PayloadSize(request.command);
  if (in.size() < size) return std::nullopt;
  if (size > 0) request.id = GetUnchecked<uint64_t>(in);
  if (size > 8) {
    request.offset = GetUnchecked<uint64_t>(in);
    request.number = GetUnchecked<uint32_t>(in);
  }
  bytes = in;
  return request;
}

void Append(std::string& out, const SessionRecord& session) {
  Put(out, session.id);
  for (const uint32_t number : {session.live_timer_us, session.viewers, session.streams})
    Put(out, number);
  PutText(out, session.host, kHostSize);
  PutText(out, session.name, kNameSize);
}

void Append(std::string& out, const StreamRecord& stream) {
  Put(out, stream.id);
  Put(out, stream.trace);
  Put<uint32_t>(out, stream.is_metadata ? 1 : 0);
  PutText(out, stream.path, kPathSize);
  PutText(out, stream.channel, kNameSize);
}

void Append(std::string& out, const Index& index) {
  for (const uint64_t number : {index.offset, index.packet_bits, index.content_bits,
                                index.begin_time, index.end_time, index.discarded}) {
    Put(out, number);
  }
  Put<uint64_t>(out, 0);  // The only stream class.
  Put(out, index.status);
  Put(out, index.flags);
}

SessionRecord DecodeSessionUnchecked(Bytes in) {
  return {GetUnchecked<uint64_t>(in), GetUnchecked<uint32_t>(in), GetUnchecked<uint32_t>(in),
          GetUnchecked<uint32_t>(in), GetText(in, kHostSize),     GetText(in, kNameSize)};
}

StreamRecord DecodeStreamUnchecked(Bytes in) {
  return {GetUnchecked<uint64_t>(in), GetUnchecked<uint64_t>(in), GetUnchecked<uint32_t>(in) != 0,
          GetText(in, kPathSize), GetText(in, kNameSize)};
}

Index DecodeIndexUnchecked(Bytes in) {
  Index index;
  for (uint64_t* number : {&index.offset, &index.packet_bits, &index.content_bits,
                           &index.begin_time, &index.end_time, &index.discarded}) {
    *number = GetUnchecked<uint64_t>(in);
  }
  GetUnchecked<uint64_t>(in);
  index.status = GetUnchecked<IndexStatus>(in);
  index.flags = GetUnchecked<uint32_t>(in);
  return index;
}

// Its header is in the trace's byte order.
std::string MetadataPacket(Bytes uuid, std::string_view text) {
  uint8_t header[kMetadataHeaderSize] = {};
  const auto bits = static_cast<uint32_t>((sizeof header + text.size()) * 8);
  std::copy_n(uuid.data(), 16, StoreUnchecked(header, kMetadataMagic));
  StoreUnchecked(StoreUnchecked(&header[24], bits), bits);
  header[35] = 1;
  header[36] = 8;
  return std::string(std::begin(header), std::end(header)).append(text);
}

Result<std::string> MetadataText(Bytes packets) {
  std::string text;
  while (!packets.empty()) {
    if (packets.size() < kMetadataHeaderSize ||
        LoadUnchecked<uint32_t>(packets.data()) != kMetadataMagic) {
      return Fail("a packet of metadata has no header");
    }
    const size_t content = LoadUnchecked<uint32_t>(&packets[24]) / 8;
    const size_t size = LoadUnchecked<uint32_t>(&packets[28]) / 8;
    if (content < kMetadataHeaderSize || content > size || size > packets.size()) {
      return Fail("a packet of metadata has an impossible size");
    }
    text.append(packets.begin() + kMetadataHeaderSize, packets.begin() + content);
    packets = packets.subspan(size);
  }
  return text;
}

}  // namespace weft::wire::viewer
