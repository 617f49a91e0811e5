// The bytes of an event's contexts, which start its body, before its marks and fields.
// docs/formats/trace.md describes them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "schema/context_set.h"

namespace weft {

inline constexpr size_t kMaxProcnameSize = 15;
inline constexpr size_t kMaxStackSize = 32 << 10;
inline constexpr size_t kMaxContextsSize = 2 * kMaxStackSize + 256;
inline constexpr size_t kStackHeadSize = 3;
// What a user or group id is when it could not be had. Any other number is then 0.
inline constexpr uint32_t kUnknownId = UINT32_MAX;

constexpr bool IsStack(ContextType type) { return type >= ContextType::kCallstackUser; }
constexpr bool IsUserOrGroup(ContextType type) {
  return type >= ContextType::kVuid && type <= ContextType::kVsgid;
}
// Of one that is a number.
constexpr size_t ContextSize(ContextType type) {
  return type == ContextType::kPthreadId || type == ContextType::kIp ? 8 : 4;
}

struct ContextValues {
  uint64_t& operator[](ContextType type) { return numbers[static_cast<int>(type)]; }
  uint64_t operator[](ContextType type) const { return numbers[static_cast<int>(type)]; }
  Bytes Stack(ContextType type) const {
    return type == ContextType::kCallstackUser ? user_stack : kernel_stack;
  }

  std::array<uint64_t, kContextTypeCount> numbers{};
  std::string_view procname;
  Bytes user_stack;  // Only ReadContexts sets these two.
  Bytes kernel_stack;
};

// Writes those of `contexts` that are no stacks, and returns the end. The caller goes on with the
// user stack and then the kernel stack, if `contexts` has them.
uint8_t* WriteContexts(ContextSet contexts, const ContextValues& values, uint8_t* out);
// Takes them from the start of `body`. Returns false if they are not whole.
bool ReadContexts(ContextSet contexts, Bytes& body, ContextValues& values);
// What follows the contexts, or nothing if they are not whole.
inline Bytes SkipContexts(ContextSet contexts, Bytes body) {
  if (contexts.empty()) return body;
  ContextValues unused;
  return ReadContexts(contexts, body, unused) ? body : Bytes();
}

// What is not known is empty or 0. An inlined call is a frame too, with its caller's address.
struct StackFrame {
  uint64_t address = 0;
  std::string_view function;
  std::string_view file;
  uint32_t line = 0;
  std::string_view module;
};

// Writes a stack, innermost frame first, in at most kMaxStackSize bytes.
class StackWriter {
 public:
  // All of a frame but its address, for a caller that meets it again and again.
  static std::string EncodePlace(const StackFrame& frame);

  explicit StackWriter(uint8_t* out) : start_(out), out_(out + kStackHeadSize) {}

  // These return false once there is no more room.
  bool Add(const StackFrame& frame) { return Add(frame.address, EncodePlace(frame)); }
  bool Add(uint64_t address, std::string_view place);
  // `is_whole` says that the last frame was the thread's first. Returns the end.
  uint8_t* Finish(bool is_whole);

 private:
  uint8_t* start_;
  uint8_t* out_;
  uint16_t count_ = 0;
  bool is_full_ = false;
};

class StackReader {
 public:
  explicit StackReader(Bytes stack);

  // Whether there were further callers, which are not known.
  bool is_cut() const { return is_cut_; }
  bool Next(StackFrame& frame);
  // Once Next has returned false: whether the stack was whole, and what follows it.
  bool is_intact() const { return left_ == 0; }
  Bytes rest() const { return rest_; }

 private:
  Bytes rest_;
  uint32_t left_ = 1;
  bool is_cut_ = true;
};

}  // namespace weft
