#include "runtime/plan_runner.h"

#include "runtime/byte_copy.h"
#include "runtime/checked_reader.h"
#include "runtime/known_memory.h"
#include "runtime/state.h"

namespace weft::runtime {
namespace {

using abi::ReadKind;
using abi::ReadResult;
using abi::ReadState;
using abi::ReadStep;

// Bytes that have been read, and where they came from.
struct Source {
  const uint8_t* bytes;
  uint32_t size;
  uintptr_t address;

  bool Holds(uint32_t offset, uint32_t count) const { return offset + count <= size; }
};

// What a step asks for, once its pointer and extent are known.
struct Target {
  uintptr_t address = 0;
  uint32_t size = 0;
  bool is_text = false;
  bool bounded = false;  // Text that ends after `size` bytes is whole.
};

// False if there is nothing to read.
[[gnu::always_inline]] inline bool Resolve(const ReadStep& step, const Source& source,
                                           Target& target) {
  if (!source.Holds(step.pointer_offset, sizeof(void*))) return false;
  if ((step.options & abi::kGuarded) != 0 &&
      (!source.Holds(step.guard_offset, 1) || (source.bytes[step.guard_offset] & 1) == 0)) {
    return false;
  }
  target.address = LoadBytes<uintptr_t>(source.bytes + step.pointer_offset);
  target.size = step.limit;
  if (step.kind == ReadKind::kText || step.kind == ReadKind::kTextUpTo) {
    target.is_text = true;
    target.bounded = (step.options & abi::kEndsAtLimit) != 0;
    if (!target.bounded) ++target.size;
    if (step.kind == ReadKind::kTextUpTo && source.Holds(step.extent_offset, 4)) {
      const auto bound = LoadBytes<uint32_t>(source.bytes + step.extent_offset);
      target.bounded = bound < target.size;
      if (target.bounded) target.size = bound;
    }
  } else if (step.kind != ReadKind::kObject) {
    if (!source.Holds(step.extent_offset, sizeof(size_t))) return false;
    const auto extent = LoadBytes<size_t>(source.bytes + step.extent_offset);
    size_t size = extent - target.address;
    if (step.kind == ReadKind::kCounted) {
      size = extent < step.limit ? extent * step.element_size : step.limit;
    }
    // A negative extent, as from a failed read(), is none.
    if (static_cast<ptrdiff_t>(step.kind == ReadKind::kCounted ? extent : size) < 0) size = 0;
    if (size < target.size) target.size = size;
  }
  return target.address != 0;
}

// Copies up to a NUL, or `size` bytes, and returns the length. An aligned word is within one page,
// so reading all of it is as safe as reading its first byte.
[[gnu::always_inline]] inline uint32_t CopyText(uint8_t* to, const uint8_t* from, uint32_t size) {
  uint32_t i = 0;
  for (; i < size && (reinterpret_cast<uintptr_t>(from) + i) % 8 != 0; ++i) {
    if (from[i] == 0) return i;
    to[i] = from[i];
  }
  for (; i + 8 <= size; i += 8) {
    const auto word = LoadBytes<uint64_t>(from + i);
    __builtin_memcpy(to + i, &word, 8);
    if (const uint32_t zero = FindZeroByte(word); zero < 8) return i + zero;
  }
  for (; i < size && from[i] != 0; ++i) to[i] = from[i];
  return i;
}

// Reads `target` from `from`, where `known` bytes are safe. False if that is not enough.
[[gnu::always_inline]] inline bool ReadDirectly(const Target& target, const uint8_t* from,
                                                uintptr_t known, ReadResult& result) {
  auto* out = reinterpret_cast<uint8_t*>(&result + 1);
  if (!target.is_text) {
    if (known < target.size) return false;
    CopyBytes(out, from, target.size);
    result = {target.size, ReadState::kWhole};
    return true;
  }
  const uint32_t length = CopyText(out, from, known < target.size ? known : target.size);
  if (length == known && known < target.size) return false;
  const bool whole = length < target.size || target.bounded;
  result = {whole ? length : length - 1, whole ? ReadState::kWhole : ReadState::kCut};
  return true;
}

// Closes the gaps behind results that came out shorter than the room that they were given.
uint32_t Compact(uint8_t* out, const uint16_t* offsets, uint32_t count) {
  uint32_t used = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const uint8_t* result = out + offsets[i];
    const uint32_t size = sizeof(ReadResult) + abi::PaddedSize(LoadBytes<ReadResult>(result).size);
    if (used != offsets[i]) CopyBytes(out + used, result, size);
    used += size;
  }
  return used;
}

}  // namespace

uint32_t RunPlan(const PlanInput& input, uint8_t* out, uint32_t room) {
  uint16_t offsets[abi::kMaxReadSteps];
  uintptr_t addresses[abi::kMaxReadSteps];
  CheckedReader reader;
  uint64_t pending = 0;  // A bit for each step that waits in `reader`.
  bool used_reader = false;
  uint32_t used = 0;
  uint32_t i = 0;
  for (; i < input.step_count; ++i) {
    const auto step = LoadBytes<ReadStep>(&input.steps[i]);
    if (step.source > i || used + abi::StepBytes(step) > room) break;
    Source source{input.words, input.words_size, 0};
    if (step.source != 0) {
      const uint32_t parent = step.source - 1;
      if ((pending >> parent & 1) != 0) {
        reader.Flush();
        pending = 0;
      }
      const uint8_t* result = out + offsets[parent];
      source = {result + sizeof(ReadResult), LoadBytes<ReadResult>(result).size, addresses[parent]};
    }

    ReadResult& result = *reinterpret_cast<ReadResult*>(out + used);
    offsets[i] = used;
    Target target;
    const bool wanted = Resolve(step, source, target);
    addresses[i] = target.address;
    const auto* from = reinterpret_cast<const uint8_t*>(target.address);
    // A short string lies within its own object, which has been read already.
    const uintptr_t within = target.address - source.address;
    if (!wanted) {
      result = {0, ReadState::kAbsent};
    } else if ((step.options & abi::kVouched) != 0) {
      ReadDirectly(target, from, UINTPTR_MAX, result);
    } else if (step.source == 0 || within >= source.size ||
               !ReadDirectly(target, source.bytes + within, source.size - within, result)) {
      const bool may_syscall = (input.slot_options & abi::kUnknownFilter) == 0 && MaySyscall();
      const uintptr_t known = KnownBytesAt(target.address, *input.module, input.frame, may_syscall);
      if (ReadDirectly(target, from, known, result)) {
        // Nothing more to do.
      } else if (may_syscall && (input.slot_options & abi::kNoCheckedReads) == 0) {
        result = {target.size, ReadState::kWhole};
        reader.Add(result, target.address, target.is_text, target.bounded);
        pending |= uint64_t{1} << i;
        used_reader = true;
        used += sizeof result + abi::PaddedSize(target.size);
        continue;
      } else {
        result = {0, ReadState::kNotFollowed};
      }
    }
    used += sizeof result + abi::PaddedSize(result.size);
  }
  if (!used_reader) return used;
  reader.Flush();
  return Compact(out, offsets, i);
}

}  // namespace weft::runtime
