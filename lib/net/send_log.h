// The steps that a relay has not acknowledged, as frames, ready to be sent and sent again.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "wire/frame_reader.h"

namespace weft::net {

// Bytes stay where they are until they are acknowledged, so the thread that sends and acknowledges
// can use what Unsent returns while another appends.
class SendLog {
 public:
  // One frame, in two parts.
  void Append(Bytes start, Bytes rest = {});

  // Whole frames, if only whole frames were marked sent.
  Bytes Unsent();
  void MarkSent(size_t size) { sent_offset_ += size; }
  // Everything that is left is unsent again.
  void Rewind();
  // Forgets the steps up to number `count`, which is at most appended(). Returns false if that
  // passes what was sent, and then rewinds.
  bool Acknowledge(uint64_t count, const std::function<void(const wire::Frame&)>& on_step);

  uint64_t appended() const { return appended_; }
  uint64_t acknowledged() const { return acknowledged_; }
  // With the room that is wasted at the ends of blocks.
  uint64_t bytes() const { return bytes_; }

 private:
  struct Block {
    std::unique_ptr<uint8_t[]> data;
    size_t capacity = 0;
    size_t size = 0;
  };

  std::deque<Block> blocks_;
  std::vector<Block> spare_;
  size_t front_offset_ = 0;
  size_t sent_block_ = 0;
  size_t sent_offset_ = 0;
  uint64_t appended_ = 0;
  uint64_t acknowledged_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace weft::net
