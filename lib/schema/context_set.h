#pragma once

#include <cstdint>
#include <initializer_list>

namespace weft {

// An event holds its contexts in this order. Traces name them, and do not store these numbers.
enum class ContextType : uint8_t {
  kVpid,
  kVtid,
  kCpuId,
  kProcname,
  kPthreadId,
  kIp,
  kVuid,
  kVeuid,
  kVsuid,
  kVgid,
  kVegid,
  kVsgid,
  kCgroupNs,
  kIpcNs,
  kMntNs,
  kNetNs,
  kPidNs,
  kTimeNs,
  kUserNs,
  kUtsNs,
  kPid,
  kTid,
  kCallstackUser,
  kCallstackKernel,
};
inline constexpr int kContextTypeCount = static_cast<int>(ContextType::kCallstackKernel) + 1;

class ContextSet {
 public:
  // Goes through the members in order.
  struct Iterator {
    ContextType operator*() const { return static_cast<ContextType>(__builtin_ctz(left)); }
    void operator++() { left &= left - 1; }
    bool operator==(const Iterator&) const = default;
    uint32_t left;
  };

  constexpr ContextSet() = default;
  constexpr ContextSet(std::initializer_list<ContextType> types) {
    for (const ContextType type : types) Add(type);
  }

  constexpr void Add(ContextType type) { bits_ |= Bit(type); }
  constexpr bool Has(ContextType type) const { return (bits_ & Bit(type)) != 0; }
  constexpr ContextSet With(ContextSet others) const {
    others.bits_ |= bits_;
    return others;
  }
  constexpr ContextSet Without(ContextSet others) const {
    others.bits_ = bits_ & ~others.bits_;
    return others;
  }
  constexpr bool empty() const { return bits_ == 0; }
  Iterator begin() const { return {bits_}; }
  Iterator end() const { return {0}; }
  bool operator==(const ContextSet&) const = default;

 private:
  static constexpr uint32_t Bit(ContextType type) { return 1U << static_cast<int>(type); }

  uint32_t bits_ = 0;
};

}  // namespace weft
