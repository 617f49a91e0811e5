// Copying without libc, whose versions use vector registers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::runtime {

template <typename T>
T LoadBytes(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

// Front to back, so `to` may overlap `from` from below.
inline void CopyBytes(void* to, const void* from, size_t size) {
  auto* out = static_cast<uint8_t*>(to);
  const auto* in = static_cast<const uint8_t*>(from);
  size_t i = 0;
  for (; i + 8 <= size; i += 8) {
    const auto word = LoadBytes<uint64_t>(in + i);
    __builtin_memcpy(out + i, &word, 8);
  }
  for (; i < size; ++i) out[i] = in[i];
}

// The index of the first zero byte in `word`, or 8.
inline uint32_t FindZeroByte(uint64_t word) {
  const uint64_t zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080;
  return zeros != 0 ? __builtin_ctzll(zeros) / 8 : 8;
}

inline void ClearBytes(void* to, size_t size) {
  for (size_t i = 0; i < size; ++i) static_cast<uint8_t*>(to)[i] = 0;
}

}  // namespace weft::runtime
