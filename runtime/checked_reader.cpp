#include "runtime/checked_reader.h"

#include <cerrno>

#include "runtime/byte_copy.h"
#include "runtime/state.h"
#include "runtime/syscalls.h"

namespace weft::runtime {
namespace {

void SettleText(abi::ReadResult& result, uint32_t read, bool bounded) {
  const auto* text = reinterpret_cast<const char*>(&result + 1);
  uint32_t length = 0;
  for (uint32_t step = 8; step == 8 && length + 8 <= read; length += step) {
    step = FindZeroByte(LoadBytes<uint64_t>(text + length));
  }
  while (length < read && text[length] != '\0') ++length;
  const bool whole = length < read || (bounded && read == result.size);
  // Unless memory ended first, the last byte was read only to look for the NUL.
  result.size = !whole && read == result.size ? length - 1 : length;
  result.state = whole ? abi::ReadState::kWhole : abi::ReadState::kCut;
}

}  // namespace

void CheckedReader::Add(abi::ReadResult& result, uintptr_t address, bool is_text, bool bounded) {
  if (count_ == kCapacity) Flush();
  requests_[count_] = {&result, is_text, bounded};
  local_[count_] = {&result + 1, result.size};
  remote_[count_++] = {reinterpret_cast<void*>(address), result.size};
}

void CheckedReader::Flush() {
  for (uint32_t next = 0; next < count_;) {
    // By thread id: a process whose first thread has exited has no memory under its own.
    long read = Syscall(SYS_process_vm_readv, weft_thread.tid, local_ + next, count_ - next,
                        remote_ + next, count_ - next, 0);
    const bool refused = Failed(read) && read != -EFAULT;
    if (Failed(read)) read = 0;
    // The kernel stops at the first page that it cannot read. Go on after that request.
    for (bool complete = true; complete && next < count_; ++next) {
      const Request& request = requests_[next];
      abi::ReadResult& result = *request.result;
      complete = read >= result.size;
      const uint32_t got = complete ? result.size : read;
      read -= got;
      if (request.is_text && got > 0) {
        SettleText(result, got, request.bounded);
      } else if (!complete) {
        result = {0, refused ? abi::ReadState::kNotFollowed : abi::ReadState::kUnreadable};
      }
    }
  }
  count_ = 0;
}

}  // namespace weft::runtime
