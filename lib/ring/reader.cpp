#include "ring/reader.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "abi/record.h"
#include "abi/shared_word.h"

namespace weft::ring {

Reader::Reader(const Ring& ring) : ring_(ring) {
  abi::StoreRelease(ring_.header->gate, ring_.epoch);
}

void Reader::BeginPass() {
  // The gate first, so that its losses are no later than the commit. Both pair with a Port's store.
  gate_ = abi::LoadAcquire(ring_.header->gate);
  commit_ = abi::LoadAcquire(ring_.header->commit);
  const uint32_t ahead = ring_.Generation(commit_) - generation_;
  damaged_ |= (gate_ & abi::kGateEpochMask) != ring_.epoch ||
              (!ring_.overwrite && ahead >= ring_.sub_buffer_count);
}

// Moves to the oldest generation that is still whole, if the one being read is not.
bool Reader::SkipOverwritten() {
  std::atomic_thread_fence(std::memory_order_acquire);  // Keeps earlier reads before this check.
  const uint64_t commit = abi::LoadAcquire(ring_.header->commit);
  const uint32_t newest = ring_.Generation(commit);
  if (newest - generation_ < ring_.sub_buffer_count) return false;
  const uint32_t oldest = newest - ring_.sub_buffer_count + 1;
  if (oldest - generation_ > ring_.Generation(commit_) - generation_) commit_ = commit;
  generation_ = oldest;
  offset_ = 0;
  return true;
}

void Reader::Release() {
  if (released_ == generation_) return;
  released_ = generation_;
  // Sequentially consistent, like the writer's store to `waiting`: one sees the other.
  __atomic_store_n(&ring_.header->consumed, released_, __ATOMIC_SEQ_CST);
  if (__atomic_exchange_n(&ring_.header->waiting, 0, __ATOMIC_SEQ_CST) != 0) {
    syscall(SYS_futex, &ring_.header->consumed, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }
}

std::optional<Chunk> Reader::Next(bool flush) {
  // A writer can lap the copying again and again, but each lap takes it longer than a copy does.
  for (int attempt = 0; attempt < 1000 && !damaged_; ++attempt) {
    Release();
    if (ring_.overwrite) SkipOverwritten();
    const bool in_use = generation_ == ring_.Generation(commit_);
    if (in_use && !flush) break;

    const abi::SubBufferEntry& entry = ring_.Entry(generation_);
    const abi::SubBufferEntry& next = ring_.Entry(generation_ + 1);
    const uint64_t before = abi::LoadRelaxed(entry.records_before);
    const uint64_t dropped = abi::LoadRelaxed(entry.lost_before);
    const uint64_t end = in_use ? ring_.Offset(commit_) : abi::LoadRelaxed(next.previous_size);
    const uint64_t after =
        in_use ? before + Ring::Count(commit_) : abi::LoadRelaxed(next.records_before);
    const bool in_bounds = end >= offset_ && end <= ring_.Capacity();
    std::span<const uint8_t> bytes;
    if (in_bounds) bytes = {ring_.SubBuffer(generation_) + offset_, end - offset_};
    if (ring_.overwrite) {
      copy_.assign(bytes.begin(), bytes.end());
      bytes = copy_;
      if (SkipOverwritten()) continue;
    }

    const uint64_t overwritten = offset_ == 0 ? before - records_ : 0;
    const uint64_t count = after - records_ - overwritten;
    if (!in_bounds || count > bytes.size() / sizeof(abi::RecordPrefix) ||
        overwritten > (ring_.overwrite ? uint64_t{generation_} << abi::kCountBits : 0) ||
        dropped > abi::LoadRelaxed(ring_.header->gate) >> abi::kGateLostShift) {
      damaged_ = true;
      break;
    }
    const uint64_t newly_dropped = dropped > dropped_ ? dropped - dropped_ : 0;
    dropped_ += newly_dropped;
    records_ = after;
    offset_ = in_use ? end : 0;
    generation_ += in_use ? 0 : 1;
    const Chunk chunk{overwritten + newly_dropped, static_cast<uint32_t>(count), bytes};
    if (in_use && chunk.count == 0 && chunk.lost_before == 0) break;
    return chunk;
  }
  return std::nullopt;
}

uint64_t Reader::TakeTrailingLoss() {
  const uint64_t dropped = gate_ >> abi::kGateLostShift;
  if (damaged_ || dropped <= dropped_) return 0;
  const uint64_t lost = dropped - dropped_;
  dropped_ = dropped;
  return lost;
}

}  // namespace weft::ring
