#include "converter/packet_writer.h"

#include <algorithm>

#include "schema/event_layout.h"

namespace weft::stm {
namespace {

constexpr size_t kPacketSize = 128 << 10;

EventClass DataClass() {
  const auto number = [](uint8_t size, bool is_hex) {
    return ValueType{.kind = ValueKind::kInteger, .size = size, .is_hex = is_hex};
  };
  const ValueType flag{.kind = ValueKind::kBool};
  return {.provider = "stm",
          .subject = "data",
          .fields = {{"master", "uint8_t", number(1, true)},
                     {"channel", "uint16_t", number(2, true)},
                     {"bits", "uint8_t", number(1, false)},
                     {"data", "uint64_t", number(8, true)},
                     {"marked", "bool", flag},
                     {"timestamped", "bool", flag},
                     {"timestamp", "uint64_t", number(8, true)}}};
}

}  // namespace

PacketWriter::PacketWriter(Output output, const std::bitset<256>& ignored_masters, uint64_t hertz)
    : output_(output),
      ignored_masters_(ignored_masters),
      hertz_(hertz),
      time_(output_.start_time),
      bytes_(kPacketSize + 64),
      out_(bytes_.data()) {
  (void)output_.sink.DeclareClass(0, DataClass());
  (void)output_.sink.DeclareProcess({.name = "stm", .start_time = time_});
}

void PacketWriter::OnFrequency(uint32_t hertz) {
  if (hertz_ == 0 && !first_ticks_) hertz_ = hertz;
}

void PacketWriter::OnData(const DataPacket& packet) {
  if (packet.bits == 0 || ignored_masters_[packet.master]) return;
  uint64_t time = time_ + 1;
  // Time starts with the first timestamp, and goes on from where it was if the counter goes back.
  if (packet.ticks != 0 && (!first_ticks_ || packet.ticks < last_ticks_)) {
    first_ticks_ = packet.ticks;
    first_time_ = time;
  }
  if (packet.ticks != 0) {
    __extension__ using Wide = unsigned __int128;
    const Wide nanos =
        Wide{packet.ticks - *first_ticks_} * 1'000'000'000 / (hertz_ != 0 ? hertz_ : 1'000'000'000);
    if (first_time_ + nanos < Wide{1} << 61)
      time = std::max(time, first_time_ + static_cast<uint64_t>(nanos));
    last_ticks_ = packet.ticks;
  }
  if (has_break_) MarkGap(time);

  if (packet_.event_count++ == 0) packet_.begin_time = time_ = time;
  out_ = WriteEventHeader(out_, 0, time, time_, packet.master << 16 | packet.channel, 0);
  out_ = StoreUnchecked(StoreUnchecked(out_, packet.master), packet.channel);
  out_ = StoreUnchecked(StoreUnchecked(out_, packet.bits), packet.value);
  out_ = StoreUnchecked(StoreUnchecked(out_, packet.is_marked), packet.has_timestamp);
  out_ = StoreUnchecked(out_, packet.ticks);
  packet_.end_time = time_ = time;
  if (out_ >= bytes_.data() + kPacketSize) Flush();
}

void PacketWriter::OnBreak(Break kind) { has_break_ |= kind != Break::kDump || dumps_++ != 0; }

void PacketWriter::MarkGap(uint64_t end_time) {
  (void)output_.sink.WriteGap({0, kUnknownCpu, time_, end_time, 0});
  has_break_ = false;
  ++gaps_;
}

void PacketWriter::Flush() {
  packet_.content = {bytes_.data(), out_};
  has_failed_ = !output_.sink.WritePacket(packet_);
  packet_.event_count = 0;
  out_ = bytes_.data();
}

uint64_t PacketWriter::Finish() {
  if (has_break_) MarkGap(time_);
  Flush();
  return time_;
}

std::vector<std::string> PacketWriter::Notices() const {
  std::vector<std::string> notices;
  if (!first_ticks_) {
    notices.emplace_back("the capture has no timestamps, so times only show the packets' order");
  } else if (hertz_ == 0) {
    notices.emplace_back(
        "the capture does not give its counter's frequency, so a tick is shown as 1 ns; give "
        "--frequency");
  }
  if (gaps_ != 0) {
    notices.push_back(
        fmt::format("packets may be missing at {} gap{}", gaps_, gaps_ == 1 ? "" : "s"));
  }
  return notices;
}

}  // namespace weft::stm
