// How to get from a frame to its caller: DWARF's call frame information at one address, in a form
// that is quick to apply again.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/bytes.h"

struct Dwarf_CFI_s;

namespace weft::sdt {

// The only registers that compilers base a frame on, outside a function's first instructions.
struct FrameRegisters {
  uint64_t ip = 0;
  uint64_t sp = 0;
  std::optional<uint64_t> fp;
  std::optional<uint64_t> link;
};

struct StackCopy {
  uint64_t address = 0;
  Bytes bytes;
};

class FrameRule {
 public:
  // `machine` is the ELF header's. Nothing if `cfi` does not cover `address`.
  static std::optional<FrameRule> Find(Dwarf_CFI_s* cfi, uint64_t address, uint16_t machine);

  // Whether it is a thread's first frame.
  bool has_no_caller() const { return has_no_caller_; }
  // Whether a signal interrupted the caller, whose `ip` then follows no call.
  bool is_signal_frame() const { return is_signal_frame_; }
  // Nothing if that takes what neither the registers nor the copy have.
  std::optional<FrameRegisters> Caller(const FrameRegisters& frame, const StackCopy& stack) const;

 private:
  struct Operation {
    uint8_t atom;
    uint64_t number;
    uint64_t offset;
  };
  struct Recovery {
    enum class Kind : uint8_t { kUnknown, kUnchanged, kAtOffset, kAtExpression, kExpression };
    Kind kind = Kind::kUnknown;
    uint64_t offset = 0;  // From the canonical frame address.
    std::vector<Operation> expression;
  };
  struct Machine;
  class Evaluator;

  const Machine* machine_ = nullptr;
  std::vector<Operation> cfa_;
  Recovery ip_;
  Recovery fp_;
  Recovery sp_;  // Only where it may differ from the canonical frame address.
  bool has_no_caller_ = false;
  bool is_signal_frame_ = false;
};

}  // namespace weft::sdt
