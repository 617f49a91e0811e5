// What the converter needs of any trace protocol. New hardware takes a decoder that gives this.
#pragma once

#include <cstdint>

namespace weft::stm {

struct DataPacket {
  uint64_t value = 0;
  uint64_t ticks = 0;  // The latest timestamp, which may be an earlier packet's.
  uint16_t channel = 0;
  uint8_t master = 0;
  uint8_t bits = 0;  // 0 for a flag, which has no value.
  bool is_marked = false;
  bool has_timestamp = false;
};

// Why packets may be missing here.
enum class Break : uint8_t {
  kDump,      // One reading of the sink has ended, and another begins.
  kWrap,      // The buffer's oldest bytes were overwritten.
  kOverflow,  // The hardware has dropped stores.
  kDamage,    // Some of the file is unreadable.
  kGarbage,   // The protocol was broken, at some point since the last sync.
};
inline constexpr int kBreakKinds = 5;

class PacketHandler {
 public:
  virtual ~PacketHandler() = default;

  virtual void OnData(const DataPacket& packet) = 0;
  virtual void OnSync() = 0;
  virtual void OnFrequency(uint32_t hertz) = 0;
  virtual void OnBreak(Break kind) = 0;
  // Asked now and then.
  virtual bool WantsMore() const { return true; }
};

}  // namespace weft::stm
