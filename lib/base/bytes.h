#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace weft {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const uint8_t>;

// Little-endian access at any alignment. The caller has checked the bounds.
template <typename T>
T LoadUnchecked(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
uint8_t* StoreUnchecked(uint8_t* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

}  // namespace weft
