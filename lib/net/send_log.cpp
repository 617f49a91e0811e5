#include "net/send_log.h"

#include <algorithm>

#include "wire/messages.h"

namespace weft::net {
namespace {

// The largest packet fits. A block is also the most that is compressed at once.
constexpr size_t kBlockSize = wire::kMaxSentContent + 4096;
// Fresh pages cost more than the copy into them.
constexpr size_t kMaxSpareBlocks = 64;

}  // namespace

void SendLog::Append(Bytes start, Bytes rest) {
  const size_t size = start.size() + rest.size();
  if (blocks_.empty() || blocks_.back().capacity - blocks_.back().size < size) {
    if (!blocks_.empty()) bytes_ += blocks_.back().capacity - blocks_.back().size;
    if (size <= kBlockSize && !spare_.empty()) {
      blocks_.push_back(std::move(spare_.back()));
      spare_.pop_back();
    } else {
      const size_t capacity = std::max(size, kBlockSize);
      blocks_.push_back({std::make_unique_for_overwrite<uint8_t[]>(capacity), capacity});
    }
  }
  Block& block = blocks_.back();
  std::ranges::copy(rest, std::ranges::copy(start, &block.data[block.size]).out);
  block.size += size;
  bytes_ += size;
  ++appended_;
}

Bytes SendLog::Unsent() {
  if (blocks_.empty()) return {};
  if (sent_offset_ == blocks_[sent_block_].size && sent_block_ + 1 < blocks_.size()) {
    ++sent_block_;
    sent_offset_ = 0;
  }
  const Block& block = blocks_[sent_block_];
  return Bytes(block.data.get(), block.size).subspan(sent_offset_);
}

void SendLog::Rewind() {
  sent_block_ = 0;
  sent_offset_ = front_offset_;
}

bool SendLog::Acknowledge(uint64_t count, const std::function<void(const wire::Frame&)>& on_step) {
  bool was_sent = true;
  for (; acknowledged_ < count; ++acknowledged_) {
    Block& block = blocks_.front();
    const uint8_t* const start = &block.data[front_offset_];
    const size_t size = wire::FrameSizeUnchecked(start);
    on_step({{start, size}});
    front_offset_ += size;
    bytes_ -= size;
    if (sent_block_ == 0 && sent_offset_ < front_offset_) was_sent = false;
    if (front_offset_ < block.size) continue;
    if (blocks_.size() > 1) bytes_ -= block.capacity - block.size;
    block.size = front_offset_ = 0;
    if (block.capacity == kBlockSize && spare_.size() < kMaxSpareBlocks)
      spare_.push_back(std::move(block));
    blocks_.pop_front();
    if (sent_block_ > 0) {
      --sent_block_;
    } else {
      sent_offset_ = 0;
    }
  }
  if (!was_sent) Rewind();
  return was_sent;
}

}  // namespace weft::net
