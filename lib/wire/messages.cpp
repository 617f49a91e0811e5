#include "wire/messages.h"

namespace weft::wire {
namespace {

constexpr std::string_view kMagic = "WEFT";

void SetSize(std::string& frame, size_t offset, size_t size) {
  StoreUnchecked(reinterpret_cast<uint8_t*>(frame.data()) + offset, static_cast<uint32_t>(size));
}

// What follows the members that this version knows is ignored.
template <size_t Index = 0>
Result<Message> DecodeAs(const Frame& frame) {
  if constexpr (Index == std::variant_size_v<Message>) {
    return Fail("a message has the unknown type {}", frame.type());
  } else {
    if (frame.type() != Index) return DecodeAs<Index + 1>(frame);
    Message message(std::in_place_index<Index>);
    Bytes rest = frame.payload();
    if (!Decode(rest, std::get<Index>(message))) {
      return Fail("a message of type {} is malformed near byte {}", Index,
                  frame.payload().size() - rest.size());
    }
    return message;
  }
}

}  // namespace

std::string Greeting(Port port) {
  std::string greeting(kMagic);
  Encode(greeting, kVersion);
  Encode(greeting, port);
  return greeting + '\0';
}

bool CanBeginGreeting(Bytes start) {
  return kMagic.starts_with(
      {reinterpret_cast<const char*>(start.data()), std::min(start.size(), kMagic.size())});
}

Result<> CheckGreeting(Bytes greeting, Port port, std::string_view peer) {
  if (greeting.size() != kGreetingSize || !CanBeginGreeting(greeting)) {
    return Fail("{} does not speak Weft's relay protocol; check the address and the port", peer);
  }
  if (const auto version = LoadUnchecked<uint16_t>(&greeting[4]); version != kVersion) {
    return Fail("{} speaks version {} of the relay protocol, not version {}; upgrade the older end",
                peer, version, kVersion);
  }
  if (greeting[6] != static_cast<uint8_t>(port)) {
    return Fail("{} takes this for the {} port; the two ports are mixed up", peer,
                port == Port::kControl ? "data" : "control");
  }
  return {};
}

std::string EncodeFrame(const Message& message, uint8_t flags) {
  std::string frame(kFrameHeaderSize, '\0');
  frame[4] = static_cast<char>(message.index());
  frame[5] = static_cast<char>(flags);
  std::visit([&](const auto& alternative) { Encode(frame, alternative); }, message);
  SetSize(frame, 0, frame.size() - kFrameHeaderSize);
  return frame;
}

std::string EncodePacketStart(const WritePacket& message) {
  WritePacket empty = message;
  empty.packet.content = {};
  std::string frame = EncodeFrame(empty);
  SetSize(frame, 0, frame.size() - kFrameHeaderSize + message.packet.content.size());
  SetSize(frame, frame.size() - 4, message.packet.content.size());
  return frame;
}

Result<Message> DecodeMessage(const Frame& frame) { return DecodeAs(frame); }

}  // namespace weft::wire
