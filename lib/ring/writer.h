// The writer's side of a ring. Every change is one Change, which a Port makes whole or not at all:
//
//   struct Port {
//     uint64_t Now();
//     bool Try(const Change&);
//   };
//
// So a writer that is killed or stopped at any point leaves nothing for anyone to wait for.
#pragma once

#include "abi/record.h"
#include "abi/shared_word.h"
#include "ring/ring.h"

namespace weft::ring {

// If `commit` and `gate` still hold these values: copy, and then store `value` in `word`.
struct Change {
  abi::RingHeader* header;
  uint64_t commit;
  uint64_t gate;
  void* to;
  const void* from;
  uint64_t size;  // A multiple of 8.
  uint64_t* word;
  uint64_t value;
};

enum class Outcome : uint8_t {
  kDone,
  kAgain,  // Another writer came between, or the ring has just moved on to a new sub-buffer.
  kFull,
  kStale,  // The ring now belongs to another recording, or none.
};

// Counts one event as lost.
template <typename Port>
Outcome TryDrop(const Ring& ring, Port& port) {
  const uint64_t commit = abi::LoadRelaxed(ring.header->commit);
  const uint64_t gate = abi::LoadRelaxed(ring.header->gate);
  if ((gate & abi::kGateEpochMask) != ring.epoch) return Outcome::kStale;
  const uint64_t closed = (gate + (1U << abi::kGateLostShift)) | abi::kGateClosed;
  return port.Try({ring.header, commit, gate, nullptr, nullptr, 0, &ring.header->gate, closed})
             ? Outcome::kDone
             : Outcome::kAgain;
}

// Takes one step towards a ring that is open and has room.
template <typename Port>
Outcome TryMakeRoom(const Ring& ring, Port& port, uint64_t commit, uint64_t gate) {
  if ((gate & abi::kGateEpochMask) != ring.epoch) return Outcome::kStale;
  const uint32_t generation = ring.Generation(commit);
  const abi::SubBufferEntry& entry = ring.Entry(generation);
  const uint64_t lost = gate >> abi::kGateLostShift;
  if ((gate & abi::kGateClosed) != 0 && abi::LoadRelaxed(entry.lost_before) == lost) {
    port.Try({ring.header, commit, gate, nullptr, nullptr, 0, &ring.header->gate,
              gate & ~abi::kGateClosed});
    return Outcome::kAgain;
  }
  // Acquire: pairs with Reader::Release, after which the consumer no longer reads those bytes.
  const uint32_t in_use = generation + 1 - abi::LoadAcquire(ring.header->consumed);
  if (!ring.overwrite && in_use >= ring.sub_buffer_count) return Outcome::kFull;

  const abi::SubBufferEntry next{abi::LoadRelaxed(entry.records_before) + Ring::Count(commit), lost,
                                 ring.Offset(commit)};
  const uint64_t position = ((commit >> abi::kCountBits) | ring.Capacity()) + 1;
  port.Try({ring.header, commit, gate, &ring.Entry(generation + 1), &next, sizeof next,
            &ring.header->commit, position << abi::kCountBits});
  // A reader must see the new generation before any byte that it overwrites. Pairs with the fence
  // in Reader::SkipOverwritten. A writer that comes between has passed through the kernel's locks.
  __atomic_thread_fence(__ATOMIC_RELEASE);
  return Outcome::kAgain;
}

// Appends `record`, whose size is within the ring's capacity, and gives it its time.
template <typename Port>
[[gnu::always_inline]] inline Outcome TryAppend(const Ring& ring, Port& port,
                                                abi::RecordPrefix* record, uint32_t size) {
  const uint64_t commit = abi::LoadRelaxed(ring.header->commit);
  const uint64_t gate = abi::LoadRelaxed(ring.header->gate);
  const uint32_t offset = ring.Offset(commit);
  if ((gate & (abi::kGateClosed | abi::kGateEpochMask)) != ring.epoch ||
      offset + size > ring.Capacity()) [[unlikely]] {
    return TryMakeRoom(ring, port, commit, gate);
  }
  // Read after `commit`: if that has not changed by the end, no later time is ahead in the ring.
  record->time = port.Now();
  return port.Try({ring.header, commit, gate, ring.SubBuffer(ring.Generation(commit)) + offset,
                   record, size, &ring.header->commit,
                   commit + (uint64_t{size} << abi::kCountBits) + 1})
             ? Outcome::kDone
             : Outcome::kAgain;
}

// Makes a change in a ring that the caller has to itself, unless `stamp` is 0, as in a forked
// child. A handler that forks after that check leaves two processes here. Both then make the same
// change, and only the first to finish stores the word.
inline bool ApplyExclusively(const Change& change, const uint32_t& stamp = 1) {
  if (abi::LoadRelaxed(change.header->commit) != change.commit ||
      abi::LoadRelaxed(change.header->gate) != change.gate) {
    return false;
  }
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  if (abi::LoadRelaxed(stamp) == 0) return false;
  for (uint64_t i = 0; i < change.size; i += 8) {
    __builtin_memcpy(static_cast<char*>(change.to) + i, static_cast<const char*>(change.from) + i,
                     8);
  }
  uint64_t old = change.word == &change.header->commit ? change.commit : change.gate;
  // Release: pairs with the loads in Reader.
  __atomic_compare_exchange_n(&reinterpret_cast<abi::Aligned<uint64_t>*>(change.word)->value, &old,
                              change.value, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  return true;
}

}  // namespace weft::ring
