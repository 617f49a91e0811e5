// Takes one source's bytes out of CoreSight's frames. OpenCSD's own deformatter must be told the
// source's id, and gives up for good at some garbage.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/bytes.h"

namespace weft::stm {

enum class Framing : uint8_t {
  kNone,    // Bare STP.
  kMemory,  // Frames, one after the other, as in a sink's buffer.
  kPort,    // Frames with syncs between and within them, as a probe takes them from a trace port.
};

struct Format {
  Framing framing = Framing::kNone;
  uint8_t trace_id = 0;
};

class Deframer {
 public:
  // `take` gets the source's bytes. `on_barrier` is told where Linux has marked a wrap.
  Deframer(Format format, std::function<void(Bytes)> take, std::function<void()> on_barrier)
      : format_(format), take_(std::move(take)), on_barrier_(std::move(on_barrier)) {}

  // In pieces of any size.
  void Feed(Bytes bytes);
  bool HasMet(uint8_t id) const { return (met_[id / 64] >> id % 64 & 1) != 0; }

 private:
  void FeedMemory(Bytes bytes);
  void FeedPort(Bytes bytes);
  void TakeFrame(const uint8_t* frame);
  void PassOn();

  Format format_;
  std::function<void(Bytes)> take_;
  std::function<void()> on_barrier_;
  uint8_t id_ = 0;
  uint64_t met_[2] = {};
  uint8_t frame_[16] = {};
  size_t frame_size_ = 0;
  uint32_t recent_ = 0;
  bool is_aligned_ = false;
  std::vector<uint8_t> out_;
  size_t out_size_ = 0;
};

// The way of reading `sample` that finds the most STP syncs, if any does. It starts at a multiple
// of 16 bytes. What is given is not guessed.
std::optional<Format> GuessFormat(Bytes sample, std::optional<Framing> framing,
                                  std::optional<uint8_t> trace_id);

}  // namespace weft::stm
