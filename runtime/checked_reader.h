// Reads memory that may not be mapped, through a system call that fails cleanly.
#pragma once

#include <sys/uio.h>

#include <cstdint>

#include "abi/read_plan.h"

namespace weft::runtime {

void FindHeap();

class CheckedReader {
 public:
  // Asks for `result.size` bytes at `address`, to be put after `result`. Flush() settles its state.
  // Text is whole at its NUL, or with `bounded` at the end of those bytes, and is otherwise cut.
  void Add(abi::ReadResult& result, uintptr_t address, bool is_text, bool bounded);
  // Makes all the reads, in one system call if none of them fails.
  void Flush();

 private:
  static constexpr uint32_t kCapacity = 12;

  struct Request {
    abi::ReadResult* result;
    bool is_text;
    bool bounded;
  };

  uint32_t count_ = 0;
  Request requests_[kCapacity];
  iovec local_[kCapacity];
  iovec remote_[kCapacity];
};

}  // namespace weft::runtime
