// The contexts that the runtime captures. The payload of a record with any starts with them:
//
//   | a word for each number | name | StackHead | words and read results | ... | stack |
#pragma once

#include <cstdint>

namespace weft::abi {

// Each is also a bit in ProbeRules::contexts, and a record has them in this order.
enum class Context : uint8_t {
  kPthreadId,
  kIp,
  kUid,
  kEuid,
  kSuid,
  kGid,
  kEgid,
  kSgid,
  kCgroupNs,
  kIpcNs,
  kMntNs,
  kNetNs,
  kPidNs,
  kTimeNs,
  kUserNs,
  kUtsNs,
  kThreadName,
  kStack,
  // Only for filters: every record has these.
  kPid,
  kTid,
  kCpu,
};

constexpr uint32_t ContextBit(Context context) { return 1U << static_cast<int>(context); }
inline constexpr uint32_t kNumberContexts = ContextBit(Context::kThreadName) - 1;
// A number that could not be had. Such a name is empty.
inline constexpr uint64_t kUnknownContext = UINT64_MAX;
inline constexpr uint32_t kThreadNameSize = 16;
inline constexpr uint32_t kMaxStackCopy = 16 << 10;

// As they are at a site, once its call of the runtime has returned.
struct SiteRegisters {
  uint64_t ip;
  uint64_t sp;
  uint64_t fp;
  uint64_t link;
};

// A record is gathered on its thread's stack, so it takes the stack along just by being longer.
// What lies between the two means nothing.
struct StackHead {
  SiteRegisters registers;
  uint32_t values_size;   // Of the words and the read results.
  uint32_t stack_offset;  // In the payload, of the byte at `sp`. It may be beyond the end.
};
static_assert(sizeof(StackHead) == 40);

constexpr uint32_t ContextsSize(uint32_t contexts) {
  uint32_t size = (contexts & ContextBit(Context::kStack)) != 0 ? sizeof(StackHead) : 0;
  if ((contexts & ContextBit(Context::kThreadName)) != 0) size += kThreadNameSize;
  for (contexts &= kNumberContexts; contexts != 0; contexts &= contexts - 1) size += 8;
  return size;
}

}  // namespace weft::abi
