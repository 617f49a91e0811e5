// The consumer's side of a ring. It needs no help from writers, and trusts nothing in the ring.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ring/ring.h"

namespace weft::ring {

// Consecutive records, and how many were lost just before them.
struct Chunk {
  uint64_t lost_before = 0;
  uint32_t count = 0;
  // Still shared with the writer's process, unless the ring overwrites: read each byte only once.
  std::span<const uint8_t> bytes;
};

class Reader {
 public:
  // `ring` must be all zeros. This opens it to writers.
  explicit Reader(const Ring& ring);

  // Notes how far writers have come. Next() goes no further, so a busy ring starves no other.
  void BeginPass();
  // Whether all that BeginPass() saw has been read and released, and every loss taken.
  bool IsDrained() const {
    return generation_ == ring_.Generation(commit_) && offset_ == ring_.Offset(commit_) &&
           released_ == generation_ && dropped_ == gate_ >> abi::kGateLostShift;
  }
  // The next chunk, valid until the next call. The sub-buffer in use is left alone unless `flush`.
  std::optional<Chunk> Next(bool flush);
  // Losses after the last record, once a flushing pass has ended.
  uint64_t TakeTrailingLoss();

  // Whether the ring's own words were found changed in a way that no writer changes them.
  bool damaged() const { return damaged_; }

 private:
  bool SkipOverwritten();
  void Release();

  Ring ring_;
  uint64_t commit_ = 0;  // At the start of the pass.
  uint64_t gate_ = 0;
  uint32_t generation_ = 0;
  uint32_t offset_ = 0;
  uint32_t released_ = 0;
  uint64_t records_ = 0;  // Read or overwritten.
  uint64_t dropped_ = 0;  // Reported.
  bool damaged_ = false;
  std::vector<uint8_t> copy_;
};

}  // namespace weft::ring
