// One thread's open calls, and where a frame lies among them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "analysis/call.h"

namespace weft::analysis {

// How far frame `a` is above frame `b`, in units of 8 bytes. Callees are below their callers.
inline int64_t Above(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b); }

// Frames closer than this are on one stack; those further apart than kFar are taken to be on two.
inline constexpr int64_t kClose = 4096 / 8;
inline constexpr int64_t kFar = 65536 / 8;

// How far `frame` is from the frames of `calls`, which are on one stack, outermost first.
inline int64_t DistanceFrom(std::span<const Call> calls, uint32_t frame) {
  return std::max(
      {Above(frame, calls.front().frame), Above(calls.back().frame, frame), int64_t{0}});
}

class CallStack {
 public:
  std::span<const Call> calls() const { return {calls_.data(), depth_}; }
  size_t depth() const { return depth_; }
  bool empty() const { return depth_ == 0; }
  Call& top() { return calls_[depth_ - 1]; }
  Call& operator[](size_t index) { return calls_[index]; }

  // Opens a call of `function`, with a copy of `arguments`.
  [[gnu::always_inline]] Call& Push(uint32_t function, Bytes arguments) {
    if (calls_.begin() + depth_ == calls_.end() || arguments.size() > bytes_.size() - bytes_used_)
        [[unlikely]] {
      Grow(arguments.size());
    }
    Call& call = *std::construct_at(&calls_[depth_++]);
    call.function = function;
    if (const uint32_t outermost = Outermost(function); outermost != 0) {
      call.state.link = outermost;
      call.state.outer_same = std::exchange(calls_[outermost - 1].state.innermost, depth_);
    } else {
      call.state.link = std::exchange(buckets_[function % kBuckets], depth_);
      call.state.innermost = depth_;
    }
    call.state.arguments_offset = bytes_used_;
    uint8_t* const copy = bytes_.data() + bytes_used_;
    CopyShort(copy, arguments);
    call.arguments = {copy, arguments.size()};
    bytes_used_ += arguments.size();
    return call;
  }

  void Pop() {
    const Call& call = calls_[--depth_];
    if (call.state.outer_same != 0) {
      calls_[call.state.link - 1].state.innermost = call.state.outer_same;
    } else {
      buckets_[call.function % kBuckets] = call.state.link;
    }
    bytes_used_ = call.state.arguments_offset;
    if (call.state.starts_stack) [[unlikely]] {
      stack_starts_.pop_back();
    }
  }

  // Says that the top call is on another stack than the one before it.
  void StartStack();
  // Where the calls of the innermost stack start.
  size_t InnermostStart() const { return stack_starts_.empty() ? 0 : stack_starts_.back(); }

  // The innermost open call of `function` for which `matches` holds.
  template <typename Predicate>
  std::optional<size_t> Find(uint32_t function, Predicate matches) const {
    uint32_t depth = empty() ? 0 : Outermost(function);
    if (depth != 0) depth = calls_[depth - 1].state.innermost;
    while (depth != 0 && !matches(calls_[depth - 1])) depth = calls_[depth - 1].state.outer_same;
    return depth != 0 ? std::optional<size_t>(depth - 1) : std::nullopt;
  }

  struct Place {
    size_t depth;      // How many calls can still be open when code runs there.
    int64_t distance;  // From the nearest stack. At least kFar if it is on none of them.
  };
  // Calls at `frame` itself stay open if it is `shared`: it is then not the frame of a new
  // function.
  Place Locate(uint32_t frame, bool shared) const;

  // Whether an open call is on the part of a stack that `parked` were on.
  bool HasCallAmong(std::span<const Call> parked) const;

  // Gives memory back. The stack is empty.
  void Release() { *this = CallStack(); }

 private:
  static constexpr uint32_t kBuckets = 512;

  // The depth of the function's outermost open call, from 1, or 0.
  uint32_t Outermost(uint32_t function) const {
    uint32_t depth = buckets_[function % kBuckets];
    while (depth != 0 && calls_[depth - 1].function != function)
      depth = calls_[depth - 1].state.link;
    return depth;
  }

  // Most arguments are a few words, for which memcpy's call costs more than its work.
  static void CopyShort(uint8_t* to, Bytes from) {
    const size_t size = from.size();
    if (size >= 8 && size <= 32) {
      const size_t step = std::min<size_t>(size - 8, 8);
      for (const size_t at : {size_t{0}, step, size - 8 - step, size - 8}) {
        std::memcpy(to + at, from.data() + at, 8);
      }
    } else if (size != 0) {
      std::memcpy(to, from.data(), size);
    }
  }

  void Grow(size_t argument_size);

  std::vector<Call> calls_;
  size_t depth_ = 0;
  std::vector<uint8_t> bytes_;
  size_t bytes_used_ = 0;
  // Hashes the functions that are open. An array by function would be too large for many threads.
  std::vector<uint32_t> buckets_;
  std::vector<uint32_t> stack_starts_;
};

}  // namespace weft::analysis
