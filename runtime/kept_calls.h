// Remembers the open calls whose entries passed a filter, so that their exits are taken too.
//
// It is a table by the address of a call's frame, not a stack for each thread, so longjmp, fibers
// and coroutines that change threads need no care. A call changes only its own word. One that was
// left without an exit is forgotten when its frame is next used.
#pragma once

#include <cstdint>

#include "abi/filter_plan.h"
#include "runtime/byte_copy.h"
#include "runtime/state.h"

namespace weft::runtime {

class KeptCall {
 public:
  static constexpr uint32_t kBucketBytes = 64;

  [[gnu::always_inline]] KeptCall(const SlotView& view, const abi::ProbeRules& rules,
                                  uintptr_t frame, const uint8_t* words, uint32_t words_size)
      : nests_(rules.call_identity == abi::CallIdentity::kSharedFrame) {
    const uintptr_t address =
        rules.call_identity == abi::CallIdentity::kFirstWord && words_size != 0
            ? LoadBytes<uintptr_t>(words)
            : frame + uintptr_t{rules.frame_shift} * 8;
    frame_ = static_cast<uint32_t>(address >> 3);
    // Neighbouring frames get neighbouring buckets, so that few pages are touched.
    // entry_x86_64.S has the same.
    const uint32_t scatter = static_cast<uint32_t>(address >> 20) * WEFT_CALL_SCATTER;
    bucket_ = view.kept_calls + ((address / 64 + scatter) & view.kept_calls_mask) * kBucketSize;
  }

  // Returns false if the call is to be kept and there is no room.
  bool Enter(uint32_t group, bool is_kept) const {
    for (int i = 0; i < kBucketSize; ++i) {
      const uint64_t word = abi::LoadRelaxed(bucket_[i]);
      if (word >> 32 != frame_) continue;
      if (!nests_) {
        abi::StoreRelaxed(bucket_[i], 0);
      } else if ((word & ~kHistory) == Key(group)) {
        Set(i, group, word << 1 | (is_kept ? 1 : 0));
        return true;
      }
    }
    // Relaxed: a thread that takes over a fiber or a coroutine has synchronised with the last.
    for (int i = 0; is_kept && i < kBucketSize; ++i) {
      if (abi::LoadRelaxed(bucket_[i]) == 0 && TryTake(bucket_[i], Key(group) | 1)) return true;
    }
    return !is_kept;
  }

  bool IsKept(uint32_t group, bool ends) const {
    for (int i = 0; i < kBucketSize; ++i) {
      const uint64_t word = abi::LoadRelaxed(bucket_[i]);
      if ((word & ~kHistory) != Key(group)) continue;
      if (ends) Set(i, group, (word & kHistory) >> 1);
      return (word & 1) != 0;
    }
    return false;
  }

 private:
  static constexpr int kBucketSize = kBucketBytes / 8;
  // A word's low bits say which of the calls nested in one frame were kept, the innermost last.
  static constexpr uint64_t kHistory = 0xff;

  static bool TryTake(uint64_t& word, uint64_t value) {
    using Word = abi::Aligned<uint64_t>;
    Word free{0};
    Word taken{value};
    return __atomic_compare_exchange(reinterpret_cast<Word*>(&word), &free, &taken, false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  }
  uint64_t Key(uint32_t group) const { return uint64_t{frame_} << 32 | group << 8; }
  void Set(int index, uint32_t group, uint64_t history) const {
    history &= kHistory;
    abi::StoreRelaxed(bucket_[index], history != 0 ? Key(group) | history : 0);
  }

  uint64_t* bucket_;
  uint32_t frame_;
  bool nests_;
};

}  // namespace weft::runtime
