// Makes a trace of anybody's STP: one event, stm:data, for each data packet.
#pragma once

#include <bitset>

#include "converter/event_writer.h"
#include "converter/packets.h"

namespace weft::stm {

class PacketWriter final : public PacketHandler {
 public:
  // `hertz` is 0 to take the capture's word for it.
  PacketWriter(Output output, const std::bitset<256>& ignored_masters, uint64_t hertz);

  void OnData(const DataPacket& packet) override;
  void OnSync() override {}
  void OnFrequency(uint32_t hertz) override;
  void OnBreak(Break kind) override;
  bool WantsMore() const override { return !has_failed_; }
  // Returns the time of the last event.
  uint64_t Finish();

  std::vector<std::string> Notices() const;

 private:
  void Flush();
  void MarkGap(uint64_t end_time);

  Output output_;
  std::bitset<256> ignored_masters_;
  uint64_t hertz_;
  std::optional<uint64_t> first_ticks_;
  uint64_t first_time_ = 0;  // That they stand for.
  uint64_t last_ticks_ = 0;
  uint64_t time_;
  Packet packet_;
  std::vector<uint8_t> bytes_;
  uint8_t* out_;
  uint64_t dumps_ = 0;
  uint64_t gaps_ = 0;
  bool has_break_ = false;
  bool has_failed_ = false;
};

}  // namespace weft::stm
