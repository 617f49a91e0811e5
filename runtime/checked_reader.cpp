#include "runtime/checked_reader.h"

#include <cerrno>

#include "runtime/byte_copy.h"
#include "runtime/state.h"
#include "runtime/syscalls.h"

extern "C" [[gnu::weak]] char __libc_single_threaded;
extern "C" [[gnu::weak]] void* __curbrk;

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

// Where only this thread could unmap it, memory that has just been checked is safe, and a check
// costs a fifth of a checked read. Only the heap qualifies: it is no device, and no file that can
// shrink.
bool TryReadOwnHeap(abi::ReadResult& result, uintptr_t address, bool is_text, bool bounded) {
  if (&__libc_single_threaded == nullptr || __libc_single_threaded == 0 ||
      weft_image.heap_begin == 0 || address < weft_image.heap_begin ||
      address >= reinterpret_cast<uintptr_t>(__curbrk) ||
      CurrentCpu(weft_rseq_offset) > INT32_MAX) {
    return false;
  }
  const uint32_t in_page = (abi::kPageSize - address % abi::kPageSize) & ~7U;
  const uint32_t size =
      abi::PaddedSize(result.size) < in_page ? abi::PaddedSize(result.size) : in_page;
  if (size == 0 || (size < result.size && !is_text) ||
      !TryCopyAfterCheck(weft_rseq_offset, &result + 1, address, size))
    return false;
  if (!is_text) return true;
  const uint32_t wanted = result.size;
  SettleText(result, size < wanted ? size : wanted, bounded);
  if (size >= wanted || result.state == abi::ReadState::kWhole) return true;
  result = {wanted, abi::ReadState::kWhole};
  return false;
}

}  // namespace

void FindHeap() {
  if (&__curbrk != nullptr) weft_image.heap_begin = reinterpret_cast<uintptr_t>(__curbrk);
  if (&__curbrk != nullptr && __curbrk == nullptr) {
    const long end = Syscall(SYS_brk, 0);
    if (!Failed(end)) weft_image.heap_begin = end;
  }
}

void CheckedReader::Add(abi::ReadResult& result, uintptr_t address, bool is_text, bool bounded) {
  if (TryReadOwnHeap(result, address, is_text, bounded)) return;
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
      complete = static_cast<size_t>(read) >= result.size;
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
