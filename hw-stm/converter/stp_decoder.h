// STPv2, by OpenCSD's packet processor.
#pragma once

#include "base/bytes.h"
#include "converter/packets.h"

namespace weft::stm {

class StpDecoder {
 public:
  explicit StpDecoder(PacketHandler& handler) : handler_(handler) {}
  StpDecoder(const StpDecoder&) = delete;
  StpDecoder& operator=(const StpDecoder&) = delete;
  ~StpDecoder() { End(); }

  // Bare STP, in pieces of any size.
  void Feed(Bytes bytes);
  // What comes next does not follow on, and means nothing before its first sync.
  void End();

 private:
  struct Callback;

  void Start();

  PacketHandler& handler_;
  void* tree_ = nullptr;
  bool has_lost_sync_ = false;
  bool is_gray_ = false;
};

}  // namespace weft::stm
